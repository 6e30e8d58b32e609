/*
 * region.h
 *		The frozen region of a model: the rows that satisfy its "frozen where".
 *
 * A predicate is a condition on Vars of range table entry 1, which are the model's
 * columns.  It calls no code of a user's, so once it is analysed any role may test it.
 */
#ifndef MM_REGION_H
#define MM_REGION_H

#include "datatype/timestamp.h"

#include "query/analysis.h"

typedef struct Region Region;

/*
 * Analyses the clause as the model, over these Columns; NULL if it has none.  Refuses a
 * predicate whose region could shrink.
 */
extern Node *mm_region_predicate(const Model *model, List *columns);

/* As it stands at an instant, under the current settings. */
extern Region *mm_region_at(Node *predicate, List *columns, TimestampTz instant);

/* A region of NULL contains nothing. */
extern bool mm_region_contains(Region *region, const Datum *values, const bool *nulls);

#endif
