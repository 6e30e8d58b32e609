/*
 * rowset.c
 *		Rows set aside for a later statement to read by name.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/lists.h"
#include "refresh/rows/rowset.h"

TupleDesc
mm_describe_columns(List *columns)
{
	TupleDesc desc = CreateTemplateTupleDesc(list_length(columns));

	foreach_item(Column, column, columns)
	{
		AttrNumber number = (AttrNumber) (item_index(column) + 1);

		TupleDescInitEntry(desc, number, column->name, column->type, column->typmod, 0);
		TupleDescInitEntryCollation(desc, number, column->collation);
	}
	return desc;
}

RowSet *
mm_rows_create(List *columns)
{
	RowSet *set = palloc(sizeof(RowSet));

	set->desc = mm_describe_columns(columns);
	set->rows = tuplestore_begin_heap(false, false, work_mem);
	return set;
}

void
mm_rows_add(RowSet *set, Datum *values, bool *nulls)
{
	tuplestore_putvalues(set->rows, set->desc, values, nulls);
}

int64
mm_rows_count(const RowSet *set)
{
	return tuplestore_tuple_count(set->rows);
}

/* Each statement that reads a tuplestore leaves it a read pointer, so it is replaced. */
void
mm_rows_clear(RowSet *set)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(set));

	tuplestore_end(set->rows);
	set->rows = tuplestore_begin_heap(false, false, work_mem);
	MemoryContextSwitchTo(caller);
}

TupleTableSlot *
mm_rows_first(RowSet *set)
{
	TupleTableSlot *row = MakeSingleTupleTableSlot(set->desc, &TTSOpsMinimalTuple);

	mm_rows_next(set, row);
	return row;
}

/* A row that comes from a file is allocated, and must last as long as the slot. */
void
mm_rows_next(RowSet *set, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(row->tts_mcxt);

	if (tuplestore_gettupleslot(set->rows, true, false, row))
		slot_getallattrs(row);
	MemoryContextSwitchTo(caller);
}

void
mm_rows_free(RowSet *set)
{
	tuplestore_end(set->rows);
	pfree(set);
}

void
mm_rows_publish(const RowSet *set, const char *name, QueryEnvironment *environment)
{
	EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));

	relation->md.name = pstrdup(name);
	relation->md.tupdesc = set->desc;
	relation->md.enrtype = ENR_NAMED_TUPLESTORE;
	relation->md.enrtuples = (double) mm_rows_count(set);
	relation->reldata = set->rows;
	unregister_ENR(environment, name);
	register_ENR(environment, relation);
}

RowSet *
mm_weighted_rows_create(List *columns)
{
	static const Column weight = {WEIGHT_COLUMN, INT4OID, -1, InvalidOid};

	return mm_rows_create(lappend(list_copy(columns), unconstify(Column *, &weight)));
}

RowSet *
mm_changes_create(const Input *input)
{
	List *columns = NIL;

	foreach_item(Column, column, input->columns)
		if (bms_is_member(item_index(column) + 1, input->used))
			columns = lappend(columns, column);
	return mm_weighted_rows_create(columns);
}

void
mm_changes_add(RowSet *changes, const Datum *values, const bool *nulls, int weight)
{
	int columns = changes->desc->natts - 1;
	Datum row_values[MaxTupleAttributeNumber];
	bool row_nulls[MaxTupleAttributeNumber];

	memcpy(row_values, values, sizeof(Datum) * columns);
	memcpy(row_nulls, nulls, columns);
	row_values[columns] = Int32GetDatum(weight);
	row_nulls[columns] = false;
	mm_rows_add(changes, row_values, row_nulls);
}

int
mm_change_weight(const TupleTableSlot *change)
{
	return DatumGetInt32(change->tts_values[change->tts_tupleDescriptor->natts - 1]);
}
