/*
 * job.c
 *		A scheduled refresh of one version, with all that it needs upstream.
 *
 * Everything in a job is brought to one instant, in as many transactions as
 * possible, so that a slow child does not freeze a fast parent.
 *
 * The "roots" fix the instant: the versions that read anything but managed tables,
 * and their upstream.  They must share an MVCC snapshot, so they commit together.  Each
 * of the others then has a transaction of its own, and sees that instant because
 * its inputs stay locked until it has taken its MVCC snapshot.
 *
 * The locks are session locks, all taken at the start and never waited for.  They
 * are also how workers keep out of one another's way.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/lock.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "common/locks.h"
#include "refresh/refresh.h"
#include "worker/crashes.h"
#include "worker/failure.h"
#include "worker/job.h"
#include "worker/pool.h"
#include "worker/session.h"
#include "worker/time_limit.h"
#include "worker/usage.h"

#define MIN_DEFERRAL MILLISECONDS(5)
#define MAX_DEFERRAL MILLISECONDS(250)

/*
 * Once work is under way it is worth waiting longer, but not as long as the default
 * deadlock_timeout: in a deadlock with the application, the worker gives way.
 */
#define PATIENT_LOCK_WAIT "900ms"

typedef struct ScheduledRun
{
	Schedule *schedule;
	Task *target;
	Bitmapset *members; /* the target and its upstream */
	Bitmapset *locked;
	Bitmapset *waiting; /* yet to take their MVCC snapshots */
	Bitmapset *running;
	TimestampTz instant; /* zero until the roots stand at it */

	RefreshRequest request;
	List *results;
} ScheduledRun;

void
mm_job_defer(Task *target)
{
	TimestampTz now = GetCurrentTimestamp();

	target->blocked_until =
		now + Min(Max((now - target->due) / 8, MIN_DEFERRAL), MAX_DEFERRAL);
}

/* Returns the first member that somebody else has locked. */
static const Task *
lock_members(ScheduledRun *job)
{
	foreach_task(task, job->schedule, job->members)
	{
		if (!mm_session_lock(LOCK_VERSION, task->version->id, ExclusiveLock, false))
			return task;
		job->locked = bms_add_member(job->locked, task->position);
	}
	return NULL;
}

static void
unlock_unneeded(ScheduledRun *job)
{
	Bitmapset *needed = bms_union(job->waiting, job->running);
	Bitmapset *unneeded;

	foreach_task(task, job->schedule, job->waiting)
		needed = bms_add_members(needed, task->inputs);
	unneeded = bms_difference(job->locked, needed);
	foreach_task(task, job->schedule, unneeded)
		mm_session_unlock(LOCK_VERSION, task->version->id, ExclusiveLock);
	job->locked = bms_del_members(job->locked, unneeded);
}

static Bitmapset *
find_roots(const ScheduledRun *job)
{
	Bitmapset *roots = NULL;

	foreach_task(task, job->schedule, job->members)
	{
		if (task->version->reads_sources || task->reads_full ||
			bms_is_empty(task->upstream))
			roots = bms_join(roots, mm_task_closure(task));
	}
	return roots;
}

/*
 * The instant at which the roots stand already, if it is about as recent as the
 * moment when the target fell due; else zero.  This is what lets many children
 * share one refresh of their parent.
 */
static TimestampTz
reusable_instant(const ScheduledRun *job, const Bitmapset *roots)
{
	const Task *target = job->target;
	TimestampTz instant = mm_task_after(job->schedule, roots, NULL)->standing.current_at;

	if (instant <= target->standing.current_at || instant < target->standing.wanted_at ||
		instant < target->due - target->period / 4)
		return 0;
	foreach_task(task, job->schedule, job->members)
	{
		TimestampTz current_at = task->standing.current_at;

		/*
		 * A version that has failed may succeed on newer data, so it gets a new
		 * instant.
		 */
		if (task->version->last_error != NULL || current_at > instant ||
			(current_at < instant && bms_is_member(task->position, roots)))
			return 0;
	}
	return instant;
}

static void
after_mvcc_snapshot(void *arg)
{
	unlock_unneeded(arg);
	mm_session_limit_lock_waits(PATIENT_LOCK_WAIT);
}

static void
before_version(const Version *version, void *arg)
{
	const ScheduledRun *job = arg;

	pgstat_report_activity(STATE_RUNNING, psprintf("refresh %s", version->model));
	foreach_task(task, job->schedule, job->running)
	{
		if (task->version->id == version->id)
			mm_time_limit_start(task->version->role_timeout);
	}
}

static void
refresh(void *arg)
{
	ScheduledRun *job = arg;

	mm_session_limit_lock_waits(BRIEF_LOCK_WAIT);
	mm_time_limit_start(job->target->version->role_timeout);
	job->results = mm_refresh(&job->request);
}

/*
 * The version that failed may not be among those running, as an inlined VIEW is not.
 * The last of those is blamed then.
 */
static const Task *
find_culprit(const ScheduledRun *job)
{
	const Task *culprit = NULL;

	foreach_task(task, job->schedule, job->running)
	{
		culprit = task;
		if (task->version->id == job->request.current_version)
			break;
	}
	return culprit;
}

