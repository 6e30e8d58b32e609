/*
 * aside.c
 *		Running the steps of a join that takes several statements.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "common/lists.h"
#include "common/names.h"
#include "refresh/apply/aside.h"
#include "refresh/apply/output.h"

typedef struct Aside
{
	Stepper stepper;
	const Job *job;
	const Stage *stage;
	QueryEnvironment *environment;
	List *names;
	List *sets; /* the RowSet of each */

	/* Of the step being taken */
	const JoinStep *step;
	Netting *netting;
} Aside;

static void
net_row(Datum *values, bool *nulls, void *arg)
{
	Aside *aside = arg;
	int weight = DatumGetInt32(values[list_length(aside->step->columns)]);

	mm_netting_add(aside->netting, NULL, values, nulls,
				   aside->step->is_distinct ? 1 : weight, NULL);
}

static void
keep_row(const NetRow *row, void *arg)
{
	Aside *aside = arg;
	int64 copies = aside->step->is_distinct ? 1 : Max(row->weight, -row->weight);

	for (; copies > 0; copies--)
	{
		CHECK_FOR_INTERRUPTS();
		mm_changes_add(llast(aside->sets), row->values, row->nulls,
					   row->weight > 0 ? 1 : -1);
	}
}

static void
discard(Aside *aside, List *names)
{
	for (int i = list_length(aside->names) - 1; i >= 0; i--)
		if (mm_names_contain(names, list_nth(aside->names, i)))
		{
			unregister_ENR(aside->environment, list_nth(aside->names, i));
			mm_rows_free(list_nth(aside->sets, i));
			aside->names = list_delete_nth_cell(aside->names, i);
			aside->sets = list_delete_nth_cell(aside->sets, i);
		}
}

static bool
take_step(Stepper *stepper, const JoinStep *step)
{
	Aside *aside = (Aside *) stepper;
	Column weight = {WEIGHT_COLUMN, INT4OID, -1, InvalidOid};
	RowSet *rows = mm_rows_create(lappend(list_copy(step->columns), &weight));

	aside->step = step;
	aside->names = lappend(aside->names, step->name);
	aside->sets = lappend(aside->sets, rows);
	if (step->sql != NULL)
	{
		aside->netting = mm_netting_begin(rows->desc, list_length(step->columns));
		mm_stage_compute(aside->job, aside->stage, step->sql, aside->environment,
						 &(Consumer){rows->desc, rows->desc->natts, net_row, aside});
		mm_netting_finish(aside->netting, keep_row, aside);
	}
	discard(aside, step->last_reads);
	mm_rows_publish(rows, step->name, aside->environment);
	return mm_rows_count(rows) > 0;
}

Stepper *
mm_aside_begin(const Job *job, const Stage *stage, QueryEnvironment *environment)
{
	Aside *aside = palloc(sizeof(Aside));

	*aside = (Aside){{take_step}, job, stage, environment};
	return &aside->stepper;
}

void
mm_aside_end(Stepper *stepper)
{
	Aside *aside = (Aside *) stepper;

	discard(aside, list_copy(aside->names));
	pfree(aside);
}
