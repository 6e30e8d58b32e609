/*
 * category.c
 *		What kind of change a step is, and why.
 *
 * A model that was edited is judged on its own edit, and any other by what is
 * upstream of it.  The category informs: which tables are built follows from
 * the versions alone.
 */
#include "postgres.h"

#include "parser/parser.h"

#include "common/attempt.h"
#include "common/lists.h"
#include "common/names.h"
#include "model/fingerprint.h"
#include "plan/category.h"
#include "plan/diff.h"
#include "plan/planner.h"
#include "plan/projection.h"

typedef struct Category
{
	Change change;
	const char *reason;
} Category;

typedef struct ModelPair
{
	const Model *old;
	const Model *new;
	const char *breaks;
	bool same;
} ModelPair;

const char *
mm_change_name(Change change)
{
	static const char *const names[] = {
		[CHANGE_ADDED] = "added",
		[CHANGE_REMOVED] = "removed",
		[CHANGE_BREAKING] = "breaking",
		[CHANGE_NON_BREAKING] = "non_breaking",
		[CHANGE_INDIRECT_BREAKING] = "indirect_breaking",
		[CHANGE_INDIRECT_NON_BREAKING] = "indirect_non_breaking",
		[CHANGE_METADATA] = "metadata",
	};

	return names[change];
}

static bool
same_text(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static void
compare_trees(ModelPair *comparison, SelectStmt *old, SelectStmt *new)
{
	comparison->same = equal(old, new);
	comparison->breaks = mm_projection_breaks(old, new);
}

static void
compare_queries(void *arg)
{
	ModelPair *comparison = arg;

	compare_trees(comparison, mm_model_parse(comparison->old),
				  mm_model_parse(comparison->new));
}

static SelectStmt *
parse_resolved(const char *sql)
{
	return castNode(SelectStmt,
					linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_DEFAULT))->stmt);
}

static void
check_fragility(void *arg)
{
	ModelPair *comparison = arg;

	if (mm_projection_is_fragile(mm_model_parse(comparison->new)))
		comparison->breaks = "\"*\" stands for more columns, which can change the rows";
}

/* This server may not parse a query in Snowflake's dialect, or one from before an
 * upgrade. */
static ModelPair
compare(const Step *step, void (*method)(void *arg))
{
	ModelPair comparison = {.old = step->old->model, .new = step->new->model};

	if (mm_attempt(method, &comparison) != NULL)
		comparison.breaks = "the query changed, and cannot be compared here";
	return comparison;
}

static const List *
new_columns(const Step *step)
{
	return step->analysis ? step->analysis->columns : step->columns;
}

/* Whether the old columns are all there still, in order; true if either is unknown. */
static bool
keeps_columns(const Step *step)
{
	int kept = 0;

	foreach_item(Column, column, new_columns(step))
	{
		if (kept < list_length(step->old_columns) &&
			strcmp(column->name, ((Column *) list_nth(step->old_columns, kept))->name) ==
				0)
			kept++;
	}
	return new_columns(step) == NIL || kept == list_length(step->old_columns);
}

static bool
gains_columns(const Step *step)
{
	return step->old_columns != NIL &&
		   list_length(new_columns(step)) > list_length(step->old_columns);
}

static const char *
header_breaks(const Model *old, const Model *new)
{
	if (old->kind != new->kind)
		return psprintf("the kind changed from %s to %s", mm_model_kind_name(old->kind),
						mm_model_kind_name(new->kind));
	if (strcmp(old->role, new->role) != 0)
		return "the role changed";
	if (!equal(old->settings, new->settings))
		return "the pinned settings changed";
	if (!same_text(old->table_format, new->table_format))
		return "the table format changed";
	if (list_difference(old->declared_columns, new->declared_columns) != NIL)
		return "a declared column was removed or changed";
	return NULL;
}

/* A name in the query has come to mean a model, or has ceased to. */
static bool
reads_other_models(const Step *step)
{
	return strcmp(mm_names_join(step->old->parents, " "),
				  mm_names_join(step->new->parents, " ")) != 0;
}

