/*
 * planner.c
 *		Deciding what takes an environment from its snapshots to others.
 *
 * Applying, promoting, rolling back and expiring differ only in where the wanted
 * snapshots come from.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/environments.h"
#include "catalog/models.h"
#include "catalog/pointers.h"
#include "common/attempt.h"
#include "common/digest.h"
#include "common/faults.h"
#include "common/lists.h"
#include "common/locks.h"
#include "model/fingerprint.h"
#include "plan/adoption.h"
#include "plan/category.h"
#include "plan/graph.h"
#include "plan/merge.h"
#include "plan/planner.h"
#include "plan/scope.h"

#define PLAN_ID_DIGITS 16
#define UNLOCKED_TRIES 3

typedef struct Draft
{
	Target target;
	const char *environment;
	const ApplyOptions *options;
	DeploymentPlan *plan;
} Draft;

bool
mm_has_relation(const ModelSnapshot *snapshot)
{
	return snapshot != NULL && snapshot->model->kind != KIND_EXTERNAL;
}

static bool
same_version(const Step *step)
{
	return step->old != NULL &&
		   step->new != NULL &&strcmp(step->old->version, step->new->version) == 0;
}

bool
mm_step_is_unchanged(const Step *step)
{
	return same_version(step) &&
		   strcmp(step->old->fingerprint, step->new->fingerprint) == 0;
}

bool
mm_step_edits_query(const Step *step)
{
	return mm_has_relation(step->old) && mm_has_relation(step->new) &&
		   !same_version(step) &&
		   strcmp(mm_model_tokens(step->old->model), mm_model_tokens(step->new->model)) !=
			   0;
}

bool
mm_step_reads_any(const Step *step, List *steps)
{
	foreach_item(Step, parent, step->parents)
	{
		if (list_member_ptr(steps, parent))
			return true;
	}
	return false;
}

static DeploymentPlan *
start_plan(Target target, const char *environment, Operation operation)
{
	DeploymentPlan *plan = palloc0(sizeof(DeploymentPlan));

	plan->target = target;
	plan->environment = environment;
	plan->operation = operation;
	plan->is_new = mm_catalog_environment(target.name, environment) == NULL;
	plan->pointed = mm_catalog_pointed_snapshots(target.name, environment);
	return plan;
}

static Baseline
read_baseline(const DeploymentPlan *plan)
{
	Baseline baseline = {.environment = plan->environment};

	if (strcmp(plan->environment, PROD) != 0)
		baseline.prod = mm_catalog_pointed_snapshots(plan->target.name, PROD);
	baseline.snapshots = plan->is_new ? baseline.prod : plan->pointed;
	return baseline;
}

/* A table stays suspended or not, as it was; a new one follows what it reads. */
static bool
inherits_suspension(const Step *step)
{
	if (same_version(step))
		return step->old->suspended;
	foreach_item(Step, parent, step->parents)
	{
		if (parent->new->suspended)
			return true;
	}
	return false;
}

static Step *
make_step(const DeploymentPlan *plan, ModelSnapshot *old, ModelSnapshot *new,
		  NameMap *steps)
{
	Step *step = palloc0(sizeof(Step));

	step->name = (new ? new : old)->model->name;
	step->environment = plan->environment;
	step->old = old;
	step->new = new;
	mm_name_map_put(steps, step->name, step);
	if (new == NULL)
		return step;

	foreach_item(char, parent, new->parents)
		step->parents = lappend(step->parents, mm_name_map_get(steps, parent));
	if (mm_step_is_unchanged(step))
		new->id = old->id;
	new->suspended = inherits_suspension(step);
	step->built = !mm_has_relation(new) || same_version(step) || new->id != 0 ||
				  mm_catalog_version_is_known(plan->target.name, new);
	return step;
}

static void
make_steps(DeploymentPlan *plan, List *current, List *wanted)
{
	NameMap *old = mm_snapshots_by_name(current);
	NameMap *steps = mm_name_map();

	foreach_item(ModelSnapshot, new, wanted)
	{
		CHECK_FOR_INTERRUPTS();
		plan->steps =
			lappend(plan->steps,
					make_step(plan, mm_name_map_get(old, new->model->name), new, steps));
	}
	foreach_item(ModelSnapshot, snapshot, current)
	{
		if (mm_name_map_get(steps, snapshot->model->name) == NULL)
			plan->steps = lappend(plan->steps, make_step(plan, snapshot, NULL, steps));
	}
}

