/*
 * pending.h
 *		The changes to a job's sources since its frontier, under the active MVCC snapshot.
 */
#ifndef MM_PENDING_H
#define MM_PENDING_H

#include "refresh/apply/job.h"
#include "refresh/rows/rowset.h"

/* With the rows that cancel out removed. */
extern RowSet *mm_pending_changes(const Job *job, const Input *input);

#endif
