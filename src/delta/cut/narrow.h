/*
 * narrow.h
 *		Applying a term's conditions before any part of it is stored.
 */
#ifndef MM_NARROW_H
#define MM_NARROW_H

#include "delta/algebra/term.h"

/* Makes inner joins of the outer joins that can be, and moves quals into their atoms. */
extern void mm_narrow(Program *program, Term *term);

/* Leaves the term the rows that this outer join of it has not padded. */
extern void mm_make_inner(Program *program, Term *term, const Atom *join);

/* The inputs of the term that a join to these atoms can only take rows away from. */
extern Bitmapset *mm_filtering_inputs(Program *program, const Term *term,
									  const Bitmapset *atoms);

#endif
