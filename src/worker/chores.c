/*
 * chores.c
 *		The housekeeping that workers do between refreshes.
 *
 * None of it writes anything in a database where nothing has happened.
 */
#include "postgres.h"

#include "commands/vacuum.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "utils/timestamp.h"

#include "capture/capture.h"
#include "catalog/schedule.h"
#include "plan/plan.h"
#include "worker/chores.h"
#include "worker/pool.h"
#include "worker/session.h"
#include "worker/timetable.h"

/*
 * A chore rests this many times as long as it took, up to MAX_STRETCH of its
 * intervals.  That bounds its cost with very many logs, or when an old MVCC snapshot
 * keeps a vacuum from achieving anything.
 */
#define REST_FACTOR 100
#define MAX_STRETCH 10

typedef struct Chore
{
	const char *activity;
	const int *interval; /* in seconds */
	void (*run)(void);
} Chore;

int mm_janitor_interval = 30;

static void
attempt(void (*work)(void *arg), const char *what)
{
	ErrorData *error;

	mm_session_limit_lock_waits(BRIEF_LOCK_WAIT);
	error = mm_session_attempt(work, NULL);
	if (error != NULL && !mm_error_is_contention(error))
		ereport(LOG, (errcode(error->sqlerrcode),
					  errmsg("could not %s: %s", what, error->message)));
}

static void
call_trim(void *arg)
{
	mm_capture_trim();
}

static void
trim_logs(void)
{
	attempt(call_trim, "trim the change logs");
}

static void
call_janitor(void *arg)
{
	(void) mm_janitor_run_if_idle();
}

static void
run_janitor(void)
{
	attempt(call_janitor, "run the janitor");
}

static DefElem *
vacuum_option(char *name, bool value)
{
	return makeDefElem(name, (Node *) makeString(value ? "on" : "off"), -1);
}

/*
 * Autovacuum comes once a minute at best, by when a busy log is mostly dead rows
 * that every probe must step over.  Truncating would lock writers out.
 */
static void
vacuum_logs(void)
{
	List *tables = mm_catalog_bloated_tables();
	VacuumStmt *statement = makeNode(VacuumStmt);

	if (tables == NIL)
		return;
	statement->is_vacuumcmd = true;
	statement->options =
		list_make2(vacuum_option("skip_locked", true), vacuum_option("truncate", false));
	for (int i = 0; i < list_length(tables); i++)
		statement->rels = lappend(statement->rels,
								  makeVacuumRelation(NULL, list_nth_oid(tables, i), NIL));
	ExecVacuum(make_parsestate(NULL), statement, true);
}

static void
sweep_timetable(void)
{
	mm_timetable_keep_versions(mm_catalog_version_ids());
}

static const Chore chores[] = {
	{"trim the change logs", &(const int){1}, trim_logs},
	{"vacuum the change logs", &(const int){3}, vacuum_logs},
	{"run the janitor", &mm_janitor_interval, run_janitor},
	{"forget dropped versions", &(const int){600}, sweep_timetable},
};

static void
run_chore(int number)
{
	const Chore *chore = &chores[number];
	TimestampTz started_at = GetCurrentTimestamp();
	int64 interval = SECONDS(*chore->interval);
	int64 rest;

	(void) mm_pool_begin_job(InvalidOid, false);
	pgstat_report_activity(STATE_RUNNING, chore->activity);
	chore->run();
	mm_pool_end_job();
	rest = (GetCurrentTimestamp() - started_at) * REST_FACTOR;
	mm_timetable_delay_chore(number,
							 started_at + Min(rest, interval * MAX_STRETCH) - interval);
}

void
mm_chores_run(void)
{
	for (int i = 0; i < lengthof(chores); i++)
	{
		MemoryContext memory = CurrentMemoryContext;
		int interval = *chores[i].interval;

		mm_session_begin();
		if (interval > 0 && mm_timetable_claim_chore(i, SECONDS(interval)))
			run_chore(i);
		MemoryContextSwitchTo(memory);
		mm_session_commit();
	}
}
