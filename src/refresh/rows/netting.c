/*
 * netting.c
 *		Adding up weighted rows, so that only real differences remain.
 *
 * Rows are sorted by hash, which needs no equality of their types and keeps to
 * work_mem, and those that share a hash are then compared byte for byte.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "common/lists.h"
#include "refresh/rows/image.h"
#include "refresh/rows/netting.h"

/* The columns that are sorted ahead of the row's own */
enum
{
	SORTED_KEY,
	SORTED_IMAGE, /* zero if the key is that hash already */
	SORTED_PLACE, /* negative for a row that has none, so that those come first */
	SORTED_ROW
};

#define NO_PLACE_ADDED (-1)
#define NO_PLACE_REMOVED (-2)

struct Netting
{
	TupleDesc desc;
	int columns;
	TupleDesc sorted_desc;
	Tuplesortstate *sort;
	TupleTableSlot *slot;

	/* While finishing: a NetRow for each image under the current hashes */
	List *sums;
	int64 key;
	int64 image;
	NetCallback callback;
	void *arg;
};

Netting *
mm_netting_begin(TupleDesc desc, int columns)
{
	Netting *netting = palloc0(sizeof(Netting));
	TupleDesc sorted = CreateTemplateTupleDesc(SORTED_ROW + columns);
	AttrNumber order[] = {SORTED_KEY + 1, SORTED_IMAGE + 1, SORTED_PLACE + 1};
	Oid operators[] = {Int8LessOperator, Int8LessOperator, Int8LessOperator};
	Oid collations[SORTED_ROW] = {InvalidOid};
	bool nulls_first[SORTED_ROW] = {false};

	for (int i = 0; i < SORTED_ROW; i++)
		TupleDescInitBuiltinEntry(sorted, order[i], "order", INT8OID, -1, 0);
	for (int i = 1; i <= columns; i++)
		TupleDescCopyEntry(sorted, (AttrNumber) (SORTED_ROW + i), desc, (AttrNumber) i);
	netting->desc = desc;
	netting->columns = columns;
	netting->sorted_desc = sorted;
	netting->sort = tuplesort_begin_heap(sorted, SORTED_ROW, order, operators, collations,
										 nulls_first, work_mem, NULL, TUPLESORT_NONE);
	netting->slot = MakeSingleTupleTableSlot(sorted, &TTSOpsVirtual);
	return netting;
}

void
mm_netting_add(Netting *netting, const int64 *key, const Datum *values, const bool *nulls,
			   int weight, ItemPointer place)
{
	TupleTableSlot *slot = ExecClearTuple(netting->slot);
	int64 image = mm_image_hash(netting->desc, netting->columns, values, nulls);
	int64 packed = weight > 0 ? NO_PLACE_ADDED : NO_PLACE_REMOVED;

	if (place != NULL)
		packed = (int64) ItemPointerGetBlockNumber(place) << 16 |
				 ItemPointerGetOffsetNumber(place);
	slot->tts_values[SORTED_KEY] = Int64GetDatum(key ? *key : image);
	slot->tts_values[SORTED_IMAGE] = Int64GetDatum(key && *key != image ? image : 0);
	slot->tts_values[SORTED_PLACE] = Int64GetDatum(packed);
	memset(slot->tts_isnull, 0, SORTED_ROW);
	memcpy(slot->tts_values + SORTED_ROW, values, sizeof(Datum) * netting->columns);
	memcpy(slot->tts_isnull + SORTED_ROW, nulls, netting->columns);
	tuplesort_puttupleslot(netting->sort, ExecStoreVirtualTuple(slot));
}

static NetRow *
find_sum(const Netting *netting, const NetRow *row)
{
	foreach_item(NetRow, sum, netting->sums)
		if (mm_images_equal(netting->desc, netting->columns, sum->values, sum->nulls,
							row->values, row->nulls))
			return sum;
	return NULL;
}

static NetRow *
start_sum(Netting *netting, const NetRow *row)
{
	NetRow *sum = palloc(sizeof(NetRow));

	*sum = (NetRow){row->key, palloc(sizeof(Datum) * netting->columns),
					palloc(netting->columns), 0, NULL};
	for (int i = 0; i < netting->columns; i++)
	{
		Form_pg_attribute column = TupleDescAttr(netting->desc, i);

		sum->nulls[i] = row->nulls[i];
		sum->values[i] = row->nulls[i] || column->attbyval
							 ? row->values[i]
							 : datumCopy(row->values[i], false, column->attlen);
	}
	netting->sums = lappend(netting->sums, sum);
	return sum;
}

static void
emit_sums(Netting *netting)
{
	foreach_item(NetRow, sum, netting->sums)
		if (sum->weight != 0)
			netting->callback(sum, netting->arg);
	netting->sums = NIL;
}

static void
take_row(Netting *netting, TupleTableSlot *slot, MemoryContext stored_row_memory)
{
	int64 packed = DatumGetInt64(slot->tts_values[SORTED_PLACE]);
	NetRow row = {netting->key, slot->tts_values + SORTED_ROW,
				  slot->tts_isnull + SORTED_ROW, -1, NULL};
	MemoryContext previous = MemoryContextSwitchTo(stored_row_memory);
	NetRow *sum = find_sum(netting, &row);
	ItemPointerData place;

	if (packed >= 0 && (sum == NULL || sum->weight <= 0))
	{
		ItemPointerSet(&place, (BlockNumber) (packed >> 16), (OffsetNumber) packed);
		row.place = &place;
		netting->callback(&row, netting->arg);
	}
	MemoryContextSwitchTo(previous);
	MemoryContextReset(stored_row_memory);
	if (row.place != NULL)
		return;
	if (sum == NULL)
		sum = start_sum(netting, &row);
	sum->weight += packed == NO_PLACE_ADDED ? 1 : -1;
}

void
mm_netting_finish(Netting *netting, NetCallback callback, void *arg)
{
	TupleTableSlot *slot =
		MakeSingleTupleTableSlot(netting->sorted_desc, &TTSOpsMinimalTuple);
	MemoryContext sum_memory =
		AllocSetContextCreate(CurrentMemoryContext, "net rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "stored row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(sum_memory);

	netting->callback = callback;
	netting->arg = arg;
	tuplesort_performsort(netting->sort);
	while (tuplesort_gettupleslot(netting->sort, true, false, slot, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		if (DatumGetInt64(slot->tts_values[SORTED_KEY]) != netting->key ||
			DatumGetInt64(slot->tts_values[SORTED_IMAGE]) != netting->image)
		{
			emit_sums(netting);
			MemoryContextReset(sum_memory);
			netting->key = DatumGetInt64(slot->tts_values[SORTED_KEY]);
			netting->image = DatumGetInt64(slot->tts_values[SORTED_IMAGE]);
		}
		take_row(netting, slot, row_memory);
	}
	emit_sums(netting);

	MemoryContextSwitchTo(previous);
	MemoryContextDelete(sum_memory);
	MemoryContextDelete(row_memory);
	ExecDropSingleTupleTableSlot(slot);
	ExecDropSingleTupleTableSlot(netting->slot);
	tuplesort_end(netting->sort);
	pfree(netting);
}
