/*
 * method.h
 *		Refreshing one version by the method that suits it.
 */
#ifndef MM_METHOD_H
#define MM_METHOD_H

#include "refresh/apply/job.h"

/* Before the MVCC snapshot: makes storage and capture ready, and locks the sources. */
extern void mm_job_prepare(Job *job);

/* Under the MVCC snapshot, which is the active one.  Completes the outcome, and records
 * it. */
extern void mm_job_carry_out(Job *job, HistoryEntry *outcome);

#endif
