/*
 * check.c
 *		What this database has of a plan already, and whether it can do the rest.
 *
 * Writes nothing.  Only the models that are edited or to be built are analysed.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "audit/audit.h"
#include "catalog/placement.h"
#include "catalog/pointers.h"
#include "common/attempt.h"
#include "common/faults.h"
#include "common/lists.h"
#include "common/membership.h"
#include "common/names.h"
#include "plan/local/local.h"
#include "plan/planner.h"
#include "query/policies.h"
#include "query/survey.h"
#include "refresh/refresh.h"
#include "store/access.h"
#include "store/grants.h"
#include "store/pointer.h"
#include "store/store.h"
#include "store/takeover.h"

/* The check of one Step. */
typedef struct StepCheck
{
	DeploymentPlan *plan;
	Step *step;
} StepCheck;

/* A DROP ... CASCADE may have taken a relation from under the catalog. */
static bool
is_lost(const Step *step)
{
	return step->built && mm_has_relation(step->new) &&
		   !OidIsValid(mm_store_relation(mm_store_relation_name(step->new)));
}

/*
 * A refresh may be putting another table in its place, so the name is resolved under
 * lock.  The lock is not kept, or a plan would take one for every model.
 */
static List *
columns_of(const ModelSnapshot *snapshot)
{
	Oid relid = mm_has_relation(snapshot)
					? mm_store_hold(DATA_SCHEMA, mm_store_relation_name(snapshot))
					: InvalidOid;
	List *columns;

	if (!OidIsValid(relid))
		return NIL;
	columns = mm_store_visible_columns(relid);
	UnlockRelationOid(relid, AccessShareLock);
	return columns;
}

/* As in a refresh, a VIEW of the child's own role is read as its query. */
static bool
is_inlined(const Model *parent, const Model *child)
{
	return parent->kind == KIND_VIEW && strcmp(parent->role, child->role) == 0;
}

static List *
known_columns(Step *step)
{
	if (step->columns == NIL && step->built)
		step->columns = columns_of(step->new);
	return step->columns;
}

static void
require_readable(const Step *parent, const Model *child)
{
	const Model *model = parent->new->model;

	if (strcmp(model->role, child->role) != 0)
		mm_access_require_planned(
			model, mm_catalog_version_id(parent->new),
			parent->action != STEP_NONE ? parent->environment : NULL, child);
}

static Analysis *analyze(Step *step);

/* Over the step's parents, of which any that is not inlined is a placeholder. */
static Analysis *
analyze_model(const Step *step, const Model *model)
{
	Analysis *analysis;
	bool has_clock_literal = false;
	List *parents = NIL;
	Identity previous;

	check_stack_depth();
	foreach_item(Step, read, step->parents)
	{
		Parent *parent = palloc0(sizeof(Parent));

		parent->model = read->new->model;
		parent->columns = read->built ? known_columns(read) : analyze(read)->columns;
		require_readable(read, model);
		if (is_inlined(parent->model, model))
		{
			parent->query = analyze(read)->query;
			parent->columns = read->analysis->columns;
			has_clock_literal |= read->analysis->has_clock_literal;
		}
		else if (is_lost(read))
			ereport(ERROR,
					(errcode(ERRCODE_UNDEFINED_TABLE),
					 errmsg("model \"%s\" reads model \"%s\", whose relation is missing",
							step->name, read->name)));
		parents = lappend(parents, parent);
	}
	previous = mm_become_model(model);
	analysis = mm_model_analyze(model, parents);
	analysis->has_clock_literal |= has_clock_literal;
	mm_identity_restore(previous);
	return analysis;
}

static Analysis *
analyze(Step *step)
{
	if (step->analysis == NULL)
		step->analysis = analyze_model(step, step->new->model);
	return step->analysis;
}

static void
prepare_repair(void *arg)
{
	const StepCheck *check = arg;
	Step *step = check->step;

	mm_model_require_role(step->new->model);
	mm_pointer_check_name(step->new->model, check->plan->environment);
	if (is_lost(step))
		(void) analyze(step);
}

