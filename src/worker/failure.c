/*
 * failure.c
 *		What becomes of a scheduled refresh that raised an error.
 *
 * There are three cases.  Contention for a lock is nobody's fault and leaves no
 * record.  A missing or unfit source, a shortage or a failed audit is a wait: the model
 * is failing until that is over, however long it takes.  Anything else is a strike, and
 * too many of them in a row suspend the model.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "audit/gate.h"
#include "catalog/versions.h"
#include "common/lists.h"
#include "worker/crashes.h"
#include "worker/failure.h"
#include "worker/pool.h"
#include "worker/session.h"

#define CONTENTION_DELAY MILLISECONDS(50)
#define CONTENTION_DOUBLINGS 4

#define MIN_DELAY MILLISECONDS(500)
#define MAX_DELAY SECONDS(30)

#define SUSPICIOUS_CRASHES 3
#define CRASH_DELAY SECONDS(1)
#define CRASH_DOUBLINGS 10

#define MAX_ERROR_BYTES 2000

/* What record needs, since it runs in a subtransaction. */
typedef struct FailureEntry
{
	const Schedule *schedule;
	const Task *task;
	const char *text;
	int failures;
	TimestampTz started_at;
} FailureEntry;

/*
 * The disk is full or faulty, memory or connections have run out, or a foreign server is
 * down.  postgres_fdw passes on the other server's SQLSTATE when that one shuts down.
 */
static bool
is_shortage(const ErrorData *error)
{
	int code = error->sqlerrcode;
	int category = ERRCODE_TO_CATEGORY(code);

	return category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_CONNECTION_EXCEPTION || code == ERRCODE_IO_ERROR ||
		   (category == ERRCODE_OPERATOR_INTERVENTION &&
			code != ERRCODE_QUERY_CANCELED) ||
		   code == ERRCODE_FDW_UNABLE_TO_ESTABLISH_CONNECTION ||
		   code == ERRCODE_FDW_OUT_OF_MEMORY;
}

/* A model that can afford to wait gives a passing fault longer to pass. */
static int64
first_delay(const Task *target)
{
	if (target->version->kind == KIND_FULL)
		return MAX_DELAY;
	return Min(Max(target->version->target_lag / 2, MIN_DELAY), MAX_DELAY);
}

static void
postpone(const Task *task, int64 delay, int failures)
{
	mm_timetable_postpone(task->version->id, task->version->refreshed_at,
						  GetCurrentTimestamp() + delay, failures);
}

static char *
error_text(const ErrorData *error)
{
	const char *message = error->message != NULL ? error->message : "unknown error";

	return pnstrdup(message,
					pg_mbcliplen(message, (int) strlen(message), MAX_ERROR_BYTES));
}

/* The entries of descendants quote nothing, since their roles may differ. */
static void
add_history(const Schedule *schedule, const Task *culprit, const char *text,
			TimestampTz started_at)
{
	HistoryEntry entry = {
		.version_id = culprit->version->id,
		.trigger = REFRESH_ON_SCHEDULE,
		.state = "FAILED",
		.started_at = started_at,
		.duration = GetCurrentTimestamp() - started_at,
		.error = text,
	};

	mm_catalog_add_history(&entry);

	entry.state = "UPSTREAM_FAILED";
	entry.duration = 0;
	entry.error = psprintf("upstream model %s failed", culprit->version->model);
	foreach_item(Task, task, schedule)
	{
		if (bms_is_member(culprit->position, task->upstream) && !task->suspended)
		{
			entry.version_id = task->version->id;
			mm_catalog_add_history(&entry);
		}
	}
}

static void
write_entry(void *arg)
{
	const FailureEntry *entry = arg;
	const LiveVersion *version = entry->task->version;
	bool suspended = mm_catalog_set_failure(version->id, entry->text, entry->failures);

	add_history(entry->schedule, entry->task, entry->text, entry->started_at);
	if (suspended)
		ereport(LOG, (errmsg("model %s is suspended after %d failures", version->model,
							 entry->failures),
					  errhint("Remove the cause, then call managed.resume().")));
}

/* On a full disk there may be no room for the record either; the lag then tells. */
static void
record(const Schedule *schedule, const Task *task, const char *text, int failures,
	   TimestampTz started_at)
{
	ErrorData *error;

	ereport(LOG, (errmsg("could not refresh model %s in database \"%s\": %s",
						 task->version->model, get_database_name(MyDatabaseId), text)));
	error = mm_session_attempt(
		write_entry, &(FailureEntry){schedule, task, text, failures, started_at});
	if (error != NULL && !is_shortage(error))
		ReThrowError(error);
}

void
mm_failure_record(const Schedule *schedule, const Failure *failure)
{
	const Task *task = failure->task;
	const LiveVersion *version = task->version;
	char *text = error_text(failure->error);
	int attempts = task->standing.attempts;
	int failures = version->failures;
	int64 delay;

	if (mm_error_is_contention(failure->error))
		delay = CONTENTION_DELAY << Min(attempts, CONTENTION_DOUBLINGS);
	else if (failure->binding || failure->audits != NIL || is_shortage(failure->error))
	{
		delay = first_delay(failure->target) << Min(attempts, 1);
		if (version->last_error == NULL || strcmp(version->last_error, text) != 0)
		{
			record(schedule, task, text, failures, failure->started_at);
			mm_gate_record(version->id, failure->audits);
		}
	}
	else
	{
		delay = first_delay(failure->target) << failures;
		record(schedule, task, text, ++failures, failure->started_at);
	}
	postpone(task, delay, failures);
}

/*
 * The server may have crashed for another reason than this model, so the model is put
 * off, not suspended.  A crash empties the timetable, so if that shows an attempt,
 * the model has been put off since the last crash and may run now.
 */
bool
mm_failure_wait_after_crashes(const Schedule *schedule, const Task *task)
{
	int crashes = task->standing.attempts > 0 ? 0 : mm_crashes_count(task->version->id);

	if (crashes < SUSPICIOUS_CRASHES)
		return false;
	mm_session_begin();
	record(schedule, task,
		   psprintf("the server crashed during each of the last %d refreshes", crashes),
		   task->version->failures, GetCurrentTimestamp());
	postpone(task, CRASH_DELAY << Min(crashes - SUSPICIOUS_CRASHES, CRASH_DOUBLINGS),
			 task->version->failures);
	mm_session_commit();
	return true;
}
