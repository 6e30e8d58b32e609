/*
 * writer.c
 *		Writing rows to one of our tables, and finding those stored.
 *
 * It uses the executor's routines for single rows, as logical replication
 * does: they keep indexes, check constraints and fire the row triggers that
 * capture the change for the models downstream.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/stratnum.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "delta/program.h"
#include "refresh/rows/image.h"
#include "refresh/rows/uniqueness.h"
#include "refresh/rows/writer.h"

/* Computes the key of a row, for a table that has no column for it. */
#define ROW_HASH "row_hash"

struct Writer
{
	Relation table;
	int columns;
	int visible;
	bool has_key;

	EState *executor;
	ResultRelInfo *target;
	EPQState recheck;
	TupleTableSlot *new_row;
	TupleTableSlot *old_row;
	BulkInsertState bulk; /* set if rows need neither triggers nor index entries */
	int bulk_options;
	CommandId command;
	Latecomers *latecomers; /* NULL unless the table has a unique index */

	Relation index;
	IndexScanDesc index_scan;
	TupleTableSlot *found_row;

	WriteObserver observer;
	void *observer_arg;

	/* A row held back by mm_writer_apply, in the hope of making one update of two */
	int64 held_key;
	ItemPointerData held_delete;
	TupleTableSlot *held_insert;
};

/* What is left to delete of a row that is known only by its image. */
typedef struct Retraction
{
	Writer *writer;
	const NetRow *row;
	int64 remaining;
} Retraction;

static bool
has_key_column(Relation table)
{
	TupleDesc desc = RelationGetDescr(table);

	return desc->natts > 0 && TupleDescAttr(desc, desc->natts - 1)->atttypid == INT8OID &&
		   strcmp(NameStr(TupleDescAttr(desc, desc->natts - 1)->attname), KEY_COLUMN) ==
			   0;
}

Writer *
mm_writer_open(Oid relid, int columns, int visible)
{
	Writer *writer = palloc0(sizeof(Writer));
	Relation table = table_open(relid, RowExclusiveLock);
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	EState *executor = CreateExecutorState();

	entry->rtekind = RTE_RELATION;
	entry->relid = relid;
	entry->relkind = RELKIND_RELATION;
	entry->rellockmode = RowExclusiveLock;
	mm_init_range_table(executor, list_make1(entry));
	executor->es_snapshot = GetActiveSnapshot();
	executor->es_output_cid = writer->command = GetCurrentCommandId(true);

	/* A parallel query cannot be given one once it has started. */
	(void) GetCurrentTransactionId();

	writer->table = table;
	writer->columns = columns;
	writer->visible = visible;
	writer->has_key = has_key_column(table);
	writer->executor = executor;
	writer->target = makeNode(ResultRelInfo);

	/* With a range table index, firing a trigger would look for permissions there. */
	InitResultRelInfo(writer->target, table, 0, NULL, 0);
	executor->es_opened_result_relations = list_make1(writer->target);
	ExecOpenIndices(writer->target, false);
	writer->latecomers = mm_latecomers_begin(writer->target);
	mm_recheck_init(&writer->recheck, executor);
	writer->new_row = table_slot_create(table, &executor->es_tupleTable);
	writer->old_row = table_slot_create(table, &executor->es_tupleTable);
	writer->found_row = table_slot_create(table, &executor->es_tupleTable);
	writer->held_insert = ExecAllocTableSlot(&executor->es_tupleTable,
											 RelationGetDescr(table), &TTSOpsVirtual);
	ItemPointerSetInvalid(&writer->held_delete);
	AfterTriggerBeginQuery();
	return writer;
}

void
mm_writer_close(Writer *writer)
{
	if (writer->latecomers != NULL)
		mm_latecomers_finish(writer->latecomers, writer->target, writer->executor,
							 writer->new_row);
	if (writer->index_scan != NULL)
	{
		index_endscan(writer->index_scan);
		index_close(writer->index, NoLock);
	}
	if (writer->bulk != NULL)
		FreeBulkInsertState(writer->bulk);
	AfterTriggerEndQuery(writer->executor);
	EvalPlanQualEnd(&writer->recheck);
	ExecResetTupleTable(writer->executor->es_tupleTable, false);
	ExecCloseResultRelations(writer->executor);
	FreeExecutorState(writer->executor);
	table_close(writer->table, NoLock);
	pfree(writer);
}

