/*
 * housekeeping.c
 *		Trimming change logs, and removing capture that nothing needs.
 *
 * A version that is joining a log shares the lock of the log's table from before
 * its MVCC snapshot until its frontier is committed.  So once we have had that lock to
 * ourselves, every frontier older than our own MVCC snapshot is in the catalog.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "capture/backlog.h"
#include "capture/brief_lock.h"
#include "capture/buffer.h"
#include "capture/frontier.h"
#include "capture/install.h"
#include "capture/triggers.h"
#include "catalog/batches.h"
#include "common/command.h"
#include "common/lists.h"
#include "common/locks.h"
#include "store/grants.h"

#define LOCK_WAIT_MS 30

/* What one version has yet to apply from one source, over all its members. */
typedef struct Holding
{
	struct
	{
		int version_id;
		Oid source;
	} key;
	int64 bytes;
} Holding;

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

/* When the first was written; zero if there is none. */
static TimestampTz
first_batch_up_to(const Log *log, const Frontier *end)
{
	BatchScan *scan = scan_between(log, log->trimmed_to, end);
	StoredBatch batch;
	bool found = mm_batch_scan_next(scan, &batch);

	mm_batch_scan_end(scan);
	return found ? batch.written_at : 0;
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

static Holding *
find_holding(HTAB *holdings, int version_id, Oid member)
{
	List *ancestors = get_partition_ancestors(member);
	Holding wanted = {{version_id, ancestors == NIL ? member : llast_oid(ancestors)}};
	bool found;
	Holding *holding = hash_search(holdings, &wanted.key, HASH_ENTER, &found);

	if (!found)
		*holding = wanted;
	return holding;
}

/* Adds this log to the subscriber's Holding.  With no holdings, only age counts. */
static bool
holds_too_much(const Log *log, int64 age, const Subscriber *subscriber, HTAB *holdings)
{
	int64 limit = holdings ? max_log_size * INT64CONST(1024) : 0;
	bool may_be_overdue = age > subscriber->patience;
	LogBacklog backlog;
	Holding *holding;

	if (!may_be_overdue && holdings == NULL)
		return false;
	backlog = mm_log_backlog(log->id, subscriber->frontier, limit);
	if (backlog.bytes == 0)
		return false;
	if (may_be_overdue && GetCurrentTimestamp() - backlog.oldest > subscriber->patience)
		return true;
	if (holdings == NULL)
		return false;
	holding = find_holding(holdings, subscriber->version_id, log->relid);
	holding->bytes += backlog.bytes;
	return holding->bytes > limit;
}

static bool
unsubscribe(int version_id)
{
	if (!mm_try_lock(LOCK_VERSION, version_id, ExclusiveLock))
		return false;
	mm_catalog_unsubscribe(version_id);
	return true;
}

/* Returns whether it unsubscribed a version. */
static bool
trim_log(const Log *log, HTAB *holdings)
{
	Frontier *applied = committed_frontier();
	TimestampTz first = first_batch_up_to(log, applied);
	int64 age = GetCurrentTimestamp() - first;
	bool unsubscribed = false;

	if (first == 0 || !mm_session_lock(LOCK_LOG, log->relid, ExclusiveLock, false))
		return false;
	mm_session_unlock(LOCK_LOG, log->relid, ExclusiveLock);

	foreach_item(Subscriber, subscriber, mm_catalog_subscribers(log->id, age))
	{
		if (holds_too_much(log, age, subscriber, holdings) &&
			unsubscribe(subscriber->version_id))
			unsubscribed = true;
		else
			applied = mm_frontier_meet(applied, mm_frontier_parse(subscriber->frontier));
	}
	if (first_batch_up_to(log, applied) != 0 && become_cleaner(log))
	{
		delete_batches_up_to(log, applied);
		mm_catalog_set_trim_mark(log->id, mm_frontier_text(applied));
	}
	return unsubscribed;
}

static bool
may_exceed_limit(void)
{
	return mm_catalog_batches_size() / 1024 > max_log_size;
}

/*
 * Weighing backlogs takes time, so it is done only if one could be too large.  A version
 * found to hold too much at one member frees the logs before that too, so they get a
 * second turn.
 */
static void
trim_logs(List *logs)
{
	HASHCTL control = {.keysize = offsetof(Holding, bytes),
					   .entrysize = sizeof(Holding),
					   .hcxt = CurrentMemoryContext};
	HTAB *holdings = NULL;
	int again = 0;

	if (logs != NIL && may_exceed_limit())
		holdings =
			hash_create("holdings", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());
	foreach_item(Log, log, logs)
		if (trim_log(log, holdings))
			again = item_index(log);
	for (int i = 0; i < again; i++)
		(void) trim_log(list_nth(logs, i), NULL);
	PopActiveSnapshot();
	hash_destroy(holdings);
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

/* The limit is on the sum over a source's members, so near it all must be weighed. */
void
mm_capture_trim_version(int version_id, List *tables)
{
	trim_logs(tables == NIL || may_exceed_limit() ? mm_catalog_logs(version_id)
												  : mm_catalog_logs_of(tables));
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

/* The table stays locked until the caller commits, which may be never. */
static bool
may_lock_out(Oid relid)
{
	return superuser() || (table_exists(relid) &&
						   has_privs_of_role(GetUserId(), mm_relation_owner(relid)));
}

List *
mm_capture_collect(bool dry_run)
{
	List *logs = mm_catalog_captured_tables(mm_trigger_function());
	List *names = NIL;

	if (!dry_run && superuser())
		unsubscribe_retired();
	foreach_item(Log, log, logs)
	{
		Bitmapset *needed;
		List *awaited;
		bool subscribed = mm_catalog_subscribed_columns(log->id, &needed);

		if ((subscribed && bms_equal(needed, log->columns)) || !may_lock_out(log->relid))
			continue;
		if (!subscribed && mm_catalog_partition_is_awaited(log->relid, &awaited))
			continue;
		if ((dry_run ? !subscribed : collect_table(log->relid)) &&
			table_exists(log->relid))
			names = lappend(names, mm_relation_name(log->relid));
	}
	return names;
}
