/*
 * decorrelate.h
 *		A subquery's answer that many driving rows share.
 */
#ifndef MM_DECORRELATE_H
#define MM_DECORRELATE_H

#include "delta/algebra/term.h"

/* If the atom is such an aggregate or EXISTS, makes it a lookup in grouped rows. */
extern void mm_decorrelate(Program *program, Atom *atom);

#endif
