/*
 * probe.h
 *		Advancing the data timestamps of versions that have nothing pending.
 */
#ifndef MM_PROBE_H
#define MM_PROBE_H

#include "worker/schedule.h"

/*
 * Runs its own transactions.  Writes nothing; what is still due afterwards needs a
 * refresh.  "mark" is the database's, from before the schedule was loaded.
 */
extern void mm_probe_due_tasks(Schedule *schedule, CommitMark mark);

#endif
