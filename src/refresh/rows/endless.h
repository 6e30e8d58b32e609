/*
 * endless.h
 *		The limits that stop a recursive query that a cycle has made endless.
 */
#ifndef MM_ENDLESS_H
#define MM_ENDLESS_H

#include "nodes/execnodes.h"

extern void mm_endless_init(void);

/* Both raise an error past the limit, which no other method of refresh is tried after. */
extern void mm_check_recursion_depth(int64 round);

/* Adds a row to the bytes that a recursion has made. */
extern void mm_check_recursion_size(double *bytes, TupleDesc desc, Datum *values,
									bool *nulls);

/* Applies them to each WITH RECURSIVE of a query that has been started. */
extern void mm_limit_recursions(EState *executor);

#endif