void
mm_writer_observe(Writer *writer, WriteObserver observer, void *arg)
{
	writer->observer = observer;
	writer->observer_arg = arg;
}

/*
 * A transaction with an older MVCC snapshot finds a new table by name, and must not
 * find it empty, so its rows are frozen.  No rollback hides a frozen row; they
 * go in storage of their own, which a rollback discards.
 */
void
mm_writer_load_unseen(Writer *writer)
{
	if (writer->target->ri_NumIndices > 0 || mm_writer_desc(writer)->constr != NULL)
		return;
	writer->bulk = GetBulkInsertState();
	writer->bulk_options = TABLE_INSERT_SKIP_FSM;
	if (writer->table->rd_createSubid == InvalidSubTransactionId)
		return;
	mm_set_new_storage(writer->table, writer->table->rd_rel->relpersistence);
	writer->bulk_options |= TABLE_INSERT_FROZEN;
}

bool
mm_writer_loads_in_bulk(const Writer *writer)
{
	return writer->bulk != NULL;
}

TupleDesc
mm_writer_desc(const Writer *writer)
{
	return RelationGetDescr(writer->table);
}

bool
mm_writer_stores_keys(const Writer *writer)
{
	return writer->has_key;
}

bool
mm_writer_is_empty(const Writer *writer)
{
	return RelationGetNumberOfBlocks(writer->table) == 0;
}

int64
mm_stored_key(const Writer *writer, TupleTableSlot *row)
{
	if (!writer->has_key)
		return mm_image_hash(row->tts_tupleDescriptor, writer->columns, row->tts_values,
							 row->tts_isnull);
	return DatumGetInt64(row->tts_values[row->tts_tupleDescriptor->natts - 1]);
}

static void
observe(const Writer *writer, TupleTableSlot *row, int weight)
{
	if (writer->observer != NULL)
		writer->observer(row, weight, writer->observer_arg);
}

static TupleTableSlot *
fill_row(const Writer *writer, TupleTableSlot *row, int64 key, const Datum *values,
		 const bool *nulls)
{
	int width = row->tts_tupleDescriptor->natts;

	ExecClearTuple(row);
	memcpy(row->tts_values, values, sizeof(Datum) * writer->columns);
	memcpy(row->tts_isnull, nulls, writer->columns);
	memset(row->tts_isnull + writer->columns, true, width - writer->columns);
	if (writer->has_key)
	{
		row->tts_values[width - 1] = Int64GetDatum(key);
		row->tts_isnull[width - 1] = false;
	}
	return ExecStoreVirtualTuple(row);
}

static TupleTableSlot *
fetch_row(Writer *writer, ItemPointer place)
{
	if (!table_tuple_fetch_row_version(writer->table, place, SnapshotAny,
									   writer->old_row))
		elog(ERROR, "could not fetch a row of \"%s\"",
			 RelationGetRelationName(writer->table));
	slot_getallattrs(writer->old_row);
	return writer->old_row;
}

void
mm_writer_insert(Writer *writer, int64 key, const Datum *values, const bool *nulls)
{
	TupleTableSlot *row = fill_row(writer, writer->new_row, key, values, nulls);

	observe(writer, row, 1);
	if (writer->bulk != NULL)
		table_tuple_insert(writer->table, row, writer->command, writer->bulk_options,
						   writer->bulk);
	else if (writer->latecomers != NULL)
		mm_latecomers_add(writer->latecomers, row);
	else
		ExecSimpleRelationInsert(writer->target, writer->executor, row);
	ResetPerTupleExprContext(writer->executor);
}

