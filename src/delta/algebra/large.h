/*
 * large.h
 *		Keeping expressions small while terms are merged.
 */
#ifndef MM_LARGE_H
#define MM_LARGE_H

#include "delta/algebra/term.h"

extern bool mm_is_large(Node *expression);

/* What to use for these values from now on.  The term gets an atom for the large ones. */
extern List *mm_isolate_large(Program *program, Term *term, List *values);

/* The same for the outputs of an arm that are to be substituted in another term. */
extern List *mm_outputs_for(Program *program, Term *arm, const Term *reader);

#endif
