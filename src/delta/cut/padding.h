/*
 * padding.h
 *		An outer join under running totals.
 */
#ifndef MM_PADDING_H
#define MM_PADDING_H

#include "delta/algebra/term.h"

/* Whether all the aggregate's calls are running totals that never reread their group. */
extern bool mm_only_adds_up(const Atom *aggregate);

/* Whether the term has one outer join, and no other subquery that refers to its rows. */
extern bool mm_has_sole_outer_join(const Term *term);

/* For such a term, once its other atoms are cut: terms that together have its rows. */
extern List *mm_part_padding(Program *program, Term *term);

#endif
