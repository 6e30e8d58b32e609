/*
 * batches.c
 *		The table that holds the entries of all change logs.
 *
 * Every writer to a source comes through here, so it is read and written
 * without SQL: no plan, no privileges, and no predicate locks.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/batches.h"
#include "catalog/logs.h"
#include "common/compat.h"

/* The index is on the first three. */
enum
{
	BATCH_LOG,
	BATCH_XID,
	BATCH_COMMAND,
	BATCH_WRITTEN_AT,
	BATCH_ROW_COUNT,
	BATCH_PAYLOAD,
	BATCH_COLUMNS
};

#define RANGE_KEYS 5

struct BatchScan
{
	int64 log;
	List *ranges;
	int next_range;
	Relation table;
	Relation index;
	IndexScanDesc scan;
	TupleTableSlot *slot;
};

/* REINDEX CONCURRENTLY keeps a second copy of the index for a while. */
static void
index_batch(Relation table, HeapTuple tuple, Datum *values, bool *nulls)
{
	List *indexes = RelationGetIndexList(table);

	for (int i = 0; i < list_length(indexes); i++)
	{
		Relation index = index_open(list_nth_oid(indexes, i), RowExclusiveLock);

		if (index->rd_index->indisready)
			index_insert(index, values, nulls, &tuple->t_self, table, UNIQUE_CHECK_NO,
						 false, NULL);
		index_close(index, NoLock);
	}
	list_free(indexes);
}

void
mm_catalog_add_batch(int64 log, int row_count, const bytea *payload)
{
	Oid relid = mm_catalog_relation("batches");
	Relation table = OidIsValid(relid) ? try_table_open(relid, RowExclusiveLock) : NULL;
	Datum values[BATCH_COLUMNS];
	bool nulls[BATCH_COLUMNS] = {false};
	CommandId command;
	HeapTuple tuple;

	if (table == NULL)
		return;
	command = GetCurrentCommandId(true);
	values[BATCH_LOG] = Int64GetDatum(log);
	values[BATCH_XID] =
		UInt64GetDatum(U64FromFullTransactionId(GetTopFullTransactionId()));
	values[BATCH_COMMAND] = Int64GetDatum(command);
	values[BATCH_WRITTEN_AT] = Int64GetDatum(GetCurrentStatementStartTimestamp());
	values[BATCH_ROW_COUNT] = Int32GetDatum(row_count);
	values[BATCH_PAYLOAD] = PointerGetDatum(payload);

	tuple = heap_form_tuple(RelationGetDescr(table), values, nulls);
	heap_insert(table, tuple, command, HEAP_INSERT_NO_LOGICAL, NULL);
	index_batch(table, tuple, values, nulls);
	heap_freetuple(tuple);
	table_close(table, NoLock);
}

BatchScan *
mm_batch_scan_begin(int64 log, List *ranges, Snapshot snapshot)
{
	BatchScan *scan = palloc0(sizeof(BatchScan));

	scan->log = log;
	scan->ranges = ranges;
	scan->table = table_open(mm_catalog_relation("batches"), AccessShareLock);
	scan->index = index_open(mm_catalog_relation("batches_in_order"), AccessShareLock);
	scan->scan = mm_index_beginscan(scan->table, scan->index, snapshot, RANGE_KEYS);
	scan->slot = table_slot_create(scan->table, NULL);
	return scan;
}

static bool
start_next_range(BatchScan *scan)
{
	ScanKeyData keys[RANGE_KEYS];
	const LogRange *range;

	if (scan->next_range == list_length(scan->ranges))
		return false;
	range = list_nth(scan->ranges, scan->next_range++);
	ScanKeyInit(&keys[0], BATCH_LOG + 1, BTEqualStrategyNumber, F_INT8EQ,
				Int64GetDatum(scan->log));
	ScanKeyInit(&keys[1], BATCH_XID + 1, BTGreaterEqualStrategyNumber, F_XID8GE,
				UInt64GetDatum(range->first_xid));
	ScanKeyInit(&keys[2], BATCH_XID + 1, BTLessStrategyNumber, F_XID8LT,
				UInt64GetDatum(range->end_xid));
	ScanKeyInit(&keys[3], BATCH_COMMAND + 1, BTGreaterEqualStrategyNumber, F_INT8GE,
				Int64GetDatum(range->first_command));
	ScanKeyInit(&keys[4], BATCH_COMMAND + 1, BTLessStrategyNumber, F_INT8LT,
				Int64GetDatum(range->end_command));
	index_rescan(scan->scan, keys, RANGE_KEYS, NULL, 0);
	return true;
}

bool
mm_batch_scan_next(BatchScan *scan, StoredBatch *batch)
{
	CHECK_FOR_INTERRUPTS();
	while (scan->next_range == 0 ||
		   !index_getnext_slot(scan->scan, ForwardScanDirection, scan->slot))
	{
		if (!start_next_range(scan))
			return false;
	}
	slot_getallattrs(scan->slot);
	batch->written_at = DatumGetInt64(scan->slot->tts_values[BATCH_WRITTEN_AT]);
	batch->row_count = DatumGetInt32(scan->slot->tts_values[BATCH_ROW_COUNT]);
	batch->payload = scan->slot->tts_values[BATCH_PAYLOAD];
	return true;
}

bool
mm_batch_scan_seek(BatchScan *scan, int64 *log)
{
	ScanKeyData keys[RANGE_KEYS];
	bool isnull;

	/* A scan has a fixed number of keys, and the index drops those that repeat. */
	for (int i = 0; i < RANGE_KEYS; i++)
		ScanKeyInit(&keys[i], BATCH_LOG + 1, BTGreaterEqualStrategyNumber, F_INT8GE,
					Int64GetDatum(*log));
	scan->scan->xs_want_itup = true;
	index_rescan(scan->scan, keys, RANGE_KEYS, NULL, 0);
	if (index_getnext_tid(scan->scan, ForwardScanDirection) == NULL)
		return false;
	*log = DatumGetInt64(index_getattr(scan->scan->xs_itup, BATCH_LOG + 1,
									   scan->scan->xs_itupdesc, &isnull));
	return true;
}

/* Rows are never updated, so this fails only if another has deleted the batch. */
void
mm_batch_scan_delete(BatchScan *scan)
{
	TM_FailureData failure;

	(void) table_tuple_delete(scan->table, &scan->slot->tts_tid,
							  GetCurrentCommandId(true), scan->scan->xs_snapshot,
							  InvalidSnapshot, false, &failure, false);
}

void
mm_batch_scan_end(BatchScan *scan)
{
	ExecDropSingleTupleTableSlot(scan->slot);
	index_endscan(scan->scan);
	index_close(scan->index, NoLock);
	table_close(scan->table, NoLock);
	pfree(scan);
}

int64
mm_catalog_batches_size(void)
{
	Relation table = table_open(mm_catalog_relation("batches"), AccessShareLock);
	Relation toast = table_open(table->rd_rel->reltoastrelid, AccessShareLock);
	int64 blocks =
		(int64) RelationGetNumberOfBlocks(table) + RelationGetNumberOfBlocks(toast);

	table_close(toast, NoLock);
	table_close(table, NoLock);
	return blocks * BLCKSZ;
}
