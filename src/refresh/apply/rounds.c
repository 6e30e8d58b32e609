/*
 * rounds.c
 *		The recursive rule: carrying a change from each round to the next.
 *
 * The change to a round has two parts.  The seeds are what the changed inputs make
 * of the stored rows of the round before.  The rest is what the current inputs make
 * of the change to that round.
 *
 * Move a node under its own descendant, and its retraction and its insertion would
 * chase each other round the cycle for ever.  Taken in order of rounds and netted in
 * each, they are the true difference, which ends where the old and new results do.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "refresh/apply/derivations.h"
#include "refresh/apply/rounds.h"
#include "refresh/rows/endless.h"

/* The step is planned again when a round is so many times larger or smaller. */
#define REPLANNING_RATIO 4

typedef struct Rounds
{
	const Output *output;
	QueryEnvironment *environment;
	TupleDesc desc; /* of the stored columns */
	int64 round;
	double bytes;
	Netting *netting; /* of the seeds, and then of each round */

	RowSet *seeds;		  /* netted, in order of rounds */
	TupleTableSlot *seed; /* the next */
	RowSet *last_change;  /* to the round before */

	char *step;
	PlannedStmt *plan;
	int64 planned_rows;
	MemoryContext plan_memory;

	/* Rows go to the first for UNION, and otherwise to one of the others. */
	Derivations *derivations;
	Netting *change;
	const Consumer *consumer;
} Rounds;

/* Readers may want the key after the stored columns, but the step does not. */
static void
add_change(RowSet *changes, int columns, const Datum *values, const bool *nulls,
		   int64 weight)
{
	Datum row_values[MaxTupleAttributeNumber];
	bool row_nulls[MaxTupleAttributeNumber];

	memcpy(row_values, values, sizeof(Datum) * columns);
	memcpy(row_nulls, nulls, columns);
	row_values[columns] = (Datum) 0;
	row_nulls[columns] = true;
	for (int64 copies = weight > 0 ? weight : -weight; copies > 0; copies--)
	{
		CHECK_FOR_INTERRUPTS();
		mm_changes_add(changes, row_values, row_nulls, weight > 0 ? 1 : -1);
	}
}

static void
net_row(Rounds *rounds, Datum *values, bool *nulls, int weight)
{
	int64 round = DatumGetInt64(values[STORED_ROUND]);

	if (weight > 0)
		mm_check_recursion_size(&rounds->bytes, rounds->desc, values, nulls);
	mm_netting_add(rounds->netting, &round, values, nulls, weight, NULL);
}

static void
net_anchor_row(Datum *values, bool *nulls, void *rounds)
{
	net_row(rounds, values, nulls, 1);
}

static void
net_weighted_row(Datum *values, bool *nulls, void *arg)
{
	Rounds *rounds = arg;

	net_row(rounds, values, nulls, DatumGetInt32(values[rounds->output->columns]));
}

static void
keep_seed(const NetRow *row, void *arg)
{
	Rounds *rounds = arg;

	add_change(rounds->seeds, rounds->output->columns, row->values, row->nulls,
			   row->weight);
}

static void
pass_to_next_round(const NetRow *row, void *arg)
{
	Rounds *rounds = arg;

	if (row->weight > 0)
		mm_check_recursion_depth(rounds->round);
	add_change(rounds->last_change, rounds->output->columns, row->values, row->nulls,
			   row->weight);
}

static void
take_net_row(const NetRow *row, void *arg)
{
	Rounds *rounds = arg;

	if (rounds->derivations != NULL)
	{
		mm_derivations_add(rounds->derivations, row);
		return;
	}
	pass_to_next_round(row, rounds);
	for (int64 copies = row->weight > 0 ? row->weight : -row->weight; copies > 0;
		 copies--)
		if (rounds->consumer != NULL)
			rounds->consumer->callback(row->values, row->nulls, rounds->consumer->arg);
		else
			mm_netting_add(rounds->change, NULL, row->values, row->nulls,
						   row->weight > 0 ? 1 : -1, NULL);
}

/* A chain can have a hundred thousand rounds, too many to plan each. */
static void
plan_step(Rounds *rounds)
{
	int64 rows = mm_rows_count(rounds->last_change);
	MemoryContext previous;

	if (rows <= rounds->planned_rows * REPLANNING_RATIO &&
		rows * REPLANNING_RATIO >= rounds->planned_rows)
		return;
	MemoryContextReset(rounds->plan_memory);
	previous = MemoryContextSwitchTo(rounds->plan_memory);
	rounds->plan = mm_plan_sql(rounds->step, rounds->environment);
	rounds->planned_rows = rows;
	MemoryContextSwitchTo(previous);
}

