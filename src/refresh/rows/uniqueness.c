/*
 * uniqueness.c
 *		Writing to a table that a user has given a unique or an exclusion index.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

#include "refresh/rows/uniqueness.h"

struct Latecomers
{
	Bitmapset *columns; /* as pull_varattnos numbers them */
	Tuplestorestate *rows;
};

static void
add_index_columns(Bitmapset **columns, const IndexInfo *index)
{
	for (int i = 0; i < index->ii_NumIndexKeyAttrs; i++)
		if (index->ii_IndexAttrNumbers[i] != 0)
			*columns = bms_add_member(*columns, index->ii_IndexAttrNumbers[i] -
													FirstLowInvalidHeapAttributeNumber);
	pull_varattnos((Node *) index->ii_Expressions, 1, columns);
	pull_varattnos((Node *) index->ii_Predicate, 1, columns);
}

Latecomers *
mm_latecomers_begin(const ResultRelInfo *target)
{
	Latecomers *latecomers = NULL;

	for (int i = 0; i < target->ri_NumIndices; i++)
	{
		const IndexInfo *index = target->ri_IndexRelationInfo[i];

		if (!index->ii_Unique && index->ii_ExclusionOps == NULL)
			continue;
		if (latecomers == NULL)
			latecomers = palloc0(sizeof(Latecomers));
		add_index_columns(&latecomers->columns, index);
	}
	if (latecomers != NULL)
		latecomers->rows = tuplestore_begin_heap(false, false, work_mem);
	return latecomers;
}

bool
mm_latecomers_include(const Latecomers *latecomers, TupleTableSlot *old,
					  TupleTableSlot *new)
{
	int member = -1;

	slot_getallattrs(old);
	slot_getallattrs(new);
	while ((member = bms_next_member(latecomers->columns, member)) >= 0)
	{
		int i = member + FirstLowInvalidHeapAttributeNumber - 1;
		Form_pg_attribute column;

		/* The index reads the whole row. */
		if (i < 0)
			return true;
		column = TupleDescAttr(old->tts_tupleDescriptor, i);
		if (old->tts_isnull[i] != new->tts_isnull[i] ||
			(!old->tts_isnull[i] &&
			 !datum_image_eq(old->tts_values[i], new->tts_values[i], column->attbyval,
							 column->attlen)))
			return true;
	}
	return false;
}

void
mm_latecomers_add(Latecomers *latecomers, TupleTableSlot *row)
{
	tuplestore_puttupleslot(latecomers->rows, row);
}

void
mm_latecomers_finish(Latecomers *latecomers, ResultRelInfo *target, EState *executor,
					 TupleTableSlot *row)
{
	TupleTableSlot *held =
		MakeSingleTupleTableSlot(row->tts_tupleDescriptor, &TTSOpsMinimalTuple);

	while (tuplestore_gettupleslot(latecomers->rows, true, false, held))
	{
		CHECK_FOR_INTERRUPTS();
		ExecSimpleRelationInsert(target, executor, ExecCopySlot(row, held));
		ResetPerTupleExprContext(executor);
	}
	ExecDropSingleTupleTableSlot(held);
	tuplestore_end(latecomers->rows);
}
