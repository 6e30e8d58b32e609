/*
 * program.c
 *		Compiling a query: translating it, cutting it into stages, and laying
 *		those out.
 */
#include "postgres.h"

#include "utils/ruleutils.h"

#include "common/attempt.h"
#include "common/identity.h"
#include "common/lists.h"
#include "delta/algebra/clock.h"
#include "delta/cut/cut.h"
#include "delta/emit/ordered.h"
#include "delta/lookup/lookups.h"
#include "delta/program.h"
#include "delta/translate/translate.h"

typedef struct Compilation
{
	Program *program;
	const Survey *survey;
	List *columns;
	bool plain_end;
} Compilation;

static void
find_crossings(Program *program)
{
	foreach_item(Stage, stage, program->stages)
		foreach_item(Term, term, mm_stage_terms(stage))
			mm_find_crossings(program, term,
							  stage->driver ? stage->driver->atoms : term->atoms);
}

static void
compile(void *arg)
{
	Compilation *compilation = arg;
	Program *program = compilation->program;
	Scope outside = {program, compilation->survey};
	Term *term = mm_translate_visible(copyObject(compilation->survey->query), &outside);
	Input *result = mm_materialize(program, list_make1(term));

	if (compilation->plain_end && result->stage->rule != RULE_LINEAR)
		result = mm_copy_stage(program, result);
	mm_lay_out(program, result, compilation->columns);
	if (program->refusal == NULL)
		mm_find_ticks(program);
	if (program->refusal != NULL)
		return;
	foreach_item(Stage, stage, program->stages)
		stage->identifying = mm_identifying_columns(program, stage);
	find_crossings(program);
	mm_prepare_deparsing(program);
	mm_list_lookups(program);
}

/* A query that outgrows the stack or our own limits can still be refreshed in full. */
Program *
mm_program_compile(const Survey *survey, List *columns, const char *choices,
				   bool plain_end)
{
	Program *program = palloc0(sizeof(Program));
	ErrorData *error;

	mm_require_model_identity();
	program->refusal = survey->refusal;
	program->choices = "";
	program->earlier_choices = choices;
	if (program->refusal != NULL)
		return program;

	error = mm_attempt(compile, &(Compilation){program, survey, columns, plain_end});
	if (error != NULL && error->sqlerrcode != ERRCODE_STATEMENT_TOO_COMPLEX)
		ReThrowError(error);
	if (error != NULL)
		mm_refuse(program, "it is too complex, and might be split into several models");
	return program;
}

bool
mm_lookup_is_served(const Lookup *lookup, Oid relid)
{
	return OidIsValid(mm_index_for(lookup, relid));
}

Oid
mm_lookup_index(const Lookup *lookup, Oid relid)
{
	return mm_index_for(lookup, relid);
}

List *
mm_stage_key_names(Program *program, const Stage *stage)
{
	const Atom *atom = mm_stage_operator(stage);
	List *names = NIL;

	foreach_item(Node, key,
				 atom ? mm_arm_keys(atom, linitial(atom->rows->arms)) : stage->key_values)
		names = lappend(names,
						deparse_expression(key, program->deparse_context, false, false));
	return names;
}

char *
mm_stage_query(Program *program, const Stage *stage)
{
	Emitter emitter = mm_emit_begin(program);

	mm_emit_terms(&emitter, stage->arms, stage->stored);
	return mm_emit_finish(&emitter);
}

char *
mm_stage_anchor_query(Program *program, const Stage *stage)
{
	Emitter emitter = mm_emit_begin(program);

	mm_emit_terms(&emitter, list_copy_head(stage->arms, stage->anchors), stage->stored);
	return mm_emit_finish(&emitter);
}

static bool
reads_any(const Stage *stage, const Bitmapset *changed)
{
	foreach_item(List, arm, mm_stage_inputs(stage))
		foreach_item(Input, input, arm)
			if (bms_is_member(input->id, changed))
				return true;
	return false;
}

char *
mm_stage_advance_query(Program *program, const Stage *stage, const Bitmapset *changed,
					   bool may_scan, TimestampTz since, Stepper *stepper)
{
	List *moving_terms = mm_moving_terms(stage, since);
	Emitter emitter;

	if (!reads_any(stage, changed) && moving_terms == NIL)
		return NULL;
	emitter = mm_emit_begin(program);
	emitter.instant = stage->ticks != NIL ? since : 0;
	emitter.moving_terms = moving_terms;
	emitter.is_incremental = true;
	emitter.may_scan = may_scan;
	emitter.stepper = stepper;
	if (stage->rule == RULE_LINEAR || stage->rule == RULE_RECURSIVE)
		mm_emit_change(&emitter, stage->arms, stage->stored,
					   bms_add_range(NULL, 1, list_length(stage->stored)), changed);
	else if (stage->rule == RULE_KEYED)
		mm_emit_affected_keys(&emitter, stage, changed);
	else if (stage->rule == RULE_SLIDING)
		mm_emit_sorted_change(&emitter, stage, changed);
	else
		mm_emit_merge(&emitter, stage, changed);
	return mm_emit_finish(&emitter);
}

char *
mm_stage_change_query(Program *program, const Stage *stage, const Bitmapset *changed,
					  bool may_scan)
{
	return mm_stage_advance_query(program, stage, changed, may_scan, 0, NULL);
}

char *
mm_stage_tick_query(Program *program, const Stage *stage, TimestampTz since)
{
	List *moving_terms = mm_moving_terms(stage, since);
	int width = stage->rule == RULE_LINEAR ? list_length(stage->stored) : 0;
	Emitter emitter;

	if (moving_terms == NIL)
		return NULL;
	emitter = mm_emit_begin(program);
	emitter.is_incremental = true;
	emitter.instant = since;
	emitter.moving_terms = moving_terms;
	mm_emit_ticks(&emitter, stage->stored, bms_add_range(NULL, 1, width), 0);
	return mm_emit_finish(&emitter);
}

bool
mm_stage_is_swept(const Stage *stage, TimestampTz since)
{
	return mm_clock_moves_all(stage, since);
}

List *
mm_stage_clock_uses(Program *program, const Stage *stage)
{
	List *lines = NIL;

	foreach_item(Tick, tick, stage->ticks)
		foreach_item(Node, use, tick->uses)
			lines = lappend(
				lines,
				psprintf("%s%s",
						 deparse_expression(use, program->deparse_context, false, false),
						 mm_is_reading(use) ? ", whose change redoes every row"
						 : mm_threshold_operands(use) == NIL
							 ? ", by a scan; compare one column with the clock instead"
							 : ""));
	return lines;
}

char *
mm_stage_recompute_query(Program *program, const Stage *stage, const Bitmapset *null_keys)
{
	return mm_recompute_query(program, stage, null_keys);
}
