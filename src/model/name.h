/*
 * name.h
 *		The names of models.
 */
#ifndef MM_NAME_H
#define MM_NAME_H

#include "model/text/span.h"

/* The parts, unquoted; NULL where none was written. */
typedef struct ModelName
{
	char *catalog;
	char *schema;
	char *table;
} ModelName;

/* Both refuse anything but one to three identifiers with dots between. */
extern ModelName mm_name_read(Span span);
extern ModelName mm_name_parse(const char *text);

/* As Model.name has it.  With no schema, takes the first of the session's path. */
extern char *mm_name_text(const char *schema, const char *table);

/* quote_identifier, whatever quote_all_identifiers says. */
extern const char *mm_name_quote(const char *identifier);

#endif
