/*
 * sets.h
 *		GROUPING SETS, ROLLUP and CUBE.
 */
#ifndef MM_SETS_H
#define MM_SETS_H

#include "delta/algebra/term.h"

/*
 * Makes an aggregate by all the items of GROUP BY one by each of the sets.  The items
 * and each set are lists of sort-group references.
 */
extern void mm_apply_grouping_sets(Program *program, Atom *atom, List *items, List *sets);

#endif
