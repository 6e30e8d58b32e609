/*
 * slide.h
 *		The sliding rule: replacing the stretches of a partition that changes affect.
 */
#ifndef MM_SLIDE_H
#define MM_SLIDE_H

#include "refresh/apply/output.h"

/* "sql" is the stage's change query. */
extern void mm_apply_sliding(Output *output, const char *sql,
							 QueryEnvironment *environment);

#endif
