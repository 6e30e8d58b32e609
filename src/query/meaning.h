/*
 * meaning.h
 *		Where a query means something else in a model than by itself.
 */
#ifndef MM_MEANING_H
#define MM_MEANING_H

#include "nodes/parsenodes.h"

/*
 * A copy in which the clock reads the refresh's instant, and floats are summed
 * exactly.  Every method and verify must run this, or their rows would differ.
 * Adds to "inlined" the OIDs of functions that the copy no longer calls.
 */
extern Query *mm_model_meaning(const Query *query, List **inlined);

/* Whether it is one of the aggregates that those sums are read from. */
extern bool mm_is_float_tally(Oid aggregate);

#endif