static StepAction
choose_action(const Step *step)
{
	if (step->new == NULL || (!mm_has_relation(step->new) && mm_has_relation(step->old)))
		return STEP_DROP;
	if (!step->built)
		return step->new->preview && step->new->model->kind != KIND_VIEW ? STEP_PREVIEW
																		 : STEP_BUILD;
	if (mm_step_is_unchanged(step))
		return step->moves ? STEP_REUSE : STEP_NONE;
	if (same_version(step) || (step->old != NULL && !mm_has_relation(step->new)))
		return STEP_ALTER;
	return STEP_REUSE;
}

static bool
view_moves(const DeploymentPlan *plan, const Step *step)
{
	if (!mm_has_relation(step->new))
		return !plan->is_new && mm_has_relation(step->old);
	return step->moves || plan->is_new ||
		   (step->action != STEP_NONE && step->action != STEP_ALTER);
}

static char *
identify(const DeploymentPlan *plan)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%s %s", plan->environment, plan->target.name);
	foreach_item(Step, step, plan->steps)
	{
		if (step->action != STEP_NONE)
			appendStringInfo(&text, "\n%s %s %d", step->old ? step->old->fingerprint : "",
							 step->new ? step->new->fingerprint : "", step->action);
	}
	return mm_digest(text.data, PLAN_ID_DIGITS);
}

static DeploymentPlan *
decide(DeploymentPlan *plan, List *current, List *wanted)
{
	make_steps(plan, current, wanted);
	plan->target.methods->survey(plan);
	foreach_item(Step, step, plan->steps)
	{
		step->action = choose_action(step);
		step->moves = view_moves(plan, step);
	}
	if (plan->operation != OPERATION_EXPIRE)
		mm_scope_require_roles(plan);
	plan->target.methods->check(plan);
	mm_faults_raise(plan->faults);
	foreach_item(Step, step, plan->steps)
	{
		CHECK_FOR_INTERRUPTS();
		mm_categorize(step);
	}
	plan->id = identify(plan);
	return plan;
}

/* A model that is left out for a fault is not to be taken for one that is removed. */
static List *
still_wanted(List *current, List *wanted)
{
	NameMap *by_name = mm_snapshots_by_name(wanted);
	List *kept = NIL;

	foreach_item(ModelSnapshot, snapshot, current)
	{
		if (mm_name_map_get(by_name, snapshot->model->name) != NULL)
			kept = lappend(kept, snapshot);
	}
	return kept;
}

DeploymentPlan *
mm_plan_apply(Target target, const char *environment, const ApplyOptions *options)
{
	DeploymentPlan *plan = start_plan(target, environment, OPERATION_APPLY);
	Baseline baseline = read_baseline(plan);
	List *defined = NIL;
	List *nodes;
	List *wanted;

	foreach_item(Model, model,
				 options->archived ? options->archived : mm_catalog_models())
	{
		if (model->enabled)
			defined = lappend(defined, model);
	}
	defined = mm_scope_models(plan, &baseline, defined, options);
	if (options->alone != NULL)
		nodes = mm_graph_select_alone(defined, options->alone, &baseline);
	else if (options->selects)
		nodes = mm_graph_select(defined, options->patterns, &baseline);
	else
		nodes = mm_graph_link(defined, &baseline);
	plan->adopted = options->adopted;
	if (OidIsValid(plan->adopted))
		mm_adoption_defer_other_roles(nodes, options->alone);
	wanted =
		mm_graph_freeze_sound(nodes, &baseline, options->forward_only, &plan->faults);
	decide(plan,
		   plan->faults ? still_wanted(baseline.snapshots, wanted) : baseline.snapshots,
		   wanted);
	foreach_item(Step, step, options->archived ? plan->steps : NIL)
		step->from_archive =
			step->new == NULL || list_member_ptr(options->archived, step->new->model);
	return plan;
}

static void
plan_once(void *arg)
{
	Draft *draft = arg;

	draft->plan = mm_plan_apply(draft->target, draft->environment, draft->options);
}

