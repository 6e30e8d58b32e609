/*
 * deploy.c
 *		Recording a plan in the catalog, and handing it to its target.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"

#include "catalog/environments.h"
#include "catalog/models.h"
#include "catalog/pointers.h"
#include "catalog/roles.h"
#include "common/lists.h"
#include "common/locks.h"
#include "plan/graph.h"
#include "plan/merge.h"
#include "plan/planner.h"
#include "refresh/refresh.h"

static const char *const operation_names[] = {
	[OPERATION_APPLY] = "apply",
	[OPERATION_PROMOTE] = "promote",
	[OPERATION_ROLLBACK] = "rollback",
};

void
mm_begin_deployment(const char *function)
{
	PreventCommandIfReadOnly(function);
	mm_require_read_committed("change a deployment");
	mm_lock(LOCK_DEPLOYMENT, 0, ExclusiveLock);
	mm_catalog_follow_renames();
}

static NameMap *
demands_by_version(List *demands)
{
	NameMap *map = mm_name_map();

	foreach_item(Demand, demand, demands)
		mm_name_map_put(map, demand->version, demand);
	return map;
}

static bool
same_demand(const Demand *a, const Demand *b)
{
	return a != NULL && b != NULL && a->snapshot_id == b->snapshot_id &&
		   a->target_lag == b->target_lag && a->suspended == b->suspended;
}

/* The ids of the snapshots behind those Demands that differ in "others". */
static List *
shifted_snapshots(List *demands, NameMap *others)
{
	List *ids = NIL;

	foreach_item(Demand, demand, demands)
	{
		if (!same_demand(demand, mm_name_map_get(others, demand->version)))
			ids = lappend_int(ids, demand->snapshot_id);
	}
	return ids;
}

static List *
find_shifts(List *demands_before, List *demands_after)
{
	NameMap *before = demands_by_version(demands_before);
	NameMap *after = demands_by_version(demands_after);
	NameMap *by_version = mm_name_map();
	List *ids = list_concat(shifted_snapshots(demands_before, after),
							shifted_snapshots(demands_after, before));
	List *shifts = NIL;

	foreach_item(ModelSnapshot, snapshot, mm_catalog_snapshots(ids))
	{
		Shift *shift = mm_name_map_get(by_version, snapshot->version);

		if (!mm_has_relation(snapshot))
			continue;
		if (shift == NULL)
		{
			shift = palloc0(sizeof(Shift));
			shift->before = mm_name_map_get(before, snapshot->version);
			shift->after = mm_name_map_get(after, snapshot->version);
			mm_name_map_put(by_version, snapshot->version, shift);
			shifts = lappend(shifts, shift);
		}
		if (shift->before != NULL && shift->before->snapshot_id == snapshot->id)
			shift->old = snapshot;
		if (shift->after != NULL && shift->after->snapshot_id == snapshot->id)
			shift->new = snapshot;
	}
	return shifts;
}

List *
mm_repoint(const char *target, const char *environment, List *snapshots)
{
	List *before = mm_catalog_demands(target);

	mm_catalog_set_pointers(target, environment, snapshots);
	mm_catalog_release_snapshots(target);
	return find_shifts(before, mm_catalog_demands(target));
}

/* Even without rows, a plan may have views to create or pointers to correct. */
static bool
has_work(const DeploymentPlan *plan)
{
	NameMap *pointed = mm_snapshots_by_name(plan->pointed);
	int kept = 0;

	foreach_item(Step, step, plan->steps)
	{
		ModelSnapshot *current = mm_name_map_get(pointed, step->name);

		if (step->action != STEP_NONE || current == NULL || current->id != step->new->id)
			return true;
		kept++;
	}
	return kept != list_length(plan->pointed) ||
		   (plan->is_new && strcmp(plan->environment, PROD) != 0);
}

/* Returns all the snapshots that the plan leads to. */
static List *
store_snapshots(const DeploymentPlan *plan)
{
	List *snapshots = NIL;

	foreach_item(Step, step, plan->steps)
	{
		CHECK_FOR_INTERRUPTS();
		if (step->new == NULL)
			continue;
		if (step->new->id == 0)
			mm_catalog_store_snapshot(plan->target.name, step->new);
		snapshots = lappend(snapshots, step->new);
	}
	return snapshots;
}

static void
record_edit(Deployment *deployment, const Step *step)
{
	const char *digest = mm_definition_digest(step->new);

	if (strcmp(digest, mm_definition_digest(step->old)) == 0)
		return;
	deployment->edited = lappend(deployment->edited, unconstify(char *, step->name));
	deployment->digests = lappend(deployment->digests, unconstify(char *, digest));
	deployment->from_archive |= step->from_archive;
}

static void
record_deployment(DeploymentPlan *plan)
{
	Deployment deployment = {.operation = operation_names[plan->operation],
							 .plan_id = plan->id};

	foreach_item(Step, step, plan->steps)
	{
		if (step->action != STEP_NONE)
		{
			deployment.models = lappend(deployment.models, (char *) step->name);
			record_edit(&deployment, step);
		}
		if (step->new != NULL)
			deployment.snapshots = lappend_int(deployment.snapshots, step->new->id);
	}
	mm_catalog_renew_environment(plan->target.name, plan->environment);
	mm_catalog_add_deployment(plan->target.name, plan->environment, &deployment);
	plan->deployment = deployment.id;
}

/* Or the next apply without an archive would undo them. */
static void
store_archived_definitions(const DeploymentPlan *plan)
{
	foreach_item(Step, step, plan->steps)
	{
		if (step->from_archive && step->new != NULL)
			mm_catalog_put_model(step->new->model);
		else if (step->from_archive)
			mm_catalog_delete_model(step->name);
	}
}

void
mm_deploy(DeploymentPlan *plan)
{
	const char *target = plan->target.name;

	if (strcmp(plan->environment, PROD) == 0)
		store_archived_definitions(plan);
	if (plan->operation != OPERATION_EXPIRE && !has_work(plan))
	{
		if (strcmp(plan->environment, PROD) != 0)
			mm_catalog_renew_environment(target, plan->environment);
		return;
	}
	plan->shifts = mm_repoint(target, plan->environment, store_snapshots(plan));
	if (plan->operation == OPERATION_EXPIRE)
		mm_catalog_delete_environment(target, plan->environment);
	else
		record_deployment(plan);
	plan->target.methods->deploy(plan);
}
