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
#include "worker/delivery.h"
#include "worker/job.h"
#include "worker/pool.h"
#include "worker/probe.h"
#include "worker/session.h"
#include "worker/worker.h"

/* How long jobs are started from one ordering of those that are due. */
#define ROUND MILLISECONDS(50)

/* How often a worker that stays in its database loads the schedule, and does chores. */
#define NAP SECONDS(1)

/* How often a database gets a visit, in case no commit has announced its work. */
#define VISIT SECONDS(10)
#define VISIT_IN_LULL SECONDS(30)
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

/*
 * The schedule, kept from round to round.  Loading it reads every version, and under a
 * long reader every dead row of their progress too.
 */
typedef struct Agenda
{
	MemoryContext memory;
	Schedule *schedule;
	Oid extension;
	TimestampTz expires_at;
	uint32 news;	 /* the pool's count, and */
	CommitMark mark; /* the database's mark, from just before it was loaded */
} Agenda;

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

static void
load_agenda(Agenda *agenda)
{
	MemoryContext caller = MemoryContextSwitchTo(agenda->memory);

	MemoryContextReset(agenda->memory);
	agenda->news = mm_pool_news();
	agenda->mark = mm_commits_mark(MyDatabaseId);

	/* COMMIT PREPARED is not counted. */
	if (mm_catalog_has_prepared())
		agenda->mark = NO_MARK;
	agenda->schedule = mm_schedule_load();
	MemoryContextSwitchTo(caller);
}

static Readiness
read_database(Agenda *agenda, Report *report)
{
	bool matches;
	Oid extension = mm_catalog_extension(&matches);

	mm_pool_set_extension(extension);
	if (!OidIsValid(extension))
		return NOT_INSTALLED;
	if (!matches)
		return NOT_READY;
	if (extension == agenda->extension && agenda->news == mm_pool_news() &&
		report->as_of < agenda->expires_at && report->as_of >= agenda->expires_at - NAP)
	{
		foreach_item(Task, task, agenda->schedule)
			mm_task_catch_up(agenda->schedule, task);
		return READY;
	}
	if (settings_have_changed())
		return OUTDATED;

	/*
	 * An empty catalog counts as whole, and a restore may fill it just afterwards.
	 * So the schedule is loaded first, and checked second.
	 */
	agenda->extension = InvalidOid;
	load_agenda(agenda);
	if (!mm_database_is_whole())
		return NOT_READY;
	agenda->extension = extension;
	agenda->expires_at = report->as_of + NAP;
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

/*
 * Those that have run are left looking due, so the next round follows at once.
 *
 * If many models have turned slow together, each would cost a second to find out.  The
 * quick ones were served more recently, so a relief starts from that end of the queue.
 */
static void
run_jobs(Schedule *schedule, Report *report)
{
	TimestampTz started_at = GetCurrentTimestamp();
	List *due = mm_schedule_due(schedule, started_at, mm_pool_is_relief());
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
		(void) mm_deliver_due_feeds();
		if (GetCurrentTimestamp() > started_at + ROUND)
			break;
	}
}

/* A sender's retries, and the janitor, fall due with no commit to announce them. */
static Lull
find_lull(const Agenda *agenda, TimestampTz now)
{
	int64 longest = VISIT_IN_LULL;

	if (now < sender_needed_at + SENDER_WATCH)
		longest = VISIT;
	if (mm_janitor_interval > 0)
		longest = Min(longest, SECONDS(mm_janitor_interval));
	return mm_schedule_lull(agenda->schedule, agenda->mark, now + longest);
}

static void
serve(const Agenda *agenda, Report *report)
{
	TimestampTz next;
	TimestampTz now;

	mm_probe_due_tasks(agenda->schedule, agenda->mark);
	run_jobs(agenda->schedule, report);
	next = mm_schedule_next(agenda->schedule, NULL);
	now = GetCurrentTimestamp();
	report->lull = find_lull(agenda, now);
	report_next(report, Max(next, now));
	next = mm_deliver_due_feeds();
	if (next != NEVER)
	{
		report->lull.until = Min(report->lull.until, next);
		report_next(report, Min(report->next_due, next));
	}
	mm_chores_run();
}

/* Returns whether there is reason to stay. */
static bool
run_round(Agenda *agenda, Report *report)
{
	static const int64 absence[] = {
		[NOT_INSTALLED] = VISIT_WITHOUT_EXTENSION, [NOT_READY] = NAP, [OUTDATED] = 0};
	Readiness readiness;

	mm_session_begin();
	readiness = read_database(agenda, report);
	mm_session_commit();
	if (readiness != READY)
	{
		report->next_due = report->as_of + absence[readiness];
		mm_pool_report(report);
		return readiness == NOT_READY;
	}
	if (report->needs_sender)
		sender_needed_at = report->as_of;
	serve(agenda, report);
	return agenda->schedule != NIL || report->as_of < sender_needed_at + SENDER_WATCH;
}

static Agenda
empty_agenda(void)
{
	return (Agenda){AllocSetContextCreate(TopMemoryContext, "managed_models schedule",
										  ALLOCSET_DEFAULT_SIZES)};
}

void
mm_worker_main(Datum slot)
{
	MemoryContext round_memory = AllocSetContextCreate(
		TopMemoryContext, "managed_models round", ALLOCSET_DEFAULT_SIZES);
	Agenda agenda = empty_agenda();
	bool stay = true;

	mm_session_start(slot);
	while (stay)
	{
		Report report = {.as_of = GetCurrentTimestamp()};

		MemoryContextReset(round_memory);
		MemoryContextSwitchTo(round_memory);
		mm_session_reload_settings();
		stay = run_round(&agenda, &report) && !mm_pool_must_leave();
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
	Agenda agenda = empty_agenda();
	Report report = {0};

	mm_session_start(slot);
	mm_session_begin();
	(void) read_database(&agenda, &report);
	mm_session_commit();
	if (report.needs_sender)
	{
		pgstat_report_activity(STATE_RUNNING, "send to Snowflake");
		the_sender->send();
	}
	proc_exit(0);
}