void
mm_writer_delete(Writer *writer, ItemPointer place)
{
	TupleTableSlot *row = fetch_row(writer, place);

	observe(writer, row, -1);
	ExecSimpleRelationDelete(writer->target, writer->executor, &writer->recheck, row);
}

/* A large value that stays is not written again if the new row has its pointer. */
static void
keep_large_values(const TupleTableSlot *old, TupleTableSlot *new)
{
	TupleDesc desc = old->tts_tupleDescriptor;

	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->attlen == -1 && !old->tts_isnull[i] &&
			!new->tts_isnull[i] &&
			VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(old->tts_values[i])) &&
			datum_image_eq(old->tts_values[i], new->tts_values[i], false, -1))
			new->tts_values[i] = old->tts_values[i];
}

void
mm_writer_update(Writer *writer, ItemPointer place, const Datum *values,
				 const bool *nulls)
{
	TupleDesc desc = mm_writer_desc(writer);
	TupleTableSlot *old = fetch_row(writer, place);
	TupleTableSlot *new =
		fill_row(writer, writer->new_row,
				 writer->has_key ? mm_stored_key(writer, old) : 0, values, nulls);

	if (!mm_images_equal(desc, writer->visible, old->tts_values, old->tts_isnull, values,
						 nulls))
	{
		observe(writer, old, -1);
		observe(writer, new, 1);
	}
	else if (mm_images_equal(desc, writer->columns, old->tts_values, old->tts_isnull,
							 values, nulls))
		return;
	if (writer->latecomers != NULL && mm_latecomers_include(writer->latecomers, old, new))
	{
		mm_latecomers_add(writer->latecomers, new);
		ExecSimpleRelationDelete(writer->target, writer->executor, &writer->recheck, old);
	}
	else
	{
		keep_large_values(old, new);
		ExecSimpleRelationUpdate(writer->target, writer->executor, &writer->recheck, old,
								 new);
	}
	ResetPerTupleExprContext(writer->executor);
}

void
mm_writer_set_key(Writer *writer, TupleTableSlot *stored, int64 key)
{
	ExecSimpleRelationUpdate(
		writer->target, writer->executor, &writer->recheck, stored,
		fill_row(writer, writer->new_row, key, stored->tts_values, stored->tts_isnull));
	ResetPerTupleExprContext(writer->executor);
}

/* Writes the held rows, as an update if there are two. */
static void
release_held(Writer *writer)
{
	TupleTableSlot *insert = TTS_EMPTY(writer->held_insert) ? NULL : writer->held_insert;
	bool deletes = ItemPointerIsValid(&writer->held_delete);

	if (insert != NULL && deletes)
		mm_writer_update(writer, &writer->held_delete, insert->tts_values,
						 insert->tts_isnull);
	else if (insert != NULL)
		mm_writer_insert(writer, writer->held_key, insert->tts_values,
						 insert->tts_isnull);
	else if (deletes)
		mm_writer_delete(writer, &writer->held_delete);
	ExecClearTuple(writer->held_insert);
	ItemPointerSetInvalid(&writer->held_delete);
}

static void
hold_delete(Writer *writer, ItemPointer place)
{
	if (ItemPointerIsValid(&writer->held_delete))
		release_held(writer);
	writer->held_delete = *place;
}

static void
hold_insert(Writer *writer, const NetRow *row)
{
	if (!TTS_EMPTY(writer->held_insert))
		release_held(writer);
	ExecMaterializeSlot(
		fill_row(writer, writer->held_insert, row->key, row->values, row->nulls));
}

static bool
retract_if_equal(TupleTableSlot *stored, void *arg)
{
	Retraction *retraction = arg;
	Writer *writer = retraction->writer;

	if (mm_images_equal(mm_writer_desc(writer), writer->columns, stored->tts_values,
						stored->tts_isnull, retraction->row->values,
						retraction->row->nulls))
	{
		hold_delete(writer, &stored->tts_tid);
		retraction->remaining--;
	}
	return retraction->remaining > 0;
}

