/*
 * equality.h
 *		Which types have one spelling for each value.
 */
#ifndef MM_EQUALITY_H
#define MM_EQUALITY_H

#include "nodes/pg_list.h"

/* Whether values that are equal always print alike, which 1.0 and 1.00 do not. */
extern bool mm_equal_is_identical(Oid type, int32 typmod, Oid collation);

/* The OIDs of its base type, and of its elements, bounds and fields at any depth. */
extern List *mm_types_within(Oid type);

#endif
