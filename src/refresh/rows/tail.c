/*
 * tail.c
 *		Reading the end of a table that grows in the order of one column.
 *
 * No query is planned, since that would run the functions in any index that the
 * table's owner has added.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "refresh/rows/tail.h"

typedef struct TailScan
{
	AttrNumber column;
	int64 after;
	StoredCallback callback;
	void *arg;
} TailScan;

Oid
mm_tail_index(Oid relid, AttrNumber column)
{
	Relation table = table_open(relid, AccessShareLock);
	Oid found = InvalidOid;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (!OidIsValid(found) && index->rd_rel->relam == BTREE_AM_OID &&
			index->rd_index->indisvalid && index->rd_index->indkey.values[0] == column &&
			index->rd_indoption[0] == 0 &&
			heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
			found = lfirst_oid(cell);
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	return found;
}

static bool
filter_row(TupleTableSlot *row, void *arg)
{
	const TailScan *tail = arg;

	return DatumGetInt64(row->tts_values[tail->column - 1]) <= tail->after ||
		   tail->callback(row, tail->arg);
}

static void
scan_index(Oid relid, Oid index_id, const TailScan *tail)
{
	Relation table = table_open(relid, AccessShareLock);
	Relation index = index_open(index_id, AccessShareLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	IndexScanDesc scan = mm_index_beginscan(table, index, GetActiveSnapshot(), 1);
	ScanKeyData condition;

	ScanKeyInit(&condition, 1, BTGreaterStrategyNumber, F_INT8GT,
				Int64GetDatum(tail->after));
	index_rescan(scan, &condition, 1, NULL, 0);
	while (index_getnext_slot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		if (!tail->callback(row, tail->arg))
			break;
	}
	index_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	index_close(index, NoLock);
	table_close(table, NoLock);
}

void
mm_scan_tail(Oid relid, AttrNumber column, int64 after, StoredCallback callback,
			 void *arg)
{
	TailScan tail = {column, after, callback, arg};
	Oid index = mm_tail_index(relid, column);

	if (OidIsValid(index))
		scan_index(relid, index, &tail);
	else
		mm_scan_table(relid, filter_row, &tail);
}
