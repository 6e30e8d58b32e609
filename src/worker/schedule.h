/*
 * schedule.h
 *		The graph of a database's live versions, and when each falls due.
 */
#ifndef MM_SCHEDULE_H
#define MM_SCHEDULE_H

#include "nodes/bitmapset.h"

#include "catalog/schedule.h"
#include "worker/pool.h"
#include "worker/timetable.h"

/* Sets of tasks hold their positions in the schedule. */
typedef struct Task
{
	int position;
	LiveVersion *version;
	TimestampTz read_at; /* when that was last brought up to date */
	Standing standing;

	Bitmapset *inputs;	 /* the managed tables that it reads, through any views */
	Bitmapset *upstream; /* those, their inputs and so on; none for a VIEW */
	bool reads_full;	 /* it reads a FULL model, through any views */
	bool suspended;		 /* it is, or an ancestor of any kind */

	int64 cost;		 /* how long it should take, with its upstream */
	int64 period;	 /* from its data timestamp until it is due; zero if it has none */
	TimestampTz due; /* NEVER if it is refreshed only for the sake of others */

	double role_usage; /* while it is being queued */

	/* Somebody else had what it needs; this worker will look again then. */
	TimestampTz blocked_until;
} Task;

typedef List Schedule; /* of Tasks, upstream first */

#define NEVER DT_NOEND

/* Declares "Task *task" for each member of a set, upstream first. */
#define foreach_task(task, schedule, set)                                                \
	for (Task *task = mm_task_after(schedule, set, NULL); task != NULL;                  \
		 task = mm_task_after(schedule, set, task))

extern Task *mm_task_after(const Schedule *schedule, const Bitmapset *set,
						   const Task *previous);

/* The task and its upstream. */
extern Bitmapset *mm_task_closure(const Task *task);

/* Whether it cannot keep its lag, and so is due again as soon as it is done. */
extern bool mm_task_is_saturated(const Task *task);

extern Schedule *mm_schedule_load(void);

/* Reads these tasks again.  Returns false if one has been retired or suspended. */
extern bool mm_schedule_reload(Schedule *schedule, const Bitmapset *set);

/* Takes in what other workers have done with the task, without reading the catalog. */
extern void mm_task_catch_up(const Schedule *schedule, Task *task);

/* Works out every "due" again, after standings have changed. */
extern void mm_schedule_update(Schedule *schedule);

/*
 * The tasks that are due: first those of the role that has had the least of this worker,
 * and of one role the most urgent, or with "latest_first" the least.
 */
extern List *mm_schedule_due(const Schedule *schedule, TimestampTz now,
							 bool latest_first);

/* How long, up to "limit", the database needs no worker if it keeps this mark. */
extern Lull mm_schedule_lull(const Schedule *schedule, CommitMark mark,
							 TimestampTz limit);

/* When some task other than "except" next needs a worker. */
extern TimestampTz mm_schedule_next(const Schedule *schedule, const Task *except);

#endif
