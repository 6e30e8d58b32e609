/*
 * schedule.c
 *		The graph of a database's live versions, and when each falls due.
 *
 * A target lag is a bound to meet, not a period.  A version falls due as late as
 * still lets its refresh commit within the lag, so that changes batch.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "model/text/cron.h"
#include "worker/pool.h"
#include "worker/schedule.h"
#include "worker/usage.h"

/* How often the names in a VIEW model are checked. */
#define VIEW_PERIOD SECONDS(2)

/* The most time set aside for finding a worker. */
#define MAX_SLACK SECONDS(2)

/* How far a second attempt falls behind the first attempts of others. */
#define RETRY_HANDICAP SECONDS(1)

Task *
mm_task_after(const Schedule *schedule, const Bitmapset *set, const Task *previous)
{
	int position = bms_next_member(set, previous == NULL ? -1 : previous->position);

	return position < 0 ? NULL : list_nth(schedule, position);
}

Bitmapset *
mm_task_closure(const Task *task)
{
	return bms_add_member(bms_copy(task->upstream), task->position);
}

bool
mm_task_is_saturated(const Task *task)
{
	return task->period > 0 && task->cost >= task->period;
}

static int
compare_id_to_task(const void *id, const void *cell)
{
	const Task *task = lfirst((const ListCell *) cell);

	return *(const int *) id - task->version->id;
}

static Task *
find_task(const Schedule *schedule, int id)
{
	ListCell *cell;

	if (schedule == NIL)
		return NULL;
	cell = bsearch(&id, list_head(schedule), list_length(schedule), sizeof(ListCell),
				   compare_id_to_task);
	return cell == NULL ? NULL : lfirst(cell);
}

static void
link_to_parent(Task *task, const Task *parent)
{
	/* A live version's parents are live, unless a restore is half done. */
	if (parent == NULL || parent->suspended)
		task->suspended = true;
	else if (parent->version->kind == KIND_FULL)
		task->reads_full = true;
	else if (parent->version->kind == KIND_MANAGED)
		task->inputs = bms_add_member(task->inputs, parent->position);
	else
	{
		task->inputs = bms_add_members(task->inputs, parent->inputs);
		task->reads_full |= parent->reads_full;
	}
}

static void
link_task(const Schedule *schedule, Task *task)
{
	const List *parents = task->version->parents;

	for (int i = 0; i < list_length(parents); i++)
		link_to_parent(task, find_task(schedule, list_nth_int(parents, i)));
	if (task->version->kind == KIND_VIEW)
		return;
	foreach_task(input, schedule, task->inputs)
		task->upstream = bms_join(task->upstream, mm_task_closure(input));
}

static void
set_version(Task *task, LiveVersion *version)
{
	task->version = version;
	task->standing = mm_timetable_standing(version->id, version->refreshed_at);
	if (task->standing.failures != version->failures)
	{
		task->standing.retry_at = 0;
		task->standing.attempts = 0;
	}
}

static int64
period_of(const Task *task)
{
	int64 lag = task->version->target_lag;
	int64 margin = Min(lag / 5, MAX_SLACK) + task->cost + task->cost / 2;

	if (task->version->kind == KIND_VIEW)
		return VIEW_PERIOD;
	return Max(lag - margin, lag / 4);
}

static TimestampTz
natural_due(const Task *task)
{
	const LiveVersion *version = task->version;
	TimestampTz since = task->standing.current_at;

	if (since == 0)
		since = version->created_at;

	/* The clock has been set back, or the database comes from a machine that is ahead. */
	if (task->period > 0 && version->refreshed_at > GetCurrentTimestamp())
		return GetCurrentTimestamp() - task->period;
	if (version->kind == KIND_FULL)
	{
		const Model *model = mm_model_from_jsonb(version->definition);

		return mm_cron_next(model->cron, model->cron_tz, since);
	}
	if (task->period == 0 || task->period > NEVER - since)
		return NEVER;
	return since + task->period;
}

/*
 * Somebody has put a source right, and waits to see the result.  That is worth one
 * attempt out of turn, unless a failure would count towards suspension.
 */
static TimestampTz
retry_of(const Task *task, TimestampTz wanted_at)
{
	if (wanted_at > task->standing.postponed_at && task->version->failures == 0)
		return 0;
	return task->standing.retry_at;
}

