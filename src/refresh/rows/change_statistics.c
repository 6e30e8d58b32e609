/*
 * change_statistics.c
 *		Telling the planner how many different values a change holds.
 *
 * Knowing nothing of a tuplestore, the planner fears that all its rows share a value and
 * will not hash it, yet never expects a value to recur and will not remember a lookup.
 * A count of the different values cures both.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "executor/executor.h"
#include "lib/qunique.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

#include "refresh/rows/change_statistics.h"
#include "refresh/rows/image.h"

#define SAMPLE_ROWS 300

typedef struct Sample
{
	int rows;
	int nulls;
	int64 hashes[SAMPLE_ROWS]; /* of the values that are not NULL */
} Sample;

static void
take_sample(EphemeralNamedRelation change, AttrNumber column, Sample *sample)
{
	Tuplestorestate *rows = change->reldata;
	TupleTableSlot *row =
		MakeSingleTupleTableSlot(change->md.tupdesc, &TTSOpsMinimalTuple);
	TupleDesc desc = CreateTemplateTupleDesc(1);

	TupleDescCopyEntry(desc, 1, change->md.tupdesc, column);
	tuplestore_select_read_pointer(rows,
								   tuplestore_alloc_read_pointer(rows, EXEC_FLAG_REWIND));
	tuplestore_rescan(rows);
	while (sample->rows < SAMPLE_ROWS && tuplestore_gettupleslot(rows, true, false, row))
	{
		bool isnull;
		Datum value = slot_getattr(row, column, &isnull);

		if (isnull)
			sample->nulls++;
		else
			sample->hashes[sample->rows - sample->nulls] =
				mm_image_hash(desc, 1, &value, &isnull);
		sample->rows++;
	}
	tuplestore_select_read_pointer(rows, 0);
	ExecDropSingleTupleTableSlot(row);
}

static int
compare_hashes(const void *one, const void *other)
{
	int64 a = *(const int64 *) one;
	int64 b = *(const int64 *) other;

	return (a > b) - (a < b);
}

/*
 * The first rows are no random sample: a row's two versions, or the lines of an order,
 * lie together.  So the rest is taken to bring new values as often as they did, which
 * errs towards too many.
 */
static float4
distinct_share(Sample *sample)
{
	int values = sample->rows - sample->nulls;

	qsort(sample->hashes, values, sizeof(int64), compare_hashes);
	return (float4) qunique(sample->hashes, values, sizeof(int64), compare_hashes) /
		   (float4) sample->rows;
}

HeapTuple
mm_change_statistics(EphemeralNamedRelation change, AttrNumber column)
{
	Sample *sample = palloc0(sizeof(Sample));
	Datum values[Natts_pg_statistic] = {0};
	bool nulls[Natts_pg_statistic] = {false};
	Relation catalog;
	HeapTuple tuple;

	take_sample(change, column, sample);
	if (sample->rows == sample->nulls)
		return NULL;
	values[Anum_pg_statistic_stanullfrac - 1] =
		Float4GetDatum((float4) sample->nulls / (float4) sample->rows);
	values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum(-distinct_share(sample));
	for (int i = Anum_pg_statistic_stanumbers1 - 1; i < Natts_pg_statistic; i++)
		nulls[i] = true;
	catalog = table_open(StatisticRelationId, AccessShareLock);
	tuple = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
	table_close(catalog, AccessShareLock);
	pfree(sample);
	return tuple;
}
