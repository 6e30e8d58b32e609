/*
 * logs.c
 *		Change logs, and the versions that subscribe to them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/logs.h"
#include "catalog/statement.h"
#include "common/compat.h"
#include "common/identity.h"
#include "common/lists.h"

enum
{
	LOG_ID = 1,
	LOG_RELID,
	LOG_COLUMNS
};

Oid
mm_catalog_relation(const char *name)
{
	return get_relname_relid(name, get_namespace_oid(INTERNAL_SCHEMA, true));
}

static Bitmapset *
columns_from_array(Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	const int16 *numbers = (const int16 *) ARR_DATA_PTR(array);
	Bitmapset *columns = NULL;

	for (int i = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)); i > 0; i--)
		columns = bms_add_member(columns, numbers[i - 1]);
	return columns;
}

static Bitmapset *
row_columns(const Row *row)
{
	bool isnull;
	Datum value = mm_row_datum(row, "columns", &isnull);

	return columns_from_array(value);
}

static Argument
arg_columns(const Bitmapset *columns)
{
	List *numbers = NIL;

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		numbers = lappend_int(numbers, i);
	return mm_arg_ids(numbers);
}

/*
 * Writers call this, so it uses neither SQL nor an MVCC snapshot that could be old or
 * take part in a serialization failure.
 */