/* Damage to a model that is not being changed must not hold up the others. */
static bool
can_repair(DeploymentPlan *plan, Step *step)
{
	ErrorData *error = mm_step_is_unchanged(step)
						   ? mm_attempt(prepare_repair, &(StepCheck){plan, step})
						   : NULL;

	if (error != NULL)
		ereport(WARNING,
				(errmsg("model \"%s\" has lost its view, which this plan cannot restore",
						step->name),
				 errdetail_internal("%s", error->message)));
	return error == NULL;
}

/*
 * A restore with --no-owner has left it to somebody else; or it is outside prod, and
 * comes to have declared grants, which need a condition in its query.
 */
static bool
needs_rewriting(const Step *step, Oid view)
{
	const Model *model = step->new->model;
	Oid role = get_role_oid(model->role, true);

	if (step->old->model->manages_grants != model->manages_grants)
		return strcmp(step->environment, PROD) != 0;
	return OidIsValid(role) && mm_relation_owner(view) != role &&
		   mm_acts_for(model->role);
}

void
mm_local_survey(DeploymentPlan *plan)
{
	foreach_item(Step, step, plan->steps)
	{
		bool had_view = !plan->is_new && step->old != NULL;
		bool lacks_view;
		Oid view;

		CHECK_FOR_INTERRUPTS();
		if (!mm_has_relation(step->new))
			continue;
		view = mm_pointer_find(step->new->model, plan->environment);
		lacks_view = had_view && !OidIsValid(view);
		step->moves = had_view && !lacks_view && needs_rewriting(step, view);
		if ((lacks_view || is_lost(step)) && can_repair(plan, step))
		{
			step->moves = lacks_view;
			step->built = step->built && !is_lost(step);
		}
	}
}

static void
remark(Step *step, char *phrase)
{
	step->remarks = lappend(step->remarks, phrase);
}

static void
describe_mode(Step *step, const char *mode, const char *why_full)
{
	step->refresh_mode = mode;
	if (why_full != NULL)
		remark(step, psprintf("it will refresh in full: %s", why_full));
}

static void
forecast(Step *step)
{
	Forecast forecast = mm_refresh_forecast(step->new->model, step->analysis);

	describe_mode(step, forecast.incremental ? "INCREMENTAL" : "FULL", forecast.reason);
	if (forecast.missing_indexes != NIL)
		remark(step, psprintf("refreshes would be faster after: %s",
							  mm_names_join(forecast.missing_indexes, " ")));
}

static void
check_error_context(void *step)
{
	errcontext("planning model \"%s\"", ((const Step *) step)->name);
}

/*
 * Refuses a query that the model's role may not run, or that cannot be managed as
 * declared.  That goes for a preview too, lest it fail only on reaching prod.
 */
static void
check_query(Step *step)
{
	const Model *model = step->new->model;
	Analysis *analysis = analyze(step);
	ErrorContextCallback context = {error_context_stack, check_error_context, step};
	Identity previous = mm_become_model(model);

	error_context_stack = &context;
	step->columns = analysis->columns;
	if (model->kind != KIND_VIEW)
		mm_require_steady_policies(model, analysis);
	if (model->kind == KIND_MANAGED)
		forecast(step);
	else
		(void) mm_survey(analysis);
	error_context_stack = context.previous;
	mm_identity_restore(previous);
}

static void
remark_on_unknown_columns(Step *step, const List *columns)
{
	List *mentioned = list_copy(step->new->model->grain);
	List *names = mm_column_names(columns);

	foreach_item(DefElem, description, step->new->model->column_descriptions)
		mentioned = lappend(mentioned, description->defname);
	foreach_item(char, name, mentioned)
	{
		if (!mm_names_contain(names, name))
			remark(step,
				   psprintf("it has no column \"%s\", which its header names", name));
	}
}

