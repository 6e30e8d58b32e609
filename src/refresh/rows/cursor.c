/*
 * cursor.c
 *		Walking one of our tables along a B-tree, from any place in either direction.
 *
 * A row comparison such as (a, b) > (1, 2) cannot say where to start if the columns go in
 * different directions, or hold NULLs.  So the walk is a series of scans: a = 1 AND b >
 *2, then a = 1 AND b IS NULL, then a > 1, then a IS NULL.  Each starts only when needed.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "refresh/rows/cursor.h"

/* What a scan asks of its last column; those before it are as in the place. */
typedef enum Leg
{
	LEG_EQUAL,
	LEG_BEYOND,
	LEG_NULLS
} Leg;

struct Cursor
{
	MemoryContext memory;
	Relation table;
	Relation index;
	TupleTableSlot *row;
	IndexScanDesc scans[INDEX_MAX_KEYS]; /* by their last column */
	FmgrInfo comparisons[INDEX_MAX_KEYS][BTMaxStrategyNumber + 1];

	const TupleTableSlot *place;
	bool backward;
	int column; /* the last of the current scan */
	Leg leg;
	bool is_scanning;
};

Cursor *
mm_cursor_open(Oid relid, Oid index)
{
	Cursor *cursor = palloc0(sizeof(Cursor));

	cursor->memory = CurrentMemoryContext;
	cursor->table = table_open(relid, AccessShareLock);
	cursor->index = index_open(index, AccessShareLock);
	cursor->row = table_slot_create(cursor->table, NULL);
	return cursor;
}

void
mm_cursor_close(Cursor *cursor)
{
	for (int column = 0; column < INDEX_MAX_KEYS; column++)
		if (cursor->scans[column] != NULL)
			index_endscan(cursor->scans[column]);
	ExecDropSingleTupleTableSlot(cursor->row);
	index_close(cursor->index, NoLock);
	table_close(cursor->table, NoLock);
	pfree(cursor);
}

static int
attribute_of(const Cursor *cursor, int column)
{
	return cursor->index->rd_index->indkey.values[column] - 1;
}

static bool
has_option(const Cursor *cursor, int column, int option)
{
	return (cursor->index->rd_indoption[column] & option) != 0;
}

static void
test_null(ScanKey key, int column, int test)
{
	ScanKeyEntryInitialize(key, SK_ISNULL | test, (AttrNumber) (column + 1),
						   InvalidStrategy, InvalidOid, InvalidOid, InvalidOid,
						   (Datum) 0);
}

static void
compare_with_place(Cursor *cursor, ScanKey key, int column, StrategyNumber strategy)
{
	Relation index = cursor->index;
	FmgrInfo *comparison = &cursor->comparisons[column][strategy];
	int attribute = attribute_of(cursor, column);

	if (cursor->place->tts_isnull[attribute])
	{
		test_null(key, column,
				  strategy == BTEqualStrategyNumber ? SK_SEARCHNULL : SK_SEARCHNOTNULL);
		return;
	}
	if (!OidIsValid(comparison->fn_oid))
		fmgr_info(get_opcode(get_opfamily_member(
					  index->rd_opfamily[column], index->rd_opcintype[column],
					  index->rd_opcintype[column], (int16) strategy)),
				  comparison);
	ScanKeyEntryInitializeWithInfo(key, 0, (AttrNumber) (column + 1), strategy,
								   InvalidOid, index->rd_indcollation[column], comparison,
								   cursor->place->tts_values[attribute]);
}

/* After a NULL come all values or none; after a value, the NULLs come or have come. */
static bool
leg_can_have_rows(const Cursor *cursor)
{
	bool is_null = cursor->place->tts_isnull[attribute_of(cursor, cursor->column)];
	bool nulls_come_last =
		has_option(cursor, cursor->column, INDOPTION_NULLS_FIRST) == cursor->backward;

	if (cursor->leg == LEG_BEYOND)
		return !is_null || !nulls_come_last;
	return cursor->leg == LEG_EQUAL || (!is_null && nulls_come_last);
}

static void
start_scan(Cursor *cursor)
{
	int last = cursor->column;
	ScanKeyData keys[INDEX_MAX_KEYS];

	for (int column = 0; column < last + (cursor->leg == LEG_EQUAL); column++)
		compare_with_place(cursor, &keys[column], column, BTEqualStrategyNumber);
	if (cursor->leg == LEG_NULLS)
		test_null(&keys[last], last, SK_SEARCHNULL);
	else if (cursor->leg == LEG_BEYOND)
		compare_with_place(cursor, &keys[last], last,
						   has_option(cursor, last, INDOPTION_DESC) == cursor->backward
							   ? BTGreaterStrategyNumber
							   : BTLessStrategyNumber);
	if (cursor->scans[last] == NULL)
		cursor->scans[last] = mm_index_beginscan(cursor->table, cursor->index,
												 GetActiveSnapshot(), last + 1);
	index_rescan(cursor->scans[last], keys, last + 1, NULL, 0);
	cursor->is_scanning = true;
}

void
mm_cursor_seek(Cursor *cursor, const TupleTableSlot *place, CursorMove move)
{
	cursor->place = place;
	cursor->backward = move == CURSOR_BEFORE;
	cursor->column =
		move == CURSOR_ALL ? 0 : IndexRelationGetNumberOfKeyAttributes(cursor->index) - 1;
	cursor->leg = move == CURSOR_BEFORE ? LEG_BEYOND : LEG_EQUAL;
	cursor->is_scanning = false;
}

static bool
fetch(Cursor *cursor)
{
	while (cursor->column > 0 || cursor->leg == LEG_EQUAL)
	{
		if (!cursor->is_scanning && leg_can_have_rows(cursor))
			start_scan(cursor);
		if (cursor->is_scanning &&
			index_getnext_slot(cursor->scans[cursor->column],
							   cursor->backward ? BackwardScanDirection
												: ForwardScanDirection,
							   cursor->row))
			return true;
		cursor->is_scanning = false;
		cursor->column -= cursor->leg == LEG_NULLS;
		cursor->leg = cursor->leg == LEG_BEYOND ? LEG_NULLS : LEG_BEYOND;
	}
	return false;
}

/* A scan allocates as it goes, and keeps what it allocates. */
TupleTableSlot *
mm_cursor_next(Cursor *cursor)
{
	MemoryContext caller = MemoryContextSwitchTo(cursor->memory);
	bool found = fetch(cursor);

	MemoryContextSwitchTo(caller);
	CHECK_FOR_INTERRUPTS();
	if (!found)
		return NULL;
	slot_getallattrs(cursor->row);
	return cursor->row;
}

int
mm_cursor_compare(const Cursor *cursor, const TupleTableSlot *one,
				  const TupleTableSlot *other)
{
	Relation index = cursor->index;

	for (int column = 1; column < IndexRelationGetNumberOfKeyAttributes(index); column++)
	{
		int attribute = attribute_of(cursor, column);
		bool is_null = one->tts_isnull[attribute];
		int order;

		if (is_null != other->tts_isnull[attribute])
			return is_null == has_option(cursor, column, INDOPTION_NULLS_FIRST) ? -1 : 1;
		if (is_null)
			continue;
		order = DatumGetInt32(FunctionCall2Coll(
			index_getprocinfo(index, (AttrNumber) (column + 1), BTORDER_PROC),
			index->rd_indcollation[column], one->tts_values[attribute],
			other->tts_values[attribute]));
		if (order != 0)
			return (order < 0) != has_option(cursor, column, INDOPTION_DESC) ? -1 : 1;
	}
	return 0;
}
