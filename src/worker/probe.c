/*
 * probe.c
 *		Advancing the data timestamps of versions that have nothing pending.
 *
 * A version equals its query under an MVCC snapshot if neither it nor anything upstream
 * has a change pending there.  That takes no lock, given the order of events:
 * frontiers are read first, then the clock, then the MVCC snapshot is taken.  A frontier
 * newer than the MVCC snapshot would make a parent look current while its child could
 * not yet see the changes that it had handed on.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "query/instant.h"
#include "refresh/refresh.h"
#include "worker/probe.h"
#include "worker/session.h"

/* Few, since an MVCC snapshot holds back vacuum, and a data timestamp is its age. */
#define PROBES_PER_TRANSACTION 50

typedef struct IdleCheck
{
	Task *task;
	const Version *version;
	bool current;
	bool reads_clock;
} IdleCheck;

/* A probe cannot clear a failure, so a failing version always needs a refresh. */
static bool
may_be_current(const Task *task)
{
	const LiveVersion *version = task->version;

	return version->kind != KIND_FULL && !task->standing.has_changes &&
		   version->last_error == NULL &&
		   (version->refreshed_at != 0 || version->kind == KIND_VIEW);
}

/*
 * Once one task is due, those halfway there go with it.  Idle models thus fall
 * into step, and cost one wake-up between them.
 */
static Bitmapset *
tasks_to_probe(const Schedule *schedule)
{
	TimestampTz now = GetCurrentTimestamp();
	Bitmapset *hopeless = NULL;
	Bitmapset *chosen = NULL;
	bool any_due = false;

	foreach_item(Task, task, schedule)
	{
		if (!may_be_current(task) || bms_overlap(task->upstream, hopeless))
			hopeless = bms_add_member(hopeless, task->position);
		else if (task->due <= now + task->period / 2)
		{
			any_due |= task->due <= now;
			chosen = bms_add_member(chosen, task->position);
		}
	}
	return any_due ? chosen : NULL;
}

static void
run_probe(void *arg)
{
	IdleCheck *probe = arg;

	probe->current = mm_refresh_is_current(probe->version, &probe->reads_clock);
}

/*
 * Compiling a model locks every partition that it reads, and the server's locks are
 * limited; a rehearsal lets go of them.  The refresh will meet any error again, and
 * record it.
 */
static bool
is_current(IdleCheck *probe)
{
	return probe->version != NULL && mm_session_rehearse(run_probe, probe) == NULL &&
		   probe->current;
}

static void
run_probes(List *probes, CommitMark mark)
{
	TimestampTz now = mm_choose_instant();
	int level = mm_instant_begin(now);
	Bitmapset *current = NULL;
	Bitmapset *timed = NULL; /* these can change although nothing commits */

	PushActiveSnapshot(GetTransactionSnapshot());
	foreach_item(IdleCheck, probe, probes)
	{
		Task *task = probe->task;
		const LiveVersion *version = task->version;

		if (!bms_is_subset(task->upstream, current))
			continue;
		if (is_current(probe))
		{
			current = bms_add_member(current, task->position);
			if (probe->reads_clock || bms_overlap(task->upstream, timed))
				timed = bms_add_member(timed, task->position);
			mm_timetable_confirm(version->id, version->refreshed_at, now,
								 bms_is_member(task->position, timed) ? NO_MARK : mark);
		}
		else
			mm_timetable_note_changes(version->id, version->refreshed_at);
		task->standing = mm_timetable_standing(version->id, version->refreshed_at);
	}
	PopActiveSnapshot();
	AtEOXact_GUC(true, level);
}

/* The batch includes all that is upstream of its members. */
static void
probe_batch(const Schedule *schedule, const Bitmapset *batch, CommitMark mark)
{
	List *probes = NIL;

	mm_session_begin();
	mm_session_limit_lock_waits(BRIEF_LOCK_WAIT);
	foreach_task(task, schedule, batch)
	{
		IdleCheck *probe = palloc0(sizeof(IdleCheck));

		probe->task = task;
		probe->version = mm_catalog_version(task->version->id);
		if (probe->version != NULL)
			task->version->refreshed_at = probe->version->data_timestamp;
		probes = lappend(probes, probe);
	}
	run_probes(probes, mark);
	mm_session_commit();
}

/* Children are taken first, so that their parents need no probe of their own. */
void
mm_probe_due_tasks(Schedule *schedule, CommitMark mark)
{
	Bitmapset *chosen = tasks_to_probe(schedule);

	while (!bms_is_empty(chosen))
	{
		Bitmapset *batch = NULL;

		while (!bms_is_empty(chosen) && bms_num_members(batch) < PROBES_PER_TRANSACTION)
		{
			const Task *last = list_nth(schedule, bms_prev_member(chosen, -1));

			batch = bms_join(batch, mm_task_closure(last));
			chosen = bms_del_members(chosen, batch);
		}
		probe_batch(schedule, batch, mark);
	}
	mm_schedule_update(schedule);
}