/* The lock is not kept, lest an open transaction that only planned hold up others. */
static void
plan_in_turn(void *arg)
{
	(void) mm_session_lock(LOCK_DEPLOYMENT, 0, RowShareLock, true);
	PG_TRY();
	{
		plan_once(arg);
	}
	PG_FINALLY();
	{
		mm_session_unlock(LOCK_DEPLOYMENT, 0, RowShareLock);
	}
	PG_END_TRY();
}

/*
 * A deployment may take hours, so a plan does not wait for its lock.  If one commits
 * while we plan, we may have seen parts of two states, and start again.  If that
 * keeps happening, the deployments are short ones, and we do wait our turn.
 */
DeploymentPlan *
mm_plan_unlocked(Target target, const char *environment, const ApplyOptions *options)
{
	Draft draft = {target, environment, options};
	ErrorData *error = NULL;
	bool spoiled = true;

	for (int tries = 0; spoiled && tries < UNLOCKED_TRIES; tries++)
	{
		char *generation = mm_catalog_generation();

		error = mm_attempt(plan_once, &draft);
		spoiled = strcmp(generation, mm_catalog_generation()) != 0;
	}
	if (spoiled)
		error = mm_attempt(plan_in_turn, &draft);
	if (error != NULL)
		ReThrowError(error);
	return draft.plan;
}

static void
note_archived(DeploymentPlan *plan, List *differences)
{
	NameMap *by_name = mm_name_map();

	foreach_item(Difference, difference, differences)
		mm_name_map_put(by_name, difference->name, difference);
	foreach_item(Step, step, plan->steps)
	{
		const Difference *difference = mm_name_map_get(by_name, step->name);

		step->from_archive =
			difference != NULL && difference->changed && difference->from_archive;
	}
}

DeploymentPlan *
mm_plan_promote(Target target, const char *source, const char *destination,
				bool only_changes)
{
	DeploymentPlan *plan = start_plan(target, destination, OPERATION_PROMOTE);
	Baseline baseline = read_baseline(plan);
	Promotion promotion = {target.name, source, destination,
						   mm_catalog_pointed_snapshots(target.name, source),
						   baseline.snapshots};
	List *wanted = promotion.offered;
	List *differences;

	(void) mm_catalog_require_environment(target.name, source);
	differences = mm_merge_differences(&promotion);
	if (only_changes)
		wanted = mm_graph_freeze(
			mm_graph_link(mm_merge_changes(&promotion, differences), &baseline),
			&baseline, false);
	else if (strcmp(destination, PROD) == 0)
		wanted = mm_graph_without_previews(wanted);
	decide(plan, baseline.snapshots, wanted);
	if (!only_changes && !plan->is_new)
		mm_merge_warn_of_losses(&promotion, differences);
	note_archived(plan, differences);
	return plan;
}

static Deployment *
find_deployment(const DeploymentPlan *plan, const int64 *id)
{
	Deployment *deployment =
		id ? mm_catalog_deployment(plan->target.name, plan->environment, *id)
		   : mm_catalog_previous_deployment(plan->target.name, plan->environment);

	if (deployment == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						id ? errmsg("environment \"%s\" has no deployment %lld",
									plan->environment, (long long) *id)
						   : errmsg("environment \"%s\" has no previous deployment",
									plan->environment),
						errhint("The view managed.deployments lists the deployments.")));
	return deployment;
}

DeploymentPlan *
mm_plan_rollback(Target target, const char *environment, const int64 *deployment)
{
	DeploymentPlan *plan = start_plan(target, environment, OPERATION_ROLLBACK);
	Deployment *earlier;
	List *wanted;

	(void) mm_catalog_require_environment(target.name, environment);
	earlier = find_deployment(plan, deployment);
	wanted = mm_catalog_snapshots(earlier->snapshots);
	if (list_length(wanted) < list_length(earlier->snapshots))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "cannot roll back to deployment %lld because its snapshots have expired",
				 (long long) earlier->id),
			 errhint(
				 "Define the models as they were, and apply.  managed_models.snapshot_ttl sets how long snapshots are kept.")));
	return decide(plan, plan->pointed, wanted);
}

DeploymentPlan *
mm_plan_expire(Target target, const char *environment)
{
	DeploymentPlan *plan = start_plan(target, environment, OPERATION_EXPIRE);

	return decide(plan, plan->pointed, NIL);
}
