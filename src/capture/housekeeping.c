/*
 * housekeeping.c
 *		Trimming change logs, and removing capture that nothing needs.
 *
 * A version that is joining a log shares the lock of the log's table from before
 * its MVCC snapshot until its frontier is committed.  So once we have had that lock to
 * ourselves, every frontier older than our own MVCC snapshot is in the catalog.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "capture/brief_lock.h"
#include "capture/buffer.h"
#include "capture/frontier.h"
#include "capture/install.h"
#include "capture/triggers.h"
#include "catalog/batches.h"
#include "common/command.h"
#include "common/lists.h"
#include "common/locks.h"

#define LOCK_WAIT_MS 30

/* What a batch takes up besides its payload: its other columns and its index entry. */
#define BATCH_OVERHEAD 100

static int max_log_size = 1024 * 1024; /* kilobytes */

void
mm_capture_init(void)
{
	DefineCustomIntVariable(
		"managed_models.max_log_size",
		"Sets how much of a source's change log is kept for one model.",
		"A model that falls further behind reinitializes.", &max_log_size, max_log_size,
		64, PG_INT32_MAX, PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
	mm_buffer_init();
}

/* One transaction at a time deletes from a log, under a lock of its own. */
static bool
become_cleaner(const Log *log)
{
	return mm_try_lock(LOCK_LOG, (INT64CONST(1) << 32) + log->relid, ExclusiveLock);
}

/*
 * A version that joins the log before we commit will not see this transaction's
 * changes, and still needs them.  So the frontier leaves them out.
 */
static Frontier *
committed_frontier(void)
{
	return mm_frontier_of(GetActiveSnapshot(), FirstCommandId);
}

static BatchScan *
scan_between(const Log *log, const char *from, const Frontier *to)
{
	return mm_batch_scan_begin(log->id, mm_frontier_ranges(mm_frontier_parse(from), to),
							   GetActiveSnapshot());
}

static bool
has_batches_up_to(const Log *log, const Frontier *end)
{
	BatchScan *scan = scan_between(log, log->trimmed_to, end);
	StoredBatch batch;
	bool found = mm_batch_scan_next(scan, &batch);

	mm_batch_scan_end(scan);
	return found;
}

static void
delete_batches_up_to(const Log *log, const Frontier *end)
{
	BatchScan *scan = scan_between(log, log->trimmed_to, end);
	StoredBatch batch;

	while (mm_batch_scan_next(scan, &batch))
		mm_batch_scan_delete(scan);
	mm_batch_scan_end(scan);
}

/* Weighing a backlog takes time, so it is done only if it could be too large. */
static bool
holds_too_much(const Log *log, const Subscriber *subscriber, bool weigh)
{
	BatchScan *scan = scan_between(log, subscriber->frontier, committed_frontier());
	TimestampTz now = GetCurrentTimestamp();
	int64 bytes = 0;
	bool too_much = false;
	StoredBatch batch;

	while (!too_much && (bytes == 0 || weigh) && mm_batch_scan_next(scan, &batch))
	{
		bytes += BATCH_OVERHEAD + (int64) toast_datum_size(batch.payload);
		too_much =
			now - batch.written_at > subscriber->patience || bytes / 1024 > max_log_size;
	}
	mm_batch_scan_end(scan);
	return too_much;
}

static bool
unsubscribe(int version_id)
{
	if (!mm_try_lock(LOCK_VERSION, version_id, ExclusiveLock))
		return false;
	mm_catalog_unsubscribe(version_id);
	return true;
}

static void
trim_log(const Log *log, bool weigh)
{
	Frontier *applied = committed_frontier();
	List *subscribers;

	if (!has_batches_up_to(log, applied) ||
		!mm_session_lock(LOCK_LOG, log->relid, ExclusiveLock, false))
		return;
	mm_session_unlock(LOCK_LOG, log->relid, ExclusiveLock);

	subscribers = mm_catalog_subscribers(log->id);
	foreach_item(Subscriber, subscriber, subscribers)
	{
		if (!holds_too_much(log, subscriber, weigh) ||
			!unsubscribe(subscriber->version_id))
			applied = mm_frontier_meet(applied, mm_frontier_parse(subscriber->frontier));
	}
	if (has_batches_up_to(log, applied) && become_cleaner(log))
	{
		delete_batches_up_to(log, applied);
		mm_catalog_set_trim_mark(log->id, mm_frontier_text(applied));
	}
}

static void
trim_logs(List *logs)
{
	bool weigh = logs != NIL && mm_catalog_batches_size() / 1024 > max_log_size;

	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	foreach_item(Log, log, logs)
		trim_log(log, weigh);
	PopActiveSnapshot();
}

static void
unsubscribe_retired(void)
{
	List *versions = mm_catalog_retired_subscribers();

	for (int i = 0; i < list_length(versions); i++)
		(void) unsubscribe(list_nth_int(versions, i));
}

void
mm_capture_trim(void)
{
	unsubscribe_retired();
	trim_logs(mm_catalog_logs(0));
}

void
mm_capture_trim_version(int version_id)
{
	trim_logs(mm_catalog_logs(version_id));
}

static bool
table_exists(Oid relid)
{
	return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid));
}

/* With its writers locked out, all of a log's batches are visible. */
static void
remove_capture(const Log *log)
{
	if (table_exists(log->relid))
		mm_triggers_drop(log->relid);
	mm_capture_flush();
	PushActiveSnapshot(GetLatestSnapshot());
	delete_batches_up_to(log, mm_frontier_parse(mm_frontier_now()));
	PopActiveSnapshot();
	mm_catalog_delete_log(log->id);
}

/* Narrows or removes the capture of a table, and returns whether it was removed. */
static bool
collect_table(Oid relid)
{
	Log absent = {.relid = relid};
	Log *log;

	if (!mm_try_lock(LOCK_LOG, relid, ExclusiveLock))
		return false;
	log = mm_catalog_table_log(relid);
	if (log == NULL)
		log = &absent;

	if (mm_catalog_subscribed_columns(log->id, &log->columns))
	{
		if (mm_lock_briefly(relid, CAPTURE_LOCK, LOCK_WAIT_MS) && table_exists(relid))
			mm_capture_publish(log);
		return false;
	}
	if (!become_cleaner(log) ||
		!mm_lock_briefly(relid, AccessExclusiveLock, LOCK_WAIT_MS))
		return false;
	remove_capture(log);
	return true;
}

List *
mm_capture_collect(bool dry_run)
{
	List *logs = mm_catalog_captured_tables(mm_trigger_function());
	List *names = NIL;

	if (!dry_run)
		unsubscribe_retired();
	foreach_item(Log, log, logs)
	{
		Bitmapset *needed;
		bool subscribed = mm_catalog_subscribed_columns(log->id, &needed);

		if (subscribed && bms_equal(needed, log->columns))
			continue;
		if ((dry_run ? !subscribed : collect_table(log->relid)) &&
			table_exists(log->relid))
			names = lappend(names, mm_relation_name(log->relid));
	}
	return names;
}
