/*
 * stretch.c
 *		Collecting the rows that the sliding rule passes, and replacing them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "refresh/apply/stretch.h"

struct Stretches
{
	Output *output;
	int64 number;
	RowSet *rows; /* WINDOW_ROWS */
	RowSet *held; /* with each row's key and place */
	Netting
		*difference; /* of the stored rows that are replaced, and their new versions */
	Netting *inputs; /* of rows that have changes among them; NULL between those */

	RowCallback on_each;
	void *arg;

	/* Room for the stored columns and two more */
	Datum *values;
	bool *nulls;
};

Stretches *
mm_stretches_begin(Output *output)
{
	static const Column key = {"key", INT8OID, -1, InvalidOid};
	static const Column place = {"place", TIDOID, -1, InvalidOid};
	Stretches *stretches = palloc0(sizeof(Stretches));

	stretches->output = output;
	stretches->rows = mm_rows_create(output->stage->slide->window_columns);
	stretches->held = mm_rows_create(list_concat_copy(
		output->stage->stored,
		list_make2(unconstify(Column *, &key), unconstify(Column *, &place))));
	stretches->difference = mm_netting_begin(output->desc, output->columns);
	stretches->values = palloc(sizeof(Datum) * (output->columns + 2));
	stretches->nulls = palloc0(output->columns + 2);
	return stretches;
}

static void
add_row(Stretches *stretches, RowSet *set, const Datum *values, const bool *nulls,
		Datum first, Datum second)
{
	int columns = stretches->output->columns;

	memcpy(stretches->values, values, sizeof(Datum) * columns);
	memcpy(stretches->nulls, nulls, columns);
	stretches->values[columns] = first;
	stretches->values[columns + 1] = second;
	mm_rows_add(set, stretches->values, stretches->nulls);
}

static void
add_window_row(Stretches *stretches, const Datum *values, const bool *nulls,
			   WindowRole role)
{
	add_row(stretches, stretches->rows, values, nulls, Int64GetDatum(stretches->number),
			Int64GetDatum(role));
}

static void
retract(Stretches *stretches, const TupleTableSlot *row, int64 key, ItemPointer place)
{
	mm_netting_add(stretches->difference, &key, row->tts_values, row->tts_isnull, -1,
				   place);
}

static int64
key_of(const Stretches *stretches, TupleTableSlot *stored)
{
	return mm_stored_key(stretches->output->writer, stored);
}

void
mm_stretch_keep(Stretches *stretches, TupleTableSlot *stored, WindowRole role)
{
	add_window_row(stretches, stored->tts_values, stored->tts_isnull, role);
	if (role == ROW_REPLACED)
		retract(stretches, stored, key_of(stretches, stored), &stored->tts_tid);
}

void
mm_stretch_hold(Stretches *stretches, TupleTableSlot *stored)
{
	add_row(stretches, stretches->held, stored->tts_values, stored->tts_isnull,
			Int64GetDatum(key_of(stretches, stored)), PointerGetDatum(&stored->tts_tid));
}

static void
release_held(Stretches *stretches, WindowRole role)
{
	int columns = stretches->output->columns;
	TupleTableSlot *row;

	if (mm_rows_count(stretches->held) == 0)
		return;
	for (row = mm_rows_first(stretches->held); !TupIsNull(row);
		 mm_rows_next(stretches->held, row))
	{
		CHECK_FOR_INTERRUPTS();
		add_window_row(stretches, row->tts_values, row->tts_isnull, role);
		if (role == ROW_REPLACED)
			retract(stretches, row, DatumGetInt64(row->tts_values[columns]),
					(ItemPointer) DatumGetPointer(row->tts_values[columns + 1]));
	}
	ExecDropSingleTupleTableSlot(row);
	mm_rows_clear(stretches->held);
}

void
mm_stretch_replace_held(Stretches *stretches)
{
	release_held(stretches, ROW_REPLACED);
}

void
mm_stretch_end(Stretches *stretches)
{
	release_held(stretches, ROW_MARGIN);
	stretches->number++;
}

static void
net_inputs(Stretches *stretches, const TupleTableSlot *row, int weight)
{
	const Output *output = stretches->output;

	if (stretches->inputs == NULL)
		stretches->inputs = mm_netting_begin(output->desc, output->columns);
	for (int i = 0; i < output->columns; i++)
		stretches->nulls[i] =
			row->tts_isnull[i] || !bms_is_member(i + 1, output->stage->slide->inputs);
	mm_netting_add(stretches->inputs, NULL, row->tts_values, stretches->nulls, weight,
				   NULL);
}

void
mm_stretch_net_stored(Stretches *stretches, TupleTableSlot *stored)
{
	retract(stretches, stored, key_of(stretches, stored), &stored->tts_tid);
	net_inputs(stretches, stored, 1);
}

void
mm_stretch_net_change(Stretches *stretches, const TupleTableSlot *change)
{
	net_inputs(stretches, change, mm_change_weight(change));
}

static void
add_net_row(const NetRow *row, void *arg)
{
	Stretches *stretches = arg;

	if (row->weight < 0)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("table \"%s\" lacks a row that its changes delete",
							   get_rel_name(stretches->output->relid))));
	for (int64 copy = 0; copy < row->weight; copy++)
	{
		CHECK_FOR_INTERRUPTS();
		add_window_row(stretches, row->values, row->nulls, ROW_REPLACED);
		if (stretches->on_each != NULL)
			stretches->on_each(row->values, row->nulls, stretches->arg);
	}
}

void
mm_stretch_replace_netted(Stretches *stretches, RowCallback on_each, void *arg)
{
	stretches->on_each = on_each;
	stretches->arg = arg;
	mm_netting_finish(stretches->inputs, add_net_row, stretches);
	stretches->inputs = NULL;
}

static void
net_computed_row(Datum *values, bool *nulls, void *arg)
{
	Stretches *stretches = arg;
	int64 key = mm_output_key(stretches->output, values, nulls);

	mm_netting_add(stretches->difference, &key, values, nulls, 1, NULL);
}

void
mm_stretches_finish(Stretches *stretches, QueryEnvironment *environment)
{
	Output *output = stretches->output;

	mm_rows_publish(stretches->rows, WINDOW_ROWS, environment);
	mm_output_compute(
		output,
		mm_stage_recompute_query(output->job->binding->program, output->stage, NULL),
		environment,
		&(Consumer){output->desc, output->columns, net_computed_row, stretches});
	mm_writer_apply(output->writer, stretches->difference);
	mm_rows_free(stretches->rows);
	mm_rows_free(stretches->held);
}
