/*
 * recompute.c
 *		The keyed rule: replacing what a stage stores under some keys.
 *
 * What goes is what is stored, never a second computation of it, since a query
 * with ties has several right answers.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "common/lists.h"
#include "refresh/apply/recompute.h"

/*
 * An index can find "= value" or "IS NULL", but not "IS NOT DISTINCT FROM", so
 * keys are batched by which of their parts are NULL.
 */
typedef struct KeyGroup
{
	Bitmapset *null_keys;
	RowSet *keys;
} KeyGroup;

struct Recomputation
{
	MemoryContext memory;
	Output *output;
	List *key_columns;
	FmgrInfo *equalities;
	List *batches;
	Netting *netting; /* NULL until there is a key */

	/* The key being added */
	Datum *values;
	bool *nulls;
};

Recomputation *
mm_recomputation_begin(Output *output)
{
	Recomputation *recomputation = palloc0(sizeof(Recomputation));
	List *keys = output->stage->keys;

	recomputation->memory = CurrentMemoryContext;
	recomputation->output = output;
	recomputation->key_columns = mm_stage_key_columns(output->stage);
	recomputation->equalities = palloc(sizeof(FmgrInfo) * list_length(keys));
	foreach_item(Key, key, keys)
		fmgr_info(get_opcode(key->equality), &recomputation->equalities[item_index(key)]);
	return recomputation;
}

static KeyGroup *
find_batch(Recomputation *recomputation, const Bitmapset *null_keys)
{
	const Output *output = recomputation->output;
	MemoryContext previous;
	KeyGroup *batch;

	foreach_item(KeyGroup, known, recomputation->batches)
		if (bms_equal(known->null_keys, null_keys))
			return known;

	previous = MemoryContextSwitchTo(recomputation->memory);
	batch = palloc(sizeof(KeyGroup));
	*batch = (KeyGroup){bms_copy(null_keys), mm_rows_create(recomputation->key_columns)};
	recomputation->batches = lappend(recomputation->batches, batch);
	if (recomputation->netting == NULL)
		recomputation->netting = mm_netting_begin(output->desc, output->columns);
	MemoryContextSwitchTo(previous);
	return batch;
}

static bool
has_key(Recomputation *recomputation, const TupleTableSlot *row)
{
	foreach_item(Key, key, recomputation->output->stage->keys)
	{
		int part = item_index(key);

		if (recomputation->nulls[part] != row->tts_isnull[key->column - 1])
			return false;
		if (!recomputation->nulls[part] &&
			!DatumGetBool(FunctionCall2Coll(
				&recomputation->equalities[part],
				recomputation->output->hashers[part].collation,
				recomputation->values[part], row->tts_values[key->column - 1])))
			return false;
	}
	return true;
}

static bool
net_stored_row(TupleTableSlot *row, void *arg)
{
	Recomputation *recomputation = arg;
	int64 hash = mm_stored_key(recomputation->output->writer, row);

	if (has_key(recomputation, row))
		mm_netting_add(recomputation->netting, &hash, row->tts_values, row->tts_isnull,
					   -1, &row->tts_tid);
	return true;
}

void
mm_recomputation_add(Recomputation *recomputation, Datum *values, bool *nulls)
{
	Output *output = recomputation->output;
	Bitmapset *null_keys = NULL;
	int64 hash = 0;

	for (int part = 0; part < list_length(recomputation->key_columns); part++)
	{
		hash = mm_key_hash_add(hash, &output->hashers[part], values[part], nulls[part]);
		if (nulls[part])
			null_keys = bms_add_member(null_keys, part);
	}
	mm_rows_add(find_batch(recomputation, null_keys)->keys, values, nulls);
	recomputation->values = values;
	recomputation->nulls = nulls;
	mm_writer_find(output->writer, hash, net_stored_row, recomputation);
}

static void
net_computed_row(Datum *values, bool *nulls, void *arg)
{
	Recomputation *recomputation = arg;
	int64 hash = mm_output_key(recomputation->output, values, nulls);

	mm_netting_add(recomputation->netting, &hash, values, nulls, 1, NULL);
}

void
mm_recomputation_finish(Recomputation *recomputation, QueryEnvironment *environment)
{
	Output *output = recomputation->output;
	Consumer consumer = {output->desc, output->columns, net_computed_row, recomputation};

	foreach_item(KeyGroup, batch, recomputation->batches)
	{
		mm_rows_publish(batch->keys, AFFECTED_KEYS, environment);
		mm_output_compute(output,
						  mm_stage_recompute_query(output->job->binding->program,
												   output->stage, batch->null_keys),
						  environment, &consumer);
		mm_rows_free(batch->keys);
	}
	if (recomputation->netting != NULL)
		mm_writer_apply(output->writer, recomputation->netting);
}
