/*
 * subscription.c
 *		Joining change logs, and reading what is pending in them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "commands/trigger.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "capture/buffer.h"
#include "capture/discarded.h"
#include "capture/frontier.h"
#include "capture/install.h"
#include "capture/triggers.h"
#include "catalog/batches.h"
#include "common/command.h"
#include "common/compat.h"
#include "common/lists.h"
#include "common/locks.h"

/*
 * A trigger cannot log a system column, a virtual one or the whole row.  Logging
 * all the others at least shows when such a column may have changed.
 */
static Bitmapset *
columns_to_log(const Subscription *subscription)
{
	Relation table = table_open(subscription->relid, AccessShareLock);
	TupleDesc desc = RelationGetDescr(table);
	Bitmapset *columns = NULL;

	for (int i = 0; i < list_length(subscription->columns); i++)
	{
		int number = list_nth_int(subscription->columns, i);

		if (number > 0 && number <= desc->natts &&
			!mm_column_is_virtual(TupleDescAttr(desc, number - 1)))
			columns = bms_add_member(columns, number);
		else
			columns = bms_add_range(columns, 1, desc->natts);
	}
	table_close(table, AccessShareLock);
	return columns;
}

static bool
is_unlogged(Oid relid)
{
	return get_rel_persistence(relid) == RELPERSISTENCE_UNLOGGED;
}

bool
mm_capture_inspect(Subscription *subscription)
{
	Log *log = mm_catalog_table_log(subscription->relid);
	uint64 triggers = mm_triggers_state(subscription->relid, NULL);
	int64 epoch = 0;

	if (log == NULL || triggers == 0 ||
		!bms_is_subset(columns_to_log(subscription), log->columns))
		return false;

	/* A crash empties an unlogged table without firing anything. */
	if (is_unlogged(subscription->relid))
	{
		epoch = RecoveryInProgress() ? 0 : mm_catalog_crash_epoch();
		if (epoch == 0)
			return false;
	}
	subscription->log = log->id;
	subscription->triggers = triggers;
	subscription->state = psprintf(UINT64_FORMAT " " INT64_FORMAT " " INT64_FORMAT,
								   triggers, log->id, epoch);
	return true;
}

/* The Logs that would have to be installed for all of them to pass inspection. */
static List *
missing_capture(List *subscriptions)
{
	List *missing = NIL;

	foreach_item(Subscription, subscription, subscriptions)
	{
		Log *log;

		if (mm_capture_inspect(subscription))
			continue;
		log = palloc0(sizeof(Log));
		log->relid = subscription->relid;
		log->columns = columns_to_log(subscription);
		missing = lappend(missing, log);
	}
	return missing;
}

void
mm_capture_subscribe(int version_id, List *subscriptions)
{
	List *missing;

	mm_database_mark_whole();
	foreach_item(Subscription, subscription, subscriptions)
	{
		mm_lock(LOCK_LOG, subscription->relid, ShareLock);
		if (is_unlogged(subscription->relid))
			mm_catalog_start_crash_epoch(mm_random_id());
	}

	/* A loader may disable a trigger again as soon as it is installed. */
	while ((missing = missing_capture(subscriptions)) != NIL)
		mm_capture_install(missing);

	mm_catalog_delete_subscriptions(version_id);
	foreach_item(Subscription, subscription, subscriptions)
		mm_catalog_add_subscription(version_id, subscription->log,
									columns_to_log(subscription));
}

/*
 * Pending trigger events do not prove that a statement is still writing: those of
 * deferred constraints outlast theirs.  A statement that is still running also has
 * the table open, or is firing its triggers.
 */
static bool
is_being_written(Oid relid)
{
	Relation table;
	bool in_use;

	if (!AfterTriggerPendingOnRel(relid))
		return false;
	table = table_open(relid, AccessShareLock);
	in_use = table->rd_refcnt > 1;
	table_close(table, NoLock);
	return in_use || DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)) > 0;
}

void
mm_capture_require_settled(Oid relid, const char *model)
{
	if (is_being_written(relid))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg("cannot refresh model %s from within a statement that writes to %s",
					model, mm_relation_name(relid)),
			 errhint("Refresh it in a statement of its own.")));
}

/*
 * Our lock does not keep a loader from disabling a trigger after we inspected it, and
 * then writing unrecorded rows.  An MVCC snapshot that sees those rows also sees the
 * disabling, so the triggers are inspected again under it.
 */
static bool
was_recording(const Subscription *subscription)
{
	return mm_triggers_state(subscription->relid, GetActiveSnapshot()) ==
		   subscription->triggers;
}

static Pending
visit_pending(const Subscription *subscription, const char *frontier, int64 limit,
			  ChangeCallback callback, void *arg)
{
	Snapshot snapshot = GetActiveSnapshot();
	List *ranges = mm_frontier_ranges(mm_frontier_parse(frontier),
									  mm_frontier_of(snapshot, snapshot->curcid));
	Pending pending = {0, !was_recording(subscription)};
	Discarded discarded = {subscription, ranges, .memory = CurrentMemoryContext};
	PayloadReader *reader = NULL;
	BatchScan *scan;
	StoredBatch batch;

	if (ranges == NIL)
		return pending;
	scan = mm_batch_scan_begin(subscription->log, ranges, snapshot);
	while (!pending.reset && pending.rows < limit && mm_batch_scan_next(scan, &batch))
	{
		if (reader == NULL)
			reader = mm_payload_reader(subscription->relid, subscription->columns,
									   mm_discarded_value, &discarded);
		pending.rows += batch.row_count;
		pending.reset =
			batch.row_count == RESET_BATCH || !mm_payload_open(reader, batch.payload);
		if (!pending.reset && callback != NULL)
			mm_payload_read(reader, batch.row_count, callback, arg);
	}
	if (reader != NULL)
		mm_payload_reader_free(reader);
	mm_discarded_free(&discarded);
	mm_batch_scan_end(scan);
	return pending;
}

Pending
mm_log_pending(const Subscription *subscription, const char *frontier, int64 limit)
{
	return visit_pending(subscription, frontier, limit, NULL, NULL);
}

bool
mm_log_read(const Subscription *subscription, const char *frontier,
			ChangeCallback callback, void *arg)
{
	return !visit_pending(subscription, frontier, PG_INT64_MAX, callback, arg).reset;
}