static void
run_step(Rounds *rounds)
{
	const Output *output = rounds->output;
	const char *name = output->stage->result->changes;

	mm_rows_publish(rounds->last_change, name, rounds->environment);
	plan_step(rounds);
	mm_execute_plan(rounds->plan, rounds->step, rounds->environment,
					&(Consumer){output->desc, output->columns, net_weighted_row, rounds});
	mm_output_require_assumptions(output);
	unregister_ENR(rounds->environment, name);
	mm_rows_clear(rounds->last_change);
}

static int64
round_of_next_seed(const Rounds *rounds)
{
	return TupIsNull(rounds->seed)
			   ? NO_ROUND
			   : DatumGetInt64(rounds->seed->tts_values[STORED_ROUND]);
}

static void
run_round(Rounds *rounds)
{
	TupleTableSlot *seed = rounds->seed;

	rounds->netting = mm_netting_begin(rounds->output->desc, rounds->output->columns);
	if (mm_rows_count(rounds->last_change) > 0)
		run_step(rounds);
	for (; round_of_next_seed(rounds) == rounds->round; mm_rows_next(rounds->seeds, seed))
		mm_netting_add(rounds->netting, &rounds->round, seed->tts_values,
					   seed->tts_isnull, mm_change_weight(seed), NULL);
	mm_netting_finish(rounds->netting, take_net_row, rounds);
	if (rounds->derivations != NULL)
		mm_derivations_settle(rounds->derivations, rounds->round, pass_to_next_round,
							  rounds);
}

static int64
next_round(const Rounds *rounds)
{
	int64 due =
		rounds->derivations ? mm_derivations_next_round(rounds->derivations) : NO_ROUND;

	if (mm_rows_count(rounds->last_change) > 0)
		return rounds->round + 1;
	return Min(due, round_of_next_seed(rounds));
}

static void
find_seeds(Rounds *rounds, const char *sql, RowCallback callback)
{
	const Output *output = rounds->output;

	rounds->desc = mm_describe_columns(output->stage->stored);
	rounds->seeds = mm_changes_create(output->stage->result);
	rounds->netting = mm_netting_begin(output->desc, output->columns);
	mm_output_compute(output, sql, rounds->environment,
					  &(Consumer){output->desc, output->columns, callback, rounds});
	mm_netting_finish(rounds->netting, keep_seed, rounds);
	rounds->seed = mm_rows_first(rounds->seeds);
}

static void
run_rounds(Rounds *rounds)
{
	const Stage *stage = rounds->output->stage;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory = AllocSetContextCreate(caller, "round", ALLOCSET_DEFAULT_SIZES);

	rounds->plan_memory = AllocSetContextCreate(caller, "step", ALLOCSET_DEFAULT_SIZES);
	rounds->last_change = mm_changes_create(stage->result);
	rounds->step = mm_stage_change_query(rounds->output->job->binding->program, stage,
										 bms_make_singleton(stage->result->id), false);
	MemoryContextSwitchTo(memory);
	while ((rounds->round = next_round(rounds)) != NO_ROUND)
	{
		CHECK_FOR_INTERRUPTS();
		run_round(rounds);
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	MemoryContextDelete(rounds->plan_memory);
	mm_rows_free(rounds->last_change);
	mm_rows_free(rounds->seeds);
}

void
mm_apply_recursive(Output *output, const char *sql, QueryEnvironment *environment)
{
	Rounds rounds = {output, environment};

	if (output->stage->keys != NIL)
		rounds.derivations = mm_derivations_begin(output, true);
	else
		rounds.change = mm_netting_begin(output->desc, output->columns);
	find_seeds(&rounds, sql, net_weighted_row);
	run_rounds(&rounds);
	if (rounds.derivations != NULL)
		mm_derivations_finish(rounds.derivations, NULL);
	else
		mm_writer_apply(output->writer, rounds.change);
}

/* As if the table were empty, and every row of the anchor new. */
void
mm_compute_recursive(const Output *output, const Consumer *consumer)
{
	Rounds rounds = {output, create_queryEnv(), .consumer = consumer};

	if (output->stage->keys != NIL)
		rounds.derivations = mm_derivations_begin(output, false);
	find_seeds(&rounds,
			   mm_stage_anchor_query(output->job->binding->program, output->stage),
			   net_anchor_row);
	run_rounds(&rounds);
	if (rounds.derivations != NULL)
		mm_derivations_finish(rounds.derivations, consumer);
}
