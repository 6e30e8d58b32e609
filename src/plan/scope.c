/*
 * scope.c
 *		Which changes are the caller's to deploy.
 *
 * Roles share managed.models and the environments, and none may hold up another by a
 * draft, or by merely reading its model.
 */
#include "postgres.h"

#include "utils/acl.h"

#include "catalog/pointers.h"
#include "catalog/sharing.h"
#include "common/lists.h"
#include "common/membership.h"
#include "model/fingerprint.h"
#include "plan/scope.h"

static bool
same_definition(const Model *one, const Model *other)
{
	return strcmp(mm_model_data_text(one), mm_model_data_text(other)) == 0 &&
		   strcmp(mm_model_metadata_text(one), mm_model_metadata_text(other)) == 0 &&
		   strcmp(mm_model_tokens(one), mm_model_tokens(other)) == 0;
}

static bool
is_local(const DeploymentPlan *plan)
{
	return strcmp(plan->target.name, LOCAL_TARGET) == 0;
}

/*
 * An environment starts with copies of prod's pointers.  Until a model's role deploys
 * something else there, anybody may bring that copy up to date.  "pointed" may be NULL.
 */
static bool
follows_prod(const DeploymentPlan *plan, const ModelSnapshot *pointed)
{
	return is_local(plan) && strcmp(plan->environment, PROD) != 0 &&
		   (pointed == NULL || mm_catalog_was_in_prod(LOCAL_TARGET, pointed->id));
}

static bool
is_named(const ApplyOptions *options, const char *name)
{
	return mm_names_contain(options->patterns, name) ||
		   (options->alone != NULL && strcmp(options->alone, name) == 0);
}

static bool
has_models(List *defined, const Baseline *baseline)
{
	foreach_item(Model, model, defined)
		if (mm_acts_for(model->role))
			return true;
	foreach_item(ModelSnapshot, snapshot, baseline->snapshots)
		if (mm_acts_for(snapshot->model->role))
			return true;
	return false;
}

/* The deployed Models that stay, although the caller has no definition of them. */
static List *
standing_models(const DeploymentPlan *plan, const Baseline *baseline, NameMap *defined,
				const ApplyOptions *options)
{
	NameMap *pointed = mm_snapshots_by_name(baseline->snapshots);
	List *models = NIL;

	foreach_item(ModelSnapshot, snapshot,
				 list_concat_copy(baseline->snapshots, baseline->prod))
	{
		const char *name = snapshot->model->name;
		const Model *definition = mm_name_map_get(defined, name);
		bool is_prods = item_index(snapshot) >= list_length(baseline->snapshots);

		if (!mm_acts_for((definition ? definition : snapshot->model)->role) &&
			!is_named(options, name) &&
			is_prods == follows_prod(plan, mm_name_map_get(pointed, name)))
			models = lappend(models, snapshot->model);
	}
	return models;
}

static NameMap *
models_by_name(List *models)
{
	NameMap *map = mm_name_map();

	foreach_item(Model, model, models)
		mm_name_map_put(map, model->name, model);
	return map;
}

/* A caller with no model at all can only mean those of others, and is told no. */
List *
mm_scope_models(const DeploymentPlan *plan, const Baseline *baseline, List *defined,
				const ApplyOptions *options)
{
	List *left_out = NIL;
	List *models;
	NameMap *standing;

	if (!has_models(defined, baseline))
		return defined;
	models = standing_models(plan, baseline, models_by_name(defined), options);
	standing = models_by_name(models);
	foreach_item(Model, model, defined)
	{
		const Model *deployed = mm_name_map_get(standing, model->name);

		if (mm_acts_for(model->role) || is_named(options, model->name))
			models = lappend(models, model);
		else if (deployed == NULL || !same_definition(deployed, model))
			left_out = lappend(left_out, model->name);
	}
	if (left_out != NIL && !options->selects && options->alone == NULL)
		ereport(NOTICE, (errmsg("leaving out the changes of other roles to %s",
								mm_names_join(left_out, ", "))));
	return models;
}

/* A VIEW's functions run as its reader, who gets to see a new one first. */
static bool
reads_others_view(const Step *step)
{
	foreach_item(Step, parent, step->parents)
		if (parent->new->model->kind == KIND_VIEW &&
			strcmp(parent->new->model->role, step->new->model->role) != 0)
			return true;
	return false;
}

static bool
only_follows_parents(const Step *step)
{
	if (step->old == NULL || step->new == NULL ||
		!same_definition(step->old->model, step->new->model))
		return false;
	foreach_item(Step, parent, step->parents)
		if (parent->action != STEP_NONE)
			return true;
	return false;
}

static bool
is_as_in_prod(const Step *step, NameMap *prod)
{
	const ModelSnapshot *original = mm_name_map_get(prod, step->name);

	if (step->new == NULL || original == NULL)
		return step->new == original;
	return same_definition(step->new->model, original->model);
}

static bool
needs_membership(const DeploymentPlan *plan, const Step *step,
				 const ModelSnapshot *replaced, NameMap *prod)
{
	if (!is_local(plan) || (!step->built && reads_others_view(step)))
		return true;
	return !only_follows_parents(step) &&
		   !(is_as_in_prod(step, prod) && follows_prod(plan, replaced));
}

/*
 * A new environment takes nothing away from prod, and needs no right to the
 * models that it merely shares.
 */
void
mm_scope_require_roles(const DeploymentPlan *plan)
{
	NameMap *pointed = mm_snapshots_by_name(plan->pointed);
	NameMap *prod = NULL;

	foreach_item(Step, step, plan->steps)
	{
		ModelSnapshot *replaced = mm_name_map_get(pointed, step->name);
		const Model *lacking = NULL;

		if (step->action == STEP_NONE)
			continue;
		if (step->new != NULL && !mm_acts_for(step->new->model->role))
			lacking = step->new->model;
		else if (replaced != NULL && !mm_acts_for(replaced->model->role) &&
				 OidIsValid(get_role_oid(replaced->model->role, true)))
			lacking = replaced->model;
		if (lacking == NULL)
			continue;
		if (prod == NULL)
			prod = mm_snapshots_by_name(mm_catalog_pointed_snapshots(LOCAL_TARGET, PROD));
		if (needs_membership(plan, step, replaced, prod))
			mm_model_require_role(lacking);
	}
}
