/*
 * running.c
 *		A sliding stage's running totals, followed row by row to see how far a change
 *goes.
 *
 * A player who climbs ten places changes ten ranks, and a small value does not move a
 * running maximum.  Once the totals are again those stored, the rest of the partition
 * stands.  These values decide only that; the stage's query computes what is stored.
 */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "common/lists.h"
#include "refresh/apply/running.h"

typedef struct Accumulator
{
	const Running *running;
	FmgrInfo merge;
	Form_pg_attribute column;
	Datum value;
	bool isnull;
} Accumulator;

struct RunningTotals
{
	MemoryContext memory;
	List *accumulators;
	bool has_new_start; /* the partition's first row may be another */
	bool group_has_rows;
};

RunningTotals *
mm_running_begin(const Output *output)
{
	RunningTotals *totals = palloc0(sizeof(RunningTotals));

	totals->memory = CurrentMemoryContext;
	foreach_item(Running, running, output->stage->slide->running)
	{
		Accumulator *total = palloc0(sizeof(Accumulator));

		total->running = running;
		total->column = TupleDescAttr(output->desc, running->total - 1);
		total->isnull = true;
		if (OidIsValid(running->merge))
			fmgr_info(running->merge, &total->merge);
		totals->accumulators = lappend(totals->accumulators, total);
	}
	return totals;
}

static void
set_value(const RunningTotals *totals, Accumulator *total, Datum value, bool isnull)
{
	MemoryContext caller = MemoryContextSwitchTo(totals->memory);

	if (!isnull)
		value = datumCopy(value, total->column->attbyval, total->column->attlen);
	if (!total->isnull && !total->column->attbyval)
		pfree(DatumGetPointer(total->value));
	total->value = value;
	total->isnull = isnull;
	MemoryContextSwitchTo(caller);
}

void
mm_running_resume(RunningTotals *totals, const TupleTableSlot *stored)
{
	totals->has_new_start = stored == NULL;
	foreach_item(Accumulator, total, totals->accumulators)
	{
		int column = total->running->total - 1;

		set_value(totals, total, stored ? stored->tts_values[column] : (Datum) 0,
				  stored == NULL || stored->tts_isnull[column]);
	}
}

static void
merge(const RunningTotals *totals, Accumulator *total, Datum step)
{
	set_value(totals, total,
			  total->isnull ? step
							: FunctionCall2Coll(&total->merge, total->running->collation,
												total->value, step),
			  false);
}

void
mm_running_add(Datum *values, bool *nulls, void *arg)
{
	RunningTotals *totals = arg;

	foreach_item(Accumulator, total, totals->accumulators)
	{
		const Running *running = total->running;

		if (running->kind == RUNNING_MERGE && !nulls[running->step - 1])
			merge(totals, total, values[running->step - 1]);
		else if (running->kind == RUNNING_ROWS ||
				 (running->kind == RUNNING_GROUPS && !totals->group_has_rows))
			merge(totals, total, Int64GetDatum(1));
	}
	totals->group_has_rows = true;
}

void
mm_running_end_group(RunningTotals *totals)
{
	totals->group_has_rows = false;
}

bool
mm_running_agree(const RunningTotals *totals, const TupleTableSlot *stored)
{
	foreach_item(Accumulator, total, totals->accumulators)
	{
		int column = total->running->total - 1;

		if (total->running->kind == RUNNING_FIRST
				? totals->has_new_start
				: total->isnull != stored->tts_isnull[column] ||
					  (!total->isnull &&
					   !datum_image_eq(total->value, stored->tts_values[column],
									   total->column->attbyval, total->column->attlen)))
			return false;
	}
	return true;
}
