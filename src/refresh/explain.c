/*
 * explain.c
 *		Saying how a model is, or would be, maintained.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "catalog/pointers.h"
#include "common/command.h"
#include "common/compat.h"
#include "common/lists.h"
#include "common/names.h"
#include "refresh/binding/summary.h"
#include "refresh/refresh.h"

/* Those on the tables of models are not the user's to build. */
static List *
missing_indexes(const Program *program)
{
	List *statements = NIL;

	foreach_item(Lookup, lookup, program->lookups)
	{
		const Source *source = lookup->input->source;

		if (source != NULL && !mm_is_model_table(source->relid) &&
			!mm_lookup_is_served(lookup, source->relid))
			statements = lappend(statements, psprintf("CREATE INDEX ON %s %s;",
													  mm_relation_name(source->relid),
													  lookup->definition));
	}
	return statements;
}

Forecast
mm_refresh_forecast(const Model *model, const Analysis *analysis)
{
	Survey *survey = mm_survey(analysis);
	Program *program;

	if (model->refresh_mode == REFRESH_MODE_FULL)
		return (Forecast){false, "refresh_mode is FULL", NIL};
	program = mm_program_compile(survey, analysis->columns, NULL, false);
	if (program->refusal == NULL)
		return (Forecast){true, NULL, missing_indexes(program)};
	if (model->refresh_mode == REFRESH_MODE_INCREMENTAL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("model %s cannot be refreshed incrementally: %s", model->name,
						program->refusal),
				 errhint("Set refresh_mode to AUTO or FULL, or change the query.")));
	return (Forecast){false, program->refusal, NIL};
}

static void add_lines(ReturnSetInfo *result, int indent, const char *format, ...)
	pg_attribute_printf(3, 4);

static void
add_lines(ReturnSetInfo *result, int indent, const char *format, ...)
{
	StringInfoData text;
	int needed = 0;

	initStringInfo(&text);
	do
	{
		va_list args;

		enlargeStringInfo(&text, needed);
		va_start(args, format);
		needed = appendStringInfoVA(&text, format, args);
		va_end(args);
	} while (needed > 0);

	for (const char *line = text.data; line <= text.data + text.len;
		 line += strcspn(line, "\n") + 1)
	{
		Datum value = CStringGetTextDatum(
			psprintf("%*s%.*s", indent, "", (int) strcspn(line, "\n"), line));
		bool isnull = false;

		tuplestore_putvalues(result->setResult, result->setDesc, &value, &isnull);
	}
}

static void
summarize_stage(ReturnSetInfo *result, Program *program, const Stage *stage, int number)
{
	static const char *const rules[] = {[RULE_LINEAR] = "linear",
										[RULE_KEYED] = "keyed",
										[RULE_TOTALS] = "running totals",
										[RULE_SLIDING] = "sliding",
										[RULE_RECURSIVE] = "recursive"};
	List *keys = mm_stage_key_names(program, stage);
	List *inputs = NIL;

	foreach_item(List, arm, mm_stage_inputs(stage))
		foreach_item(Input, input, arm)
			if (!mm_names_contain(inputs, input->table))
				inputs = lappend(inputs, input->table);
	add_lines(result, 0, "Stage %d: %s%s%s", number, rules[stage->rule],
			  mm_stage_is_keyed_by_image(stage) ? ""
			  : keys == NIL						? ", with no key"
												: ", by ",
			  mm_names_join(keys, ", "));
	add_lines(result, 2, "from %s",
			  inputs == NIL ? "no table" : mm_names_join(inputs, ", "));
	add_lines(result, 2, "into %s", stage->result->table);
	foreach_item(char, use, mm_stage_clock_uses(program, stage))
		add_lines(result, 2, "follows the clock in %s", use);
}

typedef struct StepPrinter
{
	Stepper stepper;
	ReturnSetInfo *result;
	const Input *input;
} StepPrinter;

static bool
explain_step(Stepper *stepper, const JoinStep *step)
{
	StepPrinter *printer = (StepPrinter *) stepper;

	add_lines(printer->result, 2,
			  "After a change to %s, set aside as %s:", printer->input->table,
			  step->name);
	add_lines(printer->result, 4, "%s", step->sql);
	return true;
}

static void
explain_change(ReturnSetInfo *result, Program *program, const Stage *stage,
			   const Input *input)
{
	static const char *const yields[] = {[RULE_LINEAR] = "its own change",
										 [RULE_KEYED] = "the affected keys",
										 [RULE_TOTALS] = "the new totals",
										 [RULE_SLIDING] = "the changed rows in order",
										 [RULE_RECURSIVE] = "one step of its own change"};
	StepPrinter printer = {{explain_step}, result, input};
	char *sql = mm_stage_advance_query(program, stage, bms_make_singleton(input->id),
									   false, 0, &printer.stepper);

	if (sql == NULL)
		return;
	add_lines(result, 2, "From %s, the change to %s, %s:", input->changes, input->table,
			  yields[stage->rule]);
	add_lines(result, 4, "%s", sql);
}

static void
explain_stage(ReturnSetInfo *result, Program *program, const Stage *stage, int number)
{
	add_lines(result, 0, "\nSQL of stage %d", number);
	add_lines(result, 2, "Rows:");
	add_lines(result, 4, "%s", mm_stage_query(program, stage));
	foreach_item(Input, input, program->inputs)
		explain_change(result, program, stage, input);
	foreach_item(Stage, earlier, program->stages)
		explain_change(result, program, stage, earlier->result);
	if (stage->rule == RULE_KEYED || stage->rule == RULE_SLIDING)
	{
		add_lines(result, 2, "Rows for the affected %s:",
				  stage->rule == RULE_KEYED ? "keys" : "stretches");
		add_lines(result, 4, "%s", mm_stage_recompute_query(program, stage, NULL));
	}
}

static void
explain_program(ReturnSetInfo *result, Program *program)
{
	List *missing = missing_indexes(program);

	add_lines(result, 0, "Refresh mode: INCREMENTAL");
	foreach_item(Stage, stage, program->stages)
		summarize_stage(result, program, stage, item_index(stage) + 1);
	if (missing != NIL)
		add_lines(result, 0,
				  "\nMissing indexes, without which a refresh scans a source:");
	foreach_item(char, statement, missing)
		add_lines(result, 0, "%s", statement);
	foreach_item(Stage, stage, program->stages)
		explain_stage(result, program, stage, item_index(stage) + 1);
}

PG_FUNCTION_INFO_V1(mm_sql_explain);

Datum
mm_sql_explain(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Version *version = mm_require_version(mm_catalog_pointed_version(
		text_to_cstring(PG_GETARG_TEXT_PP(0)), text_to_cstring(PG_GETARG_TEXT_PP(1))));
	Model *model = mm_model_from_jsonb(version->definition);
	Binding *binding;
	Identity previous;

	mm_model_require_role(model);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	add_lines(result, 0, "Model %s, version %s", version->model, version->version);
	if (version->kind == KIND_VIEW)
	{
		add_lines(result, 0, "It is a view, which stores nothing.");
		return (Datum) 0;
	}

	binding =
		mm_binding_compile(version, mm_summary_read(version).choices, AccessShareLock);
	previous = mm_become_model(model);
	if (binding->program != NULL)
		explain_program(result, binding->program);
	else
		add_lines(result, 0, "Refresh mode: FULL, because %s", binding->refusal);
	mm_identity_restore(previous);
	return (Datum) 0;
}
