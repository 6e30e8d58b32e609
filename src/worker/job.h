/*
 * job.h
 *		A scheduled refresh of one version, with all that it needs upstream.
 */
#ifndef MM_JOB_H
#define MM_JOB_H

#include "worker/schedule.h"

/*
 * Runs its own transactions, and records any failure.  If it cannot begin, it sets
 * the target's blocked_until and returns the task whose lock was taken, if that
 * was the reason; otherwise it returns NULL.
 */
extern const Task *mm_job_run(Schedule *schedule, Task *target);

/* Sets blocked_until, the later the longer the task has been waiting. */
extern void mm_job_defer(Task *target);

#endif
