/*
 * maintain.c
 *		Incremental refreshes: each stage in turn applies its rule to the
 *		changes of its inputs, and hands its own change on.
 */
#include "postgres.h"

#include "common/lists.h"
#include "refresh/apply/aside.h"
#include "refresh/apply/maintain.h"
#include "refresh/apply/pending.h"
#include "refresh/apply/recompute.h"
#include "refresh/apply/rounds.h"
#include "refresh/apply/slide.h"
#include "refresh/binding/storage.h"

#define MANY_CHANGES 30000

typedef struct Maintenance
{
	Job *job;
	QueryEnvironment *environment;
	Bitmapset *changed; /* the ids of the Inputs published there */
	int64 rows;			/* in all their changes */
	List *changes;		/* their RowSets */
} Maintenance;

/* What the callbacks of a rule work on */
typedef struct Application
{
	Output *output;
	Netting *netting;
	Recomputation *recomputation;
} Application;

/*
 * A change is small and the pages it touches are mostly cached, so lookups are
 * far cheaper than the defaults suppose, and compiling or sorting is not worth
 * starting.  Joins must collapse for the change to be able to drive them.
 */
void
mm_plan_for_small_changes(void)
{
	mm_identity_set("jit", "off");
	mm_identity_set("seq_page_cost", "0.25");
	mm_identity_set("random_page_cost", "0.25");
	mm_identity_set("enable_mergejoin", "off");
	mm_identity_set("enable_nestloop", "on");
	mm_identity_set("enable_indexscan", "on");
	mm_identity_set("join_collapse_limit", "100");
	mm_identity_set("from_collapse_limit", "100");
}

static void
publish(Maintenance *maintenance, const Input *input, RowSet *changes)
{
	maintenance->changes = lappend(maintenance->changes, changes);
	if (mm_rows_count(changes) == 0)
		return;
	maintenance->rows += mm_rows_count(changes);
	mm_rows_publish(changes, input->changes, maintenance->environment);
	maintenance->changed = bms_add_member(maintenance->changed, input->id);
}

static void
net_weighted_row(Datum *values, bool *nulls, void *arg)
{
	Application *application = arg;

	mm_output_net(application->output, application->netting, values, nulls,
				  DatumGetInt32(values[application->output->columns]));
}

static void
apply_linear(Output *output, const char *sql, QueryEnvironment *environment)
{
	Application application = {output, mm_netting_begin(output->desc, output->columns)};

	mm_output_compute(
		output, sql, environment,
		mm_freeze_filter(output->freeze, &(Consumer){output->desc, output->columns,
													 net_weighted_row, &application}));
	mm_writer_apply(output->writer, application.netting);
}

static void
note_affected_key(Datum *values, bool *nulls, void *recomputation)
{
	mm_recomputation_add(recomputation, values, nulls);
}

static void
apply_keyed(Output *output, const char *sql, QueryEnvironment *environment)
{
	Recomputation *recomputation = mm_recomputation_begin(output);
	TupleDesc keys = mm_describe_columns(mm_stage_key_columns(output->stage));

	mm_output_compute(output, sql, environment,
					  &(Consumer){keys, keys->natts, note_affected_key, recomputation});
	mm_recomputation_finish(recomputation, environment);
}

static void
recompute_group(Application *application, const Datum *values, const bool *nulls)
{
	List *keys = application->output->stage->keys;
	Datum *key_values = palloc(sizeof(Datum) * list_length(keys));
	bool *key_nulls = palloc(list_length(keys));

	foreach_item(Key, key, keys)
	{
		key_values[item_index(key)] = values[key->column - 1];
		key_nulls[item_index(key)] = nulls[key->column - 1];
	}
	mm_recomputation_add(application->recomputation, key_values, key_nulls);
}

static void
write_group(Datum *values, bool *nulls, void *arg)
{
	Application *application = arg;
	Output *output = application->output;
	ItemPointer place = nulls[output->columns]
							? NULL
							: (ItemPointer) DatumGetPointer(values[output->columns]);
	Verdict verdict = DatumGetInt32(values[output->columns + 1]);

	if (verdict == GROUP_NEEDS_RECOMPUTING)
		recompute_group(application, values, nulls);
	else if (verdict == GROUP_STANDS && place != NULL)
		mm_writer_update(output->writer, place, values, nulls);
	else if (verdict == GROUP_STANDS)
		mm_writer_insert(output->writer, mm_output_key(output, values, nulls), values,
						 nulls);
	else if (place != NULL)
		mm_writer_delete(output->writer, place);
}

static void
apply_totals(Output *output, const char *sql, QueryEnvironment *environment)
{
	Application application = {output, NULL, mm_recomputation_begin(output)};

	mm_output_compute(
		output, sql, environment,
		&(Consumer){output->desc, output->columns, write_group, &application});
	mm_recomputation_finish(application.recomputation, environment);
}

static void
maintain_stage(Maintenance *maintenance, const Table *table, Stepper *stepper)
{
	Job *job = maintenance->job;
	const Stage *stage = table->stage;
	char *sql = mm_stage_advance_query(job->binding->program, stage, maintenance->changed,
									   maintenance->rows > MANY_CHANGES,
									   job->version->data_timestamp, stepper);
	Output *output;

	if (sql == NULL)
		return;
	output = mm_output_open(job, table, stage);
	if (!output->is_own)
		output->handed_on = mm_changes_create(stage->result);

	if (stage->rule == RULE_LINEAR)
		apply_linear(output, sql, maintenance->environment);
	else if (stage->rule == RULE_KEYED)
		apply_keyed(output, sql, maintenance->environment);
	else if (stage->rule == RULE_SLIDING)
		mm_apply_sliding(output, sql, maintenance->environment);
	else if (stage->rule == RULE_RECURSIVE)
		mm_apply_recursive(output, sql, maintenance->environment);
	else
		apply_totals(output, sql, maintenance->environment);

	mm_output_close(output);
	mm_storage_note_growth(table, output->growth);
	if (!output->is_own)
		publish(maintenance, stage->result, output->handed_on);
}

void
mm_maintain(Job *job)
{
	Maintenance maintenance = {job, create_queryEnv()};

	mm_plan_for_small_changes();
	foreach_item(Input, input, job->binding->program->inputs)
		publish(&maintenance, input, mm_pending_changes(job, input));
	foreach_item(Table, table, job->binding->tables)
	{
		Stepper *stepper = mm_aside_begin(job, table->stage, maintenance.environment);

		maintain_stage(&maintenance, table, stepper);
		mm_aside_end(stepper);
	}
	foreach_item(RowSet, changes, maintenance.changes)
		mm_rows_free(changes);
}
