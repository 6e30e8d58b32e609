/*
 * progress_place.c
 *		Finding a version's row of progress without stepping over its dead predecessors.
 *
 * Every refresh replaces that row, and while a long reader lasts none of the old ones can
 * be removed.  They lie in the index in the order of their pages, and a scan for SQL
 *reads them all.  This one starts from the far end, and stops at the row that it can see.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "fmgr.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "catalog/logs.h"
#include "common/compat.h"

PG_FUNCTION_INFO_V1(mm_sql_progress_place);

Datum
mm_sql_progress_place(PG_FUNCTION_ARGS)
{
	Relation table = table_open(mm_catalog_relation("progress"), AccessShareLock);
	Relation index = index_open(mm_catalog_relation("progress_pkey"), AccessShareLock);
	IndexScanDesc scan = mm_index_beginscan(table, index, GetActiveSnapshot(), 1);
	TupleTableSlot *row = table_slot_create(table, NULL);
	ItemPointer place = palloc(sizeof(ItemPointerData));
	ScanKeyData key;

	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, PG_GETARG_DATUM(0));
	index_rescan(scan, &key, 1, NULL, 0);
	fcinfo->isnull = !index_getnext_slot(scan, BackwardScanDirection, row);
	*place = row->tts_tid;
	ExecDropSingleTupleTableSlot(row);
	index_endscan(scan);
	index_close(index, AccessShareLock);
	table_close(table, AccessShareLock);
	PG_RETURN_POINTER(place);
}
