/*
 * probe.h
 *		Advancing the data timestamps of versions that have nothing pending.
 */
#ifndef MM_PROBE_H
#define MM_PROBE_H

#include "worker/schedule.h"

/* Runs its own transactions.  Writes nothing; what is still due afterwards needs a
 * refresh. */
extern void mm_probe_due_tasks(Schedule *schedule);

#endif
