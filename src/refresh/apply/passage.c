/*
 * passage.c
 *		Whether the passing of time alone has changed a version.
 *
 * If no stage has a row that time could change, all their tables are as right for the
 * new instant as for the old.  An idle model then needs no refresh, and writes nothing.
 */
#include "postgres.h"

#include "common/attempt.h"
#include "common/lists.h"
#include "refresh/apply/maintain.h"
#include "refresh/apply/passage.h"
#include "refresh/rows/execute.h"
#include "refresh/rows/netting.h"
#include "refresh/rows/rowset.h"

typedef struct PassageCheck
{
	Program *program;
	const Version *version;
	Passage passage;
	Netting *netting;
	int columns;
} PassageCheck;

static void
note_row(Datum *values, bool *nulls, void *check)
{
	((PassageCheck *) check)->passage = PASSAGE_CHANGES_SOME;
}

static void
net_row(Datum *values, bool *nulls, void *arg)
{
	PassageCheck *check = arg;

	mm_netting_add(check->netting, NULL, values, nulls,
				   DatumGetInt32(values[check->columns]), NULL);
}

static void
note_net_row(const NetRow *row, void *check)
{
	note_row(row->values, row->nulls, check);
}

/* The days up to now() are made anew at every instant, and are mostly the same days. */
static void
check_calendar(PassageCheck *check, const Stage *stage, const char *sql)
{
	TupleDesc desc = mm_describe_columns(stage->stored);

	check->columns = desc->natts;
	check->netting = mm_netting_begin(desc, desc->natts);
	mm_execute_sql(sql, create_queryEnv(),
				   &(Consumer){desc, desc->natts, net_row, check});
	mm_netting_finish(check->netting, note_net_row, check);
}

static void
check_stage(PassageCheck *check, const Stage *stage)
{
	char *sql =
		mm_stage_tick_query(check->program, stage, check->version->data_timestamp);

	if (sql != NULL && stage->rule == RULE_LINEAR && !mm_stage_has_inputs(stage))
		check_calendar(check, stage, sql);
	else if (sql != NULL)
		mm_execute_sql(psprintf("SELECT FROM (%s) moved LIMIT 1", sql), create_queryEnv(),
					   &(Consumer){NULL, 0, note_row, check});
}

static void
check_stages(void *arg)
{
	PassageCheck *check = arg;
	Identity previous = mm_become_model(mm_model_from_jsonb(check->version->definition));

	mm_plan_for_small_changes();
	foreach_item(Stage, stage, check->program->stages)
		if (mm_stage_is_swept(stage, check->version->data_timestamp))
			check->passage = PASSAGE_CHANGES_ALL;
	foreach_item(Stage, stage, check->program->stages)
		if (check->passage == PASSAGE_CHANGES_NOTHING)
			check_stage(check, stage);
	mm_identity_restore(previous);
}

/* An error may be one that the query would not raise; the refresh will find out. */
Passage
mm_passage(const Binding *binding, const Version *version, const Summary *last,
		   bool searches)
{
	PassageCheck check = {binding->program, version,
						  searches ? PASSAGE_CHANGES_NOTHING : PASSAGE_CHANGES_SOME};

	if (!binding->survey->reads_clock)
		return PASSAGE_CHANGES_NOTHING;
	if (!last->stages_filled)
		return PASSAGE_CHANGES_SOME;
	return mm_attempt(check_stages, &check) != NULL ? PASSAGE_CHANGES_SOME
													: check.passage;
}