static void
retract(Writer *writer, const NetRow *row)
{
	Retraction retraction = {writer, row, -row->weight};

	mm_writer_find(writer, row->key, retract_if_equal, &retraction);
	if (retraction.remaining > 0)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("table \"%s\" lacks a row that its changes delete",
							   RelationGetRelationName(writer->table))));
}

/* An update under the same key can stay on its page and leave the indexes alone. */
static void
apply_row(const NetRow *row, void *arg)
{
	Writer *writer = arg;

	if (row->key != writer->held_key)
		release_held(writer);
	writer->held_key = row->key;

	if (row->place != NULL)
		hold_delete(writer, row->place);
	else if (row->weight < 0)
		retract(writer, row);
	for (int64 copy = 0; copy < row->weight; copy++)
	{
		CHECK_FOR_INTERRUPTS();
		hold_insert(writer, row);
	}
}

void
mm_writer_apply(Writer *writer, Netting *netting)
{
	mm_netting_finish(netting, apply_row, writer);
	release_held(writer);
}

void
mm_scan_table(Oid relid, StoredCallback callback, void *arg)
{
	Relation table = table_open(relid, AccessShareLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		if (!callback(row, arg))
			break;
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	table_close(table, NoLock);
}

static bool
is_on_row_hash(Relation index)
{
	List *expressions = RelationGetIndexExpressions(index);
	FuncExpr *call = expressions ? linitial(expressions) : NULL;

	return index->rd_index->indkey.values[0] == 0 && call && IsA(call, FuncExpr) &&
		   get_func_namespace(call->funcid) ==
			   get_namespace_oid(INTERNAL_SCHEMA, false) &&
		   strcmp(get_func_name(call->funcid), ROW_HASH) == 0;
}

static bool
is_key_index(Relation index, Relation table)
{
	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		RelationGetIndexPredicate(index) != NIL)
		return false;
	if (has_key_column(table))
		return index->rd_index->indkey.values[0] == RelationGetNumberOfAttributes(table);
	return is_on_row_hash(index);
}

char *
mm_key_index_definition(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	char *definition = has_key_column(table)
						   ? "(" KEY_COLUMN ")"
						   : psprintf("(" INTERNAL_SCHEMA "." ROW_HASH "(%s.*))",
									  quote_identifier(RelationGetRelationName(table)));

	table_close(table, NoLock);
	return definition;
}

Oid
mm_key_index(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	Oid found = InvalidOid;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (is_key_index(index, table))
			found = lfirst_oid(cell);
		index_close(index, AccessShareLock);
	}
	table_close(table, NoLock);
	return found;
}

static void
begin_index_scan(Writer *writer)
{
	MemoryContext previous = MemoryContextSwitchTo(writer->executor->es_query_cxt);
	Oid index = mm_key_index(RelationGetRelid(writer->table));

	if (!OidIsValid(index))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("table \"%s\" has lost the index on its keys",
							   RelationGetRelationName(writer->table))));
	writer->index = index_open(index, AccessShareLock);
	writer->index_scan =
		mm_index_beginscan(writer->table, writer->index, GetActiveSnapshot(), 1);
	MemoryContextSwitchTo(previous);
}

void
mm_writer_find(Writer *writer, int64 key, StoredCallback callback, void *arg)
{
	ScanKeyData condition;

	if (writer->index_scan == NULL)
		begin_index_scan(writer);
	ScanKeyInit(&condition, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(key));
	for (bool first = true;; first = false)
	{
		/* The scan allocates as it goes, and keeps what it allocates. */
		MemoryContext previous = MemoryContextSwitchTo(writer->executor->es_query_cxt);
		bool found;

		if (first)
			index_rescan(writer->index_scan, &condition, 1, NULL, 0);
		found = index_getnext_slot(writer->index_scan, ForwardScanDirection,
								   writer->found_row);
		MemoryContextSwitchTo(previous);
		CHECK_FOR_INTERRUPTS();
		if (!found)
			return;
		slot_getallattrs(writer->found_row);
		if (!callback(writer->found_row, arg))
			return;
	}
}
