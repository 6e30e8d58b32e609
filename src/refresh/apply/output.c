/*
 * output.c
 *		One of a job's tables, open for writing, and all that follows its changes.
 */
#include "postgres.h"

#include "common/lists.h"
#include "query/signature.h"
#include "refresh/apply/output.h"
#include "refresh/apply/queue.h"
#include "refresh/apply/retention.h"

/* Readers get the visible columns, and then the key if they use it. */
static void
hand_on(const Output *output, TupleTableSlot *row, int weight)
{
	int visible = output->stage->visible;
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	memcpy(values, row->tts_values, sizeof(Datum) * visible);
	memcpy(nulls, row->tts_isnull, visible);
	values[visible] = Int64GetDatum(mm_stored_key(output->writer, row));
	nulls[visible] = false;
	mm_changes_add(output->handed_on, values, nulls, weight);
}

static void
observe(TupleTableSlot *row, int weight, void *arg)
{
	Output *output = arg;
	HistoryEntry *outcome = output->job->outcome;

	output->growth += weight;
	if (output->handed_on != NULL)
		hand_on(output, row, weight);
	if (output->retained != NULL)
		mm_retention_add(output->retained, row, weight, outcome->data_timestamp);
	mm_queues_add(output->queues, row->tts_values, row->tts_isnull, weight);
	if (output->is_own && weight > 0 && output->job->arrivals != NULL)
		mm_rows_add(output->job->arrivals, row->tts_values, row->tts_isnull);
	if (output->is_own && weight > 0)
		outcome->rows_inserted++;
	else if (output->is_own)
		outcome->rows_deleted++;
}

static KeyHasher *
key_hashers(const Stage *stage)
{
	KeyHasher *hashers = palloc(sizeof(KeyHasher) * list_length(stage->keys));

	foreach_item(Column, column, mm_stage_key_columns(stage))
		mm_key_hasher_init(&hashers[item_index(column)], column->type, column->collation,
						   CurrentMemoryContext);
	return hashers;
}

Output *
mm_output_open(Job *job, const Table *table, const Stage *stage)
{
	Output *output = palloc0(sizeof(Output));
	int visible =
		stage ? stage->visible : list_length(job->binding->resolution->analysis->columns);

	if (!OidIsValid(table->relid))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not refresh model %s, because it was altered meanwhile",
						job->version->model)));
	output->job = job;
	output->stage = stage;
	output->relid = table->relid;
	output->is_own = table == llast(job->binding->tables);
	output->columns = stage ? list_length(stage->stored) : visible;
	output->hashers = stage ? key_hashers(stage) : NULL;
	if (output->is_own)
		output->queues = mm_queues_open_for_refresh(
			job->version, job->model, job->binding->resolution->analysis->columns,
			job->is_new);
	if (output->is_own)
		output->freeze = mm_freeze_begin(job->binding, job->outcome->data_timestamp,
										 job->is_new, job->legacy);
	output->retained = output->is_own ? mm_retention_open(job) : NULL;
	output->writer = mm_writer_open(table->relid, output->columns, visible);
	output->desc = mm_writer_desc(output->writer);
	if (stage != NULL && mm_writer_stores_keys(output->writer))
		output->identifying = stage->identifying;

	/* Any so far are those of a method that failed. */
	if (output->is_own && job->arrivals != NULL)
		tuplestore_clear(job->arrivals->rows);
	mm_writer_observe(output->writer, observe, output);
	return output;
}

static void
require_assumptions(const Job *job)
{
	if (!mm_assumptions_hold(job->binding->survey))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("a function, type or schema changed during the refresh")));
}

void
mm_output_require_assumptions(const Output *output)
{
	require_assumptions(output->job);
}

/*
 * A function may be replaced during one statement and put back during a later one.  A
 * check at the end of the refresh would miss that, so each statement has its own.
 */
void
mm_stage_compute(const Job *job, const Stage *stage, const char *sql,
				 QueryEnvironment *environment, const Consumer *consumer)
{
	require_assumptions(job);

	/* The statements of a stage that reads the clock name an instant, and never recur. */
	if (environment != NULL && stage->ticks == NIL)
		mm_plans_execute(job->binding->plans, sql, environment, consumer);
	else
		mm_execute_sql(sql, environment, consumer);
	require_assumptions(job);
}

void
mm_output_compute(const Output *output, const char *sql, QueryEnvironment *environment,
				  const Consumer *consumer)
{
	mm_stage_compute(output->job, output->stage, sql, environment, consumer);
}

void
mm_output_close(Output *output)
{
	mm_writer_close(output->writer);
	if (output->retained != NULL)
		mm_writer_close(output->retained);
	mm_queues_close(output->queues);
	mm_see_own_writes();
}

int64
mm_output_key(const Output *output, const Datum *values, const bool *nulls)
{
	int64 hash = 0;

	if (output->identifying != NIL)
		return mm_identifying_key(output->desc, output->identifying, values, nulls);
	if (output->stage == NULL || mm_stage_is_keyed_by_image(output->stage))
		return mm_image_hash(output->desc, output->columns, values, nulls);
	foreach_item(Key, key, output->stage->keys)
		hash = mm_key_hash_add(hash, &output->hashers[item_index(key)],
							   values[key->column - 1], nulls[key->column - 1]);
	return hash;
}

/* The netting hashes the whole row anyway, and can take that for the key. */
void
mm_output_net(const Output *output, Netting *netting, const Datum *values,
			  const bool *nulls, int weight)
{
	bool by_whole_row =
		output->identifying == NIL &&
		(output->stage == NULL || mm_stage_is_keyed_by_image(output->stage));
	int64 key = by_whole_row ? 0 : mm_output_key(output, values, nulls);

	mm_netting_add(netting, by_whole_row ? NULL : &key, values, nulls, weight, NULL);
}
