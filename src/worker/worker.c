/*
 * worker.c
 *		The main loops of a worker and of a sender.
 *
 * Each worker is the scheduler of its database as well: it loads the schedule,
 * probes what is due and refreshes what has changed.  So one process serves a
 * database, with one cache of compiled models, until a job keeps it from other
 * work that falls due.  Then the launcher adds a second, which runs this same loop.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "capture/capture.h"
#include "catalog/extension.h"
#include "common/lists.h"
#include "worker/chores.h"
#include "worker/job.h"
#include "worker/pool.h"
#include "worker/probe.h"
#include "worker/session.h"
#include "worker/worker.h"

/* How long jobs are started from one reading of the schedule. */
#define ROUND MILLISECONDS(50)

/* How often a worker that stays in its database looks for news, and does chores. */
#define NAP SECONDS(1)

/* How often a database gets a visit, in case no commit has announced its work. */
#define VISIT SECONDS(10)
#define VISIT_WITHOUT_EXTENSION SECONDS(300)

/* How long a worker stays, with no models here, to see if sending must be retried. */
#define SENDER_WATCH SECONDS(60)

PGDLLEXPORT void mm_worker_main(Datum slot);
PGDLLEXPORT void mm_sender_main(Datum slot);

typedef enum Readiness
{
	NOT_INSTALLED,
	NOT_READY, /* being restored, or at another version than the library */
	OUTDATED,  /* this process is, since the database's settings have changed */
	READY
} Readiness;

static const Sender *the_sender;
static TimestampTz sender_needed_at;

void
mm_worker_register_sender(const Sender *sender)
{
	the_sender = sender;
}

/* Only a new connection takes up what ALTER DATABASE has set. */
static bool
settings_have_changed(void)
{
	static char *at_first;
	char *settings = mm_catalog_stored_settings();

	if (at_first == NULL)
		at_first = MemoryContextStrdup(TopMemoryContext, settings);
	return strcmp(settings, at_first) != 0;
}

static Readiness
read_database(Schedule **schedule, Report *report)
{
	bool matches;
	Oid extension = mm_catalog_extension(&matches);

	mm_pool_set_extension(extension);
	if (!OidIsValid(extension))
		return NOT_INSTALLED;
	if (!matches)
		return NOT_READY;
	if (settings_have_changed())
		return OUTDATED;

	/*
	 * An empty catalog counts as whole, and a restore may fill it just afterwards.
	 * So the schedule is loaded first, and checked second.
	 */
	*schedule = mm_schedule_load();
	if (!mm_database_is_whole())
		return NOT_READY;
	report->needs_sender = the_sender != NULL && the_sender->is_due();
	return READY;
}

static void
report_next(Report *report, TimestampTz next)
{
	report->next_due = Min(next, report->as_of + VISIT);
	mm_pool_report(report);
}

/*
 * If two parents each refresh without pause, since neither can keep its lag, their
 * child would never find both free.  So when it finds one of them busy, the other is
 * not started again.
 */
static Bitmapset *
parents_to_hold_back(const Task *task, const Task *blocker)
{
	if (blocker == NULL || blocker == task || !mm_task_is_saturated(blocker))
		return NULL;
	return bms_difference(task->upstream, blocker->upstream);
}

/* Those that have run are left looking due, so the next round follows at once. */
static void
run_jobs(Schedule *schedule, Report *report)
{
	TimestampTz started_at = GetCurrentTimestamp();
	List *due = mm_schedule_due(schedule, started_at);
	Bitmapset *held_back = NULL;

	foreach_item(Task, task, due)
	{
		if (bms_is_member(task->position, held_back) && mm_task_is_saturated(task))
		{
			mm_job_defer(task);
			continue;
		}
		report_next(report, mm_schedule_next(schedule, task));
		held_back =
			bms_join(held_back, parents_to_hold_back(task, mm_job_run(schedule, task)));
		if (GetCurrentTimestamp() > started_at + ROUND)
			break;
	}
}

static void
serve(Schedule *schedule, Report *report)
{
	TimestampTz next;
	TimestampTz now;

	mm_probe_due_tasks(schedule);
	run_jobs(schedule, report);
	next = mm_schedule_next(schedule, NULL);
	now = GetCurrentTimestamp();
	report_next(report, Max(next, now));
	mm_chores_run();
}

/* Returns whether there is reason to stay. */
static bool
run_round(Report *report)
{
	static const int64 absence[] = {
		[NOT_INSTALLED] = VISIT_WITHOUT_EXTENSION, [NOT_READY] = NAP, [OUTDATED] = 0};
	Schedule *schedule = NIL;
	Readiness readiness;

	mm_session_begin();
	readiness = read_database(&schedule, report);
	mm_session_commit();
	if (readiness != READY)
	{
		report->next_due = report->as_of + absence[readiness];
		mm_pool_report(report);
		return readiness == NOT_READY;
	}
	if (report->needs_sender)
		sender_needed_at = report->as_of;
	serve(schedule, report);
	return schedule != NIL || report->as_of < sender_needed_at + SENDER_WATCH;
}

void
mm_worker_main(Datum slot)
{
	MemoryContext round_memory = AllocSetContextCreate(
		TopMemoryContext, "managed_models round", ALLOCSET_DEFAULT_SIZES);
	bool stay = true;

	mm_session_start(slot);
	while (stay)
	{
		Report report = {.as_of = GetCurrentTimestamp()};

		MemoryContextReset(round_memory);
		MemoryContextSwitchTo(round_memory);
		mm_session_reload_settings();
		stay = run_round(&report) && !mm_pool_must_leave();
		if (stay && report.next_due > GetCurrentTimestamp())
		{
			pgstat_report_activity(STATE_IDLE, NULL);
			stay = mm_pool_rest(Min(report.next_due, report.as_of + NAP));
		}
	}
	proc_exit(0);
}

void
mm_sender_main(Datum slot)
{
	Schedule *schedule;
	Report report = {0};

	mm_session_start(slot);
	mm_session_begin();
	(void) read_database(&schedule, &report);
	mm_session_commit();
	if (report.needs_sender)
	{
		pgstat_report_activity(STATE_RUNNING, "send to Snowflake");
		the_sender->send();
	}
	proc_exit(0);
}
