/*
 * rebuild.c
 *		Full refreshes.
 *
 * They too write only the difference, so that readers go on undisturbed and
 * the models downstream see a small change.
 */
#include "postgres.h"

#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "common/lists.h"
#include "query/instant.h"
#include "refresh/apply/output.h"
#include "refresh/apply/rebuild.h"
#include "refresh/apply/rounds.h"
#include "refresh/binding/storage.h"
#include "refresh/rows/execute.h"

typedef struct Reconciliation
{
	const Output *output; /* NULL if the rows are only to be counted */
	Netting *netting;
	const Freeze *freeze;
} Reconciliation;

static void
insert_row(Datum *values, bool *nulls, void *arg)
{
	const Output *output = arg;

	mm_writer_insert(output->writer, mm_output_key(output, values, nulls), values, nulls);
}

static bool
has_keys(const Reconciliation *comparison)
{
	return comparison->output != NULL && comparison->output->stage != NULL;
}

static void
net_computed_row(Datum *values, bool *nulls, void *arg)
{
	Reconciliation *comparison = arg;

	if (comparison->output != NULL)
		mm_output_net(comparison->output, comparison->netting, values, nulls, 1);
	else
		mm_netting_add(comparison->netting, NULL, values, nulls, 1, NULL);
}

static bool
net_stored_row(TupleTableSlot *row, void *arg)
{
	Reconciliation *comparison = arg;
	int64 key = has_keys(comparison) ? mm_stored_key(comparison->output->writer, row) : 0;

	if (!mm_freeze_keeps(comparison->freeze, row))
		mm_netting_add(comparison->netting, has_keys(comparison) ? &key : NULL,
					   row->tts_values, row->tts_isnull, -1, &row->tts_tid);
	return true;
}

static char *
in_clustered_order(const Job *job, const char *query)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT * FROM (%s) AS %s (", query,
					 quote_identifier(job->model->table));
	foreach_item(Column, column, job->binding->resolution->analysis->columns)
		appendStringInfo(&sql, "%s%s", item_index(column) > 0 ? ", " : "",
						 quote_identifier(column->name));
	appendStringInfoString(&sql, ") ORDER BY ");
	foreach_item(char, expression, job->model->clustered_by)
		appendStringInfo(&sql, "%s(%s)", item_index(expression) > 0 ? ", " : "",
						 expression);
	return sql.data;
}

static void
compute(const Output *output, bool ordered, const Consumer *consumer)
{
	const Job *job = output->job;
	const Query *query = job->binding->resolution->analysis->query;
	char *sql = NULL;

	mm_freeze_inherit(output->freeze, consumer);
	consumer = mm_freeze_filter(output->freeze, consumer);
	if (output->stage != NULL && output->stage->rule == RULE_RECURSIVE)
	{
		mm_compute_recursive(output, consumer);
		return;
	}
	if (output->stage != NULL)
		sql = mm_stage_query(job->binding->program, output->stage);
	if (ordered)
		sql = in_clustered_order(job, sql ? sql : mm_deparse_query(query));
	if (output->stage != NULL)
		mm_output_compute(output, sql, NULL, consumer);
	else if (sql != NULL)
		mm_execute_query(
			parse_analyze_fixedparams(linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql,
									  NULL, 0, NULL),
			sql, consumer);
	else
		mm_execute_query(query, job->model->query, consumer);
}

static void
load(Output *output)
{
	const Job *job = output->job;
	Consumer consumer = {output->desc, output->columns, insert_row, output};
	int level = NewGUCNestLevel();

	if (job->is_new || !output->is_own)
		mm_writer_load_unseen(output->writer);
	if (!mm_writer_loads_in_bulk(output->writer))
		mm_identity_set("max_parallel_workers_per_gather", "0");
	compute(output, output->is_own && job->model->clustered_by != NIL, &consumer);
	AtEOXact_GUC(false, level);
}

static void
write_difference(Output *output)
{
	Reconciliation comparison = {output, mm_netting_begin(output->desc, output->columns),
								 output->freeze};

	compute(output, false,
			&(Consumer){output->desc, output->columns, net_computed_row, &comparison});
	mm_scan_table(output->relid, net_stored_row, &comparison);
	mm_writer_apply(output->writer, comparison.netting);
}

static bool
correct_key(TupleTableSlot *row, void *arg)
{
	const Output *output = arg;
	int64 key = mm_output_key(output, row->tts_values, row->tts_isnull);

	if (key != mm_stored_key(output->writer, row))
		mm_writer_set_key(output->writer, row, key);
	return true;
}

/*
 * A restore, a release, a new index or a reload can give a row another key.  Left to the
 * comparison, every such row would be reported as deleted and inserted.
 */
static void
correct_keys(Job *job, const Table *table)
{
	Output *output = mm_output_open(job, table, table->stage);

	mm_scan_table(table->relid, correct_key, output);
	mm_output_close(output);
}

static void
fill(Job *job, const Table *table, const Stage *stage)
{
	Output *output = mm_output_open(job, table, stage);

	/*
	 * A new table holds no rows, though an attempt that was rolled back may have left
	 * it pages.
	 */
	if (mm_writer_is_empty(output->writer) || (output->is_own && job->is_new))
		load(output);
	else
		write_difference(output);
	mm_output_close(output);
	mm_storage_note_growth(table, output->growth);
	if (stage != NULL)
		mm_storage_index(job->binding, table);
}

/* Stages spell out as joins what the planner could otherwise have ordered freely. */
void
mm_rebuild(Job *job)
{
	mm_identity_set("join_collapse_limit", "12");
	mm_identity_set("from_collapse_limit", "12");
	mm_storage_index_parents(job->binding);
	if (!job->is_new &&
		(!mm_summary_has_digest(&job->last, job->binding) || !job->last.stages_filled))
		correct_keys(job, llast(job->binding->tables));
	foreach_item(Table, table, job->binding->tables)
		fill(job, table, table->stage);
}

void
mm_reload(Job *job)
{
	fill(job, llast(job->binding->tables), NULL);
}

static void
count_difference(const NetRow *row, void *count)
{
	*(int64 *) count += row->weight > 0 ? row->weight : -row->weight;
}

int64
mm_count_differences(const Binding *binding, const Model *model)
{
	const Analysis *analysis = binding->resolution->analysis;
	int columns = list_length(analysis->columns);
	TupleDesc desc = mm_describe_columns(analysis->columns);
	Reconciliation comparison = {NULL, mm_netting_begin(desc, columns),
								 mm_freeze_begin(binding, mm_instant(), false, NULL)};
	int64 count = 0;

	mm_execute_query(
		analysis->query, model->query,
		mm_freeze_filter(comparison.freeze,
						 &(Consumer){desc, columns, net_computed_row, &comparison}));
	mm_scan_table(((Table *) llast(binding->tables))->relid, net_stored_row, &comparison);
	mm_netting_finish(comparison.netting, count_difference, &count);
	return count;
}