static void
update_task(const Schedule *schedule, Task *task)
{
	TimestampTz wanted_at = task->standing.wanted_at;
	TimestampTz retry_at = retry_of(task, wanted_at);

	task->cost = task->version->last_duration;
	foreach_task(ancestor, schedule, task->upstream)
	{
		task->cost += ancestor->version->last_duration;
		retry_at = Max(retry_at, retry_of(ancestor, wanted_at));
	}
	task->period = period_of(task);
	task->due = task->suspended ? NEVER : natural_due(task);
	if (!task->suspended && wanted_at > task->standing.current_at)
		task->due = Min(task->due, wanted_at);
	task->due = Max(task->due, retry_at);
}

void
mm_task_catch_up(const Schedule *schedule, Task *task)
{
	LiveVersion *version = task->version;
	TimestampTz refreshed_at = mm_timetable_news(version->id, task->read_at);

	if (refreshed_at > version->refreshed_at)
	{
		version->refreshed_at = refreshed_at;
		version->last_error = NULL;
		version->failures = 0;
	}
	set_version(task, version);
	update_task(schedule, task);
}

void
mm_schedule_update(Schedule *schedule)
{
	foreach_item(Task, task, schedule)
		update_task(schedule, task);
}

Schedule *
mm_schedule_load(void)
{
	TimestampTz now = GetCurrentTimestamp();
	List *versions = mm_catalog_live_versions();
	Schedule *schedule = NIL;

	foreach_item(LiveVersion, version, versions)
	{
		Task *task = palloc0(sizeof(Task));

		task->position = list_length(schedule);
		task->read_at = now;
		task->suspended = version->suspended;
		set_version(task, version);
		link_task(schedule, task);
		schedule = lappend(schedule, task);
	}
	mm_schedule_update(schedule);
	return schedule;
}

/* The schedule outlives the caller's memory. */
static bool
reload_task(const Schedule *schedule, Task *task)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(task));
	LiveVersion *version;

	task->read_at = GetCurrentTimestamp();
	version = mm_catalog_live_version(task->version->id);
	MemoryContextSwitchTo(caller);
	if (version == NULL || version->suspended)
		return false;
	set_version(task, version);
	update_task(schedule, task);
	return true;
}

bool
mm_schedule_reload(Schedule *schedule, const Bitmapset *set)
{
	foreach_task(task, schedule, set)
	{
		if (!reload_task(schedule, task))
			return false;
	}
	return true;
}

static TimestampTz
place_in_queue(const Task *task)
{
	return task->due + (task->standing.attempts > 0 ? RETRY_HANDICAP : 0);
}

/* Of two that fall due together, the child goes first and refreshes both. */
static int
compare_urgency(const ListCell *a, const ListCell *b)
{
	const Task *first = lfirst(a);
	const Task *second = lfirst(b);
	int order = timestamp_cmp_internal(place_in_queue(first), place_in_queue(second));

	return order != 0 ? order : second->position - first->position;
}

static int
compare_usage(const Task *first, const Task *second)
{
	return (first->role_usage > second->role_usage) -
		   (first->role_usage < second->role_usage);
}

static int
compare_earliest_first(const ListCell *a, const ListCell *b)
{
	int order = compare_usage(lfirst(a), lfirst(b));

	return order != 0 ? order : compare_urgency(a, b);
}

static int
compare_latest_first(const ListCell *a, const ListCell *b)
{
	int order = compare_usage(lfirst(a), lfirst(b));

	return order != 0 ? order : -compare_urgency(a, b);
}

List *
mm_schedule_due(const Schedule *schedule, TimestampTz now, bool latest_first)
{
	List *due = NIL;

	foreach_item(Task, task, schedule)
	{
		if (task->due > now)
			continue;
		task->role_usage = mm_usage_of(task->version->role, now);
		due = lappend(due, task);
	}
	list_sort(due, latest_first ? compare_latest_first : compare_earliest_first);
	return due;
}

Lull
mm_schedule_lull(const Schedule *schedule, CommitMark mark, TimestampTz limit)
{
	Lull lull = {mark, limit, limit - GetCurrentTimestamp()};

	foreach_item(Task, task, schedule)
	{
		if (task->standing.quiet_mark != mark)
			lull.until = Min(lull.until, task->due);
		else if (task->period > 0)
			lull.period = Min(lull.period, task->period);
	}
	return lull;
}

TimestampTz
mm_schedule_next(const Schedule *schedule, const Task *except)
{
	TimestampTz next = NEVER;

	foreach_item(Task, task, schedule)
	{
		if (task != except)
			next = Min(next, Max(task->due, task->blocked_until));
	}
	return next;
}
