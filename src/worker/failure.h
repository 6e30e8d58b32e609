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
	ErrorData *error;
	bool binding; /* a source or a right was missing, and may come back */
	List *audits; /* the AuditResults, if the rows were to blame */
	TimestampTz started_at;
} Failure;

/* Records it in the current transaction, and decides when to try again. */
extern void mm_failure_record(const Schedule *schedule, const Failure *failure);

/*
 * If the server keeps crashing while this task is refreshed, records that in a
 * transaction of its own, puts the task off and returns true.  Its lock is held.
 */
extern bool mm_failure_wait_after_crashes(const Schedule *schedule, const Task *task);

#endif
