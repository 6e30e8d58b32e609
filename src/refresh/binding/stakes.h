/*
 * stakes.h
 *		Counting the frozen rows that a change would lose.
 */
#ifndef MM_STAKES_H
#define MM_STAKES_H

#include "catalog/versions.h"

/*
 * How many of the rows that the model "old" freezes in a version's table would not be
 * frozen in a table of these Columns under "new", which may be NULL.
 */
extern int64 mm_frozen_rows_at_stake(const Version *version, const Model *old,
									 const Model *new, List *columns);

/* For a refresh that is about to replace the version's table, as its columns change. */
extern void mm_frozen_refuse_replacement(const Version *version, const Model *model);

#endif
