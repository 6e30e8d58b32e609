/*
 * lineage.h
 *		How the models of an environment are doing, in a few words.
 */
#ifndef MM_CATALOG_LINEAGE_H
#define MM_CATALOG_LINEAGE_H

#include "common/names.h"

/* From each model's name to a text such as "MANAGED, active, lag 1.2 s". */
extern NameMap *mm_catalog_status_labels(const char *environment);

#endif
