/*
 * decorrelate.h
 *		A subquery's aggregate that many driving rows share.
 */
#ifndef MM_DECORRELATE_H
#define MM_DECORRELATE_H

#include "delta/algebra/term.h"

/* If the atom is such an aggregate, makes it a lookup in one that is grouped. */
extern void mm_decorrelate(Program *program, Atom *atom);

#endif
