/*
 * deploy.c
 *		Carrying out a plan in this database, and the janitor's share of the work.
 *
 * Whatever locks readers out comes last, and all at once.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "capture/capture.h"
#include "catalog/logs.h"
#include "catalog/placement.h"
#include "catalog/roles.h"
#include "common/lists.h"
#include "common/locks.h"
#include "feed/follow.h"
#include "plan/local/local.h"
#include "plan/planner.h"
#include "refresh/refresh.h"
#include "store/lens.h"
#include "store/pointer.h"
#include "store/store.h"
#include "store/swap.h"
#include "store/takeover.h"

static bool needs_preload_warning;

void
mm_local_init(void)
{
	needs_preload_warning = !process_shared_preload_libraries_in_progress;
}

static Oid
current_view(const DeploymentPlan *plan, const Step *step)
{
	return mm_pointer_find((step->new ? step->new : step->old)->model, plan->environment);
}

static void
lock_out_readers(const DeploymentPlan *plan, List *reindexed)
{
	List *relations =
		OidIsValid(plan->adopted) ? mm_takeover_relations(plan->adopted) : NIL;

	foreach_item(Step, step, plan->steps)
	{
		if (step->moves && OidIsValid(current_view(plan, step)))
			relations = lappend_oid(relations, current_view(plan, step));
	}
	foreach_item(Version, version, reindexed)
		relations = lappend_oid(relations, mm_store_relation(version->relation));
	mm_swap_lock(relations,
				 plan->operation == OPERATION_EXPIRE ? BRIEF_WAIT_MS : mm_swap_timeout());
}

static void
move_view(const DeploymentPlan *plan, const Step *step)
{
	const Model *previous = step->old ? step->old->model : NULL;

	if (step->new != NULL && mm_takeover_is_by(plan->adopted, step->new->model))
		mm_takeover(plan->adopted, step->new->model, mm_local_version(step->new));
	else if (step->moves && mm_has_relation(step->new))
		mm_pointer_write(step->new->model, previous, plan->environment,
						 mm_local_version(step->new));
	else if (step->moves && OidIsValid(current_view(plan, step)))
		mm_store_drop(current_view(plan, step));
	else if (step->action == STEP_ALTER && mm_has_relation(step->new))
		mm_pointer_describe(step->new->model, previous, plan->environment);
}

/* Children first, since a view that another reads must stay as it is. */
static void
unbind_superseded_views(const DeploymentPlan *plan)
{
	for (int i = list_length(plan->shifts) - 1; i >= 0; i--)
	{
		const Shift *shift = list_nth(plan->shifts, i);

		if (shift->after == NULL && shift->old->model->kind == KIND_VIEW)
			mm_store_unbind_view(mm_local_version(shift->old));
	}
}

static void
warn_of_idle_models(const DeploymentPlan *plan)
{
	List *downstream = NIL;
	bool refreshes = false;

	foreach_item(Step, step, plan->steps)
	{
		if (!mm_has_relation(step->new) || step->new->preview)
			continue;
		refreshes |= step->new->model->kind != KIND_VIEW;
		if (step->new->model->target_lag == LAG_DOWNSTREAM)
			downstream = lappend_int(downstream, mm_catalog_version_id(step->new));
	}
	foreach_item(char, model, downstream ? mm_catalog_undriven_models(downstream) : NIL)
		ereport(
			WARNING,
			(errmsg(
				 "model \"%s\" has a target_lag of DOWNSTREAM, but nothing downstream drives it",
				 model),
			 errhint("It is refreshed only by managed.refresh().")));

	if (refreshes && needs_preload_warning)
	{
		needs_preload_warning = false;
		ereport(
			WARNING,
			(errmsg(
				 "no model will refresh by itself, because managed_models is not in shared_preload_libraries"),
			 errhint(
				 "Add managed_models to shared_preload_libraries and restart the server, or call managed.refresh().")));
	}
}

void
mm_local_deploy(DeploymentPlan *plan)
{
	List *reindexed;
	List *strays;

	mm_local_require_consent(plan);
	mm_database_mark_whole();
	reindexed = mm_local_build(plan);
	if (plan->operation == OPERATION_EXPIRE)
		mm_feeds_drop_all(plan->environment);
	strays = mm_feeds_follow(plan->environment);
	lock_out_readers(plan, reindexed);
	mm_feeds_start_over(strays);
	foreach_item(Version, version, reindexed)
		mm_store_sync_indexes(mm_model_from_jsonb(version->definition),
							  mm_store_open(version));
	foreach_item(Step, step, plan->steps)
	{
		CHECK_FOR_INTERRUPTS();
		move_view(plan, step);
	}
	unbind_superseded_views(plan);
	if (plan->operation == OPERATION_EXPIRE)
		mm_schema_drop_all(plan->environment);
	else
		warn_of_idle_models(plan);
}

void
mm_local_adjust(const char *target, List *shifts, List *resumed)
{
	Bitmapset *failed = NULL;
	int id = -1;

	foreach_item(ModelSnapshot, snapshot, resumed)
	{
		int resumed_id = mm_catalog_version_id(snapshot);

		if (mm_catalog_has_failures(resumed_id))
			failed = bms_add_member(failed, resumed_id);
	}
	while ((id = bms_next_member(failed, id)) >= 0)
	{
		mm_lock(LOCK_VERSION, id, ExclusiveLock);
		mm_catalog_clear_failures(id);
	}
	mm_local_shift(shifts);
}

void
mm_local_drop_version(const char *target, const ModelSnapshot *snapshot)
{
	Version *version = mm_local_version(snapshot);
	Oid relid = mm_store_relation(version->relation);

	if (!mm_try_lock(LOCK_VERSION, version->id, ExclusiveLock))
		ereport(ERROR,
				(errcode(ERRCODE_LOCK_NOT_AVAILABLE), errmsg("it is being refreshed")));
	if (OidIsValid(relid))
		mm_swap_lock(list_make1_oid(relid), BRIEF_WAIT_MS);
	mm_refresh_drop_state(version);
	if (OidIsValid(relid))
		mm_store_drop(relid);
	mm_lens_drop_all(version->version);
	mm_catalog_delete_version(version->id);
}

List *
mm_local_tidy(bool dry_run)
{
	if (superuser())
	{
		mm_catalog_follow_renames();
		mm_catalog_tidy_roles();

		/* After a restore in two steps, nothing else would close the tables to writes. */
		if (mm_catalog_has_deployed() && mm_database_is_whole())
			mm_database_mark_whole();
	}
	mm_lens_tidy();
	return mm_capture_collect(dry_run);
}