static void
check_version(Step *step)
{
	const Model *model = step->new->model;

	if (!step->built)
		check_query(step);
	else if (model->kind == KIND_MANAGED)
	{
		char *why;
		char *mode = mm_catalog_refresh_mode(mm_catalog_version_id(step->new), &why);

		describe_mode(step, mode, why);
	}
	if (model->kind == KIND_FULL)
		step->refresh_mode = "FULL";
	if (step->action == STEP_PREVIEW)
		remark(step, "until it reaches prod it is a preview, which is not refreshed");
	remark_on_unknown_columns(step, known_columns(step));
	if (model->kind != KIND_VIEW)
		mm_store_check_indexes(model, known_columns(step));
}

static void
check_view(const DeploymentPlan *plan, Step *step)
{
	const Model *model = (mm_has_relation(step->new) ? step->new : step->old)->model;
	Oid view = mm_pointer_find(model, plan->environment);

	if (!mm_has_relation(step->new))
	{
		if (OidIsValid(view))
			mm_pointer_check_drop(model, view);
	}
	else if (OidIsValid(view))
		mm_pointer_check_move(model, view, known_columns(step));
	else if (!mm_takeover_is_by(plan->adopted, model))
	{
		mm_pointer_check_name(model, plan->environment);
		mm_schema_require_create(model, plan->environment);
	}
}

static Parent *
planned_model(const char *name, void *plan)
{
	foreach_item(Step, step, ((DeploymentPlan *) plan)->steps)
	{
		if (mm_has_relation(step->new) && strcmp(step->name, name) == 0)
		{
			Parent *parent = palloc(sizeof(Parent));

			*parent = (Parent){step->new->model, known_columns(step)};
			return parent;
		}
	}
	return NULL;
}

/*
 * Analysing the two queries locks their sources, but only refines a category.  A
 * promotion should not wait for a source on that account.
 */
static void
resolve_edit(void *arg)
{
	Step *step = arg;
	Identity previous = mm_become_model(step->new->model);
	char *old;

	mm_identity_set("lock_timeout", "10ms");
	old = mm_deparse_query(analyze_model(step, step->old->model)->query);
	step->new_resolved = mm_deparse_query(analyze(step)->query);
	step->old_resolved = old;
	mm_identity_restore(previous);
}

static void
check_step(void *arg)
{
	const StepCheck *check = arg;
	Step *step = check->step;

	if (step->action != STEP_NONE && mm_has_relation(step->new))
	{
		(void) mm_declared_readers(step->new->model);
		step->old_columns = columns_of(step->old);
		step->columns = known_columns(step);
		check_version(step);
	}
	if (step->action != STEP_NONE)
		mm_local_check_frozen(check->plan, step);
	step->moves = step->moves && !is_lost(step);
	if (step->moves)
		check_view(check->plan, step);
}

static void
check_audits(void *arg)
{
	const StepCheck *check = arg;

	mm_audit_check(check->step->new->model, planned_model, check->plan);
}

/* The child of a query that cannot be analysed would only repeat its parent's error. */
static void
note_broken_models(DeploymentPlan *plan)
{
	List *shapeless = NIL;
	List *sound = NIL;

	foreach_item(Step, step, plan->steps)
	{
		CHECK_FOR_INTERRUPTS();
		if (step->action == STEP_NONE && !step->moves)
			continue;
		if (!mm_step_reads_any(step, shapeless) &&
			mm_faults_check(&plan->faults, check_step, &(StepCheck){plan, step}))
			sound = lappend(sound, step);
		else if (!step->built && step->analysis == NULL)
			shapeless = lappend(shapeless, step);
	}

	/* An audit may read any model, so it waits until all have their columns. */
	foreach_item(Step, step, plan->operation == OPERATION_ROLLBACK ? NIL : sound)
	{
		if (step->action != STEP_NONE && step->new != NULL)
			(void) mm_faults_check(&plan->faults, check_audits, &(StepCheck){plan, step});
	}
}

void
mm_local_check(DeploymentPlan *plan)
{
	note_broken_models(plan);
	foreach_item(Step, step, plan->faults ? NIL : plan->steps)
	{
		if (mm_step_edits_query(step) &&
			strcmp(step->old->model->role, step->new->model->role) == 0)
			(void) mm_attempt(resolve_edit, step);
	}
}
