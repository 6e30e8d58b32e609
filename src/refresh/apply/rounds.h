/*
 * rounds.h
 *		The recursive rule: carrying a change from each round to the next.
 */
#ifndef MM_ROUNDS_H
#define MM_ROUNDS_H

#include "refresh/apply/output.h"

/* "sql" is the stage's change query. */
extern void mm_apply_recursive(Output *output, const char *sql,
							   QueryEnvironment *environment);

/* All the stage's rows, from current data. */
extern void mm_compute_recursive(const Output *output, const Consumer *consumer);

#endif