/* The refresh of a VIEW records no progress, so its failure is cleared here. */
static void
confirm_view(const LiveVersion *view, TimestampTz checked_at)
{
	if (view->last_error != NULL)
		mm_catalog_set_failure(view->id, NULL, 0);
	mm_timetable_confirm(view->id, view->refreshed_at, checked_at, NO_MARK);
}

/* Until the job is known to have been quick, since its worker may be terminated. */
static void
count_as_slow(const ScheduledRun *job, bool is_slow)
{
	const LiveVersion *version = job->target->version;

	mm_timetable_note_slow(version->id, version->refreshed_at, is_slow);
}

/* After the commit, or managed.status would for a moment lose what probes had added. */
static void
announce_results(ScheduledRun *job)
{
	mm_session_begin();
	foreach_item(HistoryEntry, result, job->results)
	{
		mm_timetable_announce(result->version_id, result->data_timestamp);
		job->instant = result->data_timestamp;
	}
	mm_session_commit();
}

/* Refreshes some of the waiting members, and commits.  Returns false on failure. */
static bool
run_step(ScheduledRun *job, Bitmapset *step)
{
	Failure failure = {.target = job->target, .started_at = GetCurrentTimestamp()};

	job->waiting = bms_del_members(job->waiting, step);
	job->running = step;
	job->request = (RefreshRequest){.trigger = REFRESH_ON_SCHEDULE,
									.upstream_at = job->instant,
									.after_mvcc_snapshot = after_mvcc_snapshot,
									.before_version = before_version,
									.arg = job};
	foreach_task(task, job->schedule, step)
		job->request.versions = lappend_int(job->request.versions, task->version->id);

	mm_session_begin();
	count_as_slow(job, true);
	mm_crashes_begin(job->request.versions);
	failure.error = mm_session_attempt(refresh, job);
	mm_time_limit_stop(failure.error);
	mm_crashes_end();
	if (failure.error != NULL)
	{
		failure.task = find_culprit(job);
		failure.binding = job->request.binding;
		failure.audits = job->request.failed_audits;
		count_as_slow(job, GetCurrentTimestamp() >= failure.started_at + SLOW_JOB);
		mm_failure_record(job->schedule, &failure);
	}
	else if (job->target->version->kind == KIND_VIEW)
		confirm_view(job->target->version, failure.started_at);
	mm_session_commit();
	if (failure.error == NULL)
		announce_results(job);

	job->running = NULL;
	unlock_unneeded(job);
	return failure.error == NULL;
}

/* The quickest of those that are ready, since the others' inputs stay locked. */
static Bitmapset *
next_step(const ScheduledRun *job)
{
	const Task *best = NULL;

	foreach_task(task, job->schedule, job->waiting)
	{
		if (!bms_overlap(task->upstream, job->waiting) &&
			(best == NULL || task->version->last_duration < best->version->last_duration))
			best = task;
	}
	return best == NULL ? NULL : bms_make_singleton(best->position);
}

static void
run_steps(ScheduledRun *job)
{
	Bitmapset *step = find_roots(job);

	job->instant = reusable_instant(job, step);
	foreach_task(task, job->schedule, job->members)
	{
		if (job->instant == 0 || task->standing.current_at != job->instant)
			job->waiting = bms_add_member(job->waiting, task->position);
	}
	if (job->instant != 0)
		step = next_step(job);
	while (step != NULL && run_step(job, step))
		step = next_step(job);
}

/*
 * Another worker, or a user, may have done the job since the schedule was loaded.
 * Returns whether it is still due; if so, its members are locked.
 */
static bool
claim(ScheduledRun *job, const Task **blocker)
{
	Task *target = job->target;

	mm_task_catch_up(job->schedule, target);
	if (target->due > GetCurrentTimestamp())
		return false;
	*blocker = lock_members(job);
	if (*blocker != NULL)
	{
		mm_job_defer(target);
		return false;
	}
	if (!mm_schedule_reload(job->schedule, job->members))
		target->suspended = true;
	return !target->suspended && target->due <= GetCurrentTimestamp();
}

static void
run_if_admitted(ScheduledRun *job)
{
	Task *target = job->target;
	TimestampTz started_at = GetCurrentTimestamp();

	foreach_task(task, job->schedule, job->members)
	{
		if (mm_failure_wait_after_crashes(job->schedule, task))
			return;
	}
	if (!mm_pool_begin_job(target->version->role,
						   target->cost >= SLOW_JOB || target->standing.is_slow))
	{
		mm_job_defer(target);
		return;
	}
	run_steps(job);
	mm_pool_end_job();
	mm_usage_charge(target->version->role, GetCurrentTimestamp() - started_at);
}

const Task *
mm_job_run(Schedule *schedule, Task *target)
{
	ScheduledRun job = {
		.schedule = schedule, .target = target, .members = mm_task_closure(target)};
	const Task *blocker = NULL;
	bool claimed;

	mm_session_begin();
	claimed = claim(&job, &blocker);
	mm_session_commit();
	if (claimed)
		run_if_admitted(&job);

	job.waiting = NULL;
	unlock_unneeded(&job);

	/* A model's functions may have taken advisory locks. */
	LockReleaseSession(USER_LOCKMETHOD);
	return blocker;
}
