/*
 * recompute.h
 *		The keyed rule: replacing what a stage stores under some keys.
 */
#ifndef MM_RECOMPUTE_H
#define MM_RECOMPUTE_H

#include "refresh/apply/output.h"

typedef struct Recomputation Recomputation;

extern Recomputation *mm_recomputation_begin(Output *output);

/* No key may be added twice, nor have been written under since the output opened. */
extern void mm_recomputation_add(Recomputation *recomputation, Datum *values,
								 bool *nulls);

extern void mm_recomputation_finish(Recomputation *recomputation,
									QueryEnvironment *environment);

#endif