/* CHANGE_NONE if the query is only spelled differently. */
static Category
judge_query(const Step *step)
{
	ModelPair comparison = compare(step, compare_queries);
	const char *why = comparison.breaks;

	/* As written, a qualified column or an expanded "*" looks like another. */
	if (why != NULL && step->old_resolved != NULL)
		compare_trees(&comparison, parse_resolved(step->old_resolved),
					  parse_resolved(step->new_resolved));
	if (comparison.breaks != NULL)
		return (Category){CHANGE_BREAKING, why};
	if (!keeps_columns(step))
		return (Category){CHANGE_BREAKING, "a column was removed or moved"};
	if (!comparison.same)
		return (Category){CHANGE_NON_BREAKING, "columns were added"};
	return (Category){CHANGE_NONE};
}

static Category
judge_edit(const Step *step)
{
	const Model *old = step->old->model;
	const Model *new = step->new->model;
	const char *why = header_breaks(old, new);

	if (why != NULL)
		return (Category){CHANGE_BREAKING, why};
	if (mm_step_edits_query(step))
	{
		Category verdict = judge_query(step);

		if (verdict.change != CHANGE_NONE)
			return verdict;
	}
	if (reads_other_models(step))
		return (Category){CHANGE_BREAKING, "it depends on other models than before"};

	/* An unedited "*" may stand for other columns now. */
	if (!keeps_columns(step))
		return (Category){CHANGE_BREAKING, "\"*\" no longer stands for the same columns"};
	if (gains_columns(step))
	{
		why = compare(step, check_fragility).breaks;
		return why ? (Category){CHANGE_BREAKING, why}
				   : (Category){CHANGE_NON_BREAKING, "\"*\" stands for more columns"};
	}
	if (strcmp(mm_model_data_text(old), mm_model_data_text(new)) != 0)
		return (Category){CHANGE_NON_BREAKING, mm_changed_keys(old, new)};
	return (Category){CHANGE_NONE};
}

static Category
judge_upstream(const Step *step)
{
	List *breaking = NIL;
	List *changed = NIL;

	foreach_item(Step, parent, step->parents)
	{
		if (parent->breaks)
			breaking = lappend(breaking, (char *) parent->name);
		else if (parent->change != CHANGE_NONE && parent->change != CHANGE_METADATA)
			changed = lappend(changed, (char *) parent->name);
	}
	if (breaking != NIL)
		return (Category){CHANGE_INDIRECT_BREAKING,
						  psprintf("a breaking change reaches it through %s",
								   mm_names_join(breaking, ", "))};
	if (changed != NIL)
		return (Category){
			CHANGE_INDIRECT_NON_BREAKING,
			psprintf("it reads a new version of %s", mm_names_join(changed, ", "))};

	/*
	 * The versions differ, yet nothing that decides the rows does: a parent has only
	 * qualified a column, say.
	 */
	if (step->old->preview == step->new->preview)
		return (Category){CHANGE_METADATA,
						  mm_step_edits_query(step)
							  ? "the query is only spelled differently"
							  : "a query upstream is spelled differently"};
	return (Category){CHANGE_METADATA, step->new->preview ? "it becomes a preview"
														  : "it is no longer a preview"};
}

static Category
judge(const Step *step)
{
	Category verdict;

	if (step->new == NULL)
		return (Category){CHANGE_REMOVED, "the model is removed"};
	if (step->old == NULL)
		return (Category){CHANGE_ADDED, "the model is new"};
	if (step->outdated != NULL)
		return (Category){strcmp(step->old->version, step->new->version) == 0
							  ? CHANGE_METADATA
							  : CHANGE_BREAKING,
						  step->outdated};
	if (strcmp(step->old->fingerprint, step->new->fingerprint) == 0)
		return step->built ? (Category){CHANGE_METADATA, "its view is missing"}
						   : (Category){CHANGE_ADDED, "what was built for it is missing"};
	if (strcmp(step->old->version, step->new->version) == 0 ||
		(step->old->model->kind == KIND_EXTERNAL &&
		 step->new->model->kind == KIND_EXTERNAL))
		return (Category){CHANGE_METADATA,
						  mm_changed_keys(step->old->model, step->new->model)};
	verdict = judge_edit(step);
	return verdict.change != CHANGE_NONE ? verdict : judge_upstream(step);
}

void
mm_categorize(Step *step)
{
	Category verdict;

	if (step->action == STEP_NONE)
		return;
	verdict = judge(step);
	step->change = verdict.change;
	step->reason = verdict.reason;
	step->breaks = step->change == CHANGE_BREAKING;
	foreach_item(Step, parent, step->parents)
		step->breaks |= parent->breaks;
}
