/*
 * properties.h
 *		Physical properties.
 *
 * physical_properties holds their values, and has the last word.  JSON keeps
 * neither order nor quoting, which Snowflake's statements need, so
 * written_properties holds each as it was written.
 */
#ifndef MM_PROPERTIES_H
#define MM_PROPERTIES_H

#include "model/definition.h"
#include "model/model.h"
#include "model/text/span.h"

/* Sets both fields from "(key = value, ...)". */
extern void mm_properties_read(Definition *definition, Span list);

/* Sets both from a single string. */
extern void mm_properties_add(Definition *definition, const char *key, const char *value);

/* Checks the values, and brings written_properties into line with them. */
extern void mm_properties_check(Definition *definition);

/* Notices of the properties that do nothing in this database. */
extern void mm_properties_advise(const Definition *definition);

/* Fills in what the properties decide; the model has its kind already. */
extern void mm_properties_apply(const Definition *definition, Model *model);

extern bool mm_property_is_known(const char *key);

#endif