Log *
mm_catalog_table_log(Oid relid)
{
	Oid logs = mm_catalog_relation("logs");
	Relation table = OidIsValid(logs) ? try_table_open(logs, AccessShareLock) : NULL;
	Log *log = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (table == NULL)
		return NULL;
	ScanKeyInit(&key, LOG_RELID, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(table, mm_catalog_relation("logs_by_table"), true,
							  SnapshotSelf, 1, &key);
	tuple = systable_getnext(scan);
	if (tuple != NULL)
	{
		TupleDesc desc = RelationGetDescr(table);
		bool isnull;

		log = palloc0(sizeof(Log));
		log->id = DatumGetInt64(heap_getattr(tuple, LOG_ID, desc, &isnull));
		log->relid = relid;
		log->columns =
			columns_from_array(heap_getattr(tuple, LOG_COLUMNS, desc, &isnull));
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return log;
}

static List *
logs_from_rows(List *rows)
{
	List *logs = NIL;

	foreach_item(Row, row, rows)
	{
		Log *log = palloc(sizeof(Log));

		log->id = mm_row_int64(row, "id");
		log->relid = (Oid) mm_row_int64(row, "relid");
		log->columns = row_columns(row);
		log->trimmed_to = mm_row_text(row, "frontier");
		logs = lappend(logs, log);
	}
	return logs;
}

#define SELECT_LOGS                                                                      \
	"SELECT l.id, l.relid, l.columns, m.frontier FROM managed_internal.logs l "          \
	"LEFT JOIN managed_internal.trim_marks m ON m.log = l.id "

List *
mm_catalog_logs(int version_id)
{
	if (version_id == 0)
		return logs_from_rows(mm_catalog_run(SELECT_LOGS "ORDER BY l.relid"));
	return logs_from_rows(mm_catalog_run(
		SELECT_LOGS "JOIN managed_internal.subscriptions s ON s.log = l.id "
					"WHERE s.version_id = $1",
		mm_arg_int64(version_id)));
}

List *
mm_catalog_logs_of(List *tables)
{
	return logs_from_rows(
		mm_catalog_run(SELECT_LOGS "WHERE l.relid = ANY ($1)", mm_arg_oids(tables)));
}

/* A restore brings back triggers, but no logs. */
List *
mm_catalog_captured_tables(Oid function)
{
	List *leftovers = logs_from_rows(mm_catalog_run(
		"SELECT DISTINCT 0 AS id, tgrelid AS relid, '{}'::smallint[] AS columns, "
		"       NULL AS frontier "
		"FROM pg_trigger "
		"WHERE tgfoid = $1 AND tgrelid NOT IN (SELECT relid FROM managed_internal.logs)",
		mm_arg_oid(function)));

	return list_concat(mm_catalog_logs(0), leftovers);
}

void
mm_catalog_store_log(const Log *log)
{
	mm_catalog_run("INSERT INTO managed_internal.logs VALUES ($1, $2, $3) "
				   "ON CONFLICT (id) DO UPDATE SET columns = excluded.columns",
				   mm_arg_int64(log->id), mm_arg_oid(log->relid),
				   arg_columns(log->columns));
}

void
mm_catalog_delete_log(int64 log)
{
	mm_catalog_run("DELETE FROM managed_internal.logs WHERE id = $1", mm_arg_int64(log));
}

void
mm_catalog_set_trim_mark(int64 log, const char *frontier)
{
	mm_catalog_run("INSERT INTO managed_internal.trim_marks "
				   "SELECT id, $2 FROM managed_internal.logs WHERE id = $1 "
				   "ON CONFLICT (log) DO UPDATE SET frontier = excluded.frontier",
				   mm_arg_int64(log), mm_arg_text(frontier));
}

void
mm_catalog_add_subscription(int version_id, int64 log, const Bitmapset *columns)
{
	mm_catalog_run("INSERT INTO managed_internal.subscriptions AS s VALUES ($1, $2, $3) "
				   "ON CONFLICT (version_id, log) "
				   "DO UPDATE SET columns = s.columns || excluded.columns",
				   mm_arg_int64(version_id), mm_arg_int64(log), arg_columns(columns));
}

void
mm_catalog_delete_subscriptions(int version_id)
{
	mm_catalog_run("DELETE FROM managed_internal.subscriptions WHERE version_id = $1",
				   mm_arg_int64(version_id));
}

void
mm_catalog_unsubscribe(int version_id)
{
	mm_catalog_delete_subscriptions(version_id);
	mm_catalog_run("UPDATE managed_internal.progress SET frontier = NULL "
				   "WHERE version_id = $1",
				   mm_arg_int64(version_id));
}

/*
 * The extension time is for a version that has stopped refreshing.  One that is
 * running is given time to meet its lag, however short its extension.  Unpacking every
 * definition would cost more than a small refresh, so where that time covers the age of
 * the log, the extension is not looked at.
 */
List *
mm_catalog_subscribers(int64 log, int64 age)
{
	List *subscribers = NIL;
	List *rows = mm_catalog_run(
		"SELECT s.version_id, p.frontier, CASE WHEN grace >= $2 THEN grace ELSE greatest("
		"  grace, least(coalesce((v.definition #>> "
		"    '{physical_properties,max_data_extension_time_in_days}')::numeric, 14), "
		"    100000) * interval '1 day') END AS patience "
		"FROM managed_internal.subscriptions s "
		"JOIN managed_internal.progress p USING (version_id) "
		"JOIN managed_internal.versions v ON v.id = s.version_id, "
		"LATERAL (SELECT CASE "
		"  WHEN NOT v.suspended AND v.retired_at IS NULL AND p.last_error IS NULL "
		"  THEN coalesce(v.target_lag, '0') + '1 day' END) running (grace) "
		"WHERE s.log = $1 AND p.frontier IS NOT NULL",
		mm_arg_int64(log), mm_arg_interval(age));

	foreach_item(Row, row, rows)
	{
		Subscriber *subscriber = palloc(sizeof(Subscriber));

		subscriber->version_id = (int) mm_row_int64(row, "version_id");
		subscriber->frontier = mm_row_text(row, "frontier");
		subscriber->patience = mm_row_interval(row, "patience");
		subscribers = lappend(subscribers, subscriber);
	}
	return subscribers;
}

bool
mm_catalog_subscribed_columns(int64 log, Bitmapset **columns)
{
	List *rows = mm_catalog_run(
		"SELECT columns FROM managed_internal.subscriptions WHERE log = $1",
		mm_arg_int64(log));

	*columns = NULL;
	foreach_item(Row, row, rows)
		*columns = bms_join(*columns, row_columns(row));
	return rows != NIL;
}

/*
 * A version keeps its subscriptions for an hour after it is retired, so that a
 * rollback in that time can catch it up incrementally.
 */
/* A version needs the same of all members, so any one of them tells. */
bool
mm_catalog_partition_is_awaited(Oid relid, List **columns)
{
	List *ancestors =
		get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL;
	Row *row;

	if (ancestors == NIL)
		return false;
	row = linitial(mm_catalog_run(
		"SELECT count(*) > 0 AS is_awaited,"
		"       array_remove(array_agg(DISTINCT a.attname::text), NULL) AS names"
		" FROM managed_internal.progress p CROSS JOIN LATERAL ("
		"   SELECT l.relid, s.columns FROM managed_internal.subscriptions s"
		"   JOIN managed_internal.logs l ON l.id = s.log"
		"   WHERE s.version_id = p.version_id AND pg_partition_root(l.relid) = $2"
		"   LIMIT 1) m"
		" LEFT JOIN pg_attribute a"
		"   ON a.attrelid = m.relid AND a.attnum = ANY (m.columns) AND NOT a.attisdropped"
		" WHERE p.sources && $1",
		mm_arg_oids(ancestors), mm_arg_oid(llast_oid(ancestors))));
	*columns = mm_row_texts(row, "names");
	return mm_row_bool(row, "is_awaited");
}

List *
mm_catalog_retired_subscribers(void)
{
	List *rows = mm_catalog_run(
		"SELECT ARRAY(SELECT v.id FROM managed_internal.versions v "
		"             WHERE v.retired_at < now() - interval '1 hour' AND v.id IN "
		"               (SELECT version_id FROM managed_internal.subscriptions)) AS ids");

	return mm_row_ids(linitial(rows), "ids");
}

int64
mm_catalog_crash_epoch(void)
{
	List *rows = mm_catalog_run(
		"SELECT last_value FROM managed_internal.crash_epoch WHERE is_called");

	return rows == NIL ? 0 : mm_row_int64(linitial(rows), "last_value");
}

void
mm_catalog_start_crash_epoch(int64 epoch)
{
	mm_catalog_run("SELECT setval('managed_internal.crash_epoch', $1) "
				   "FROM managed_internal.crash_epoch WHERE NOT is_called",
				   mm_arg_int64(epoch));
}

bool
mm_catalog_has_deployed(void)
{
	return mm_catalog_run("SELECT id FROM managed_internal.versions UNION ALL "
						  "SELECT id FROM managed_internal.snapshots WHERE target = '' "
						  "LIMIT 1") != NIL;
}
