/*
 * failure.h
 *		What becomes of a scheduled refresh that raised an error.
 */
#ifndef MM_FAILURE_H
#define MM_FAILURE_H

#include "worker/schedule.h"

typedef struct Failure
{
	const Task *task;	/* the one to blame, whose lock is held */
	const Task *target; /* the one that was due */
	const ErrorData *error;
	bool binding; /* a source or a right was missing, and may come back */
	TimestampTz started_at;
} Failure;

/* Records it in the current transaction, and decides when to try again. */
extern void mm_failure_record(const Schedule *schedule, const Failure *failure);

#endif
