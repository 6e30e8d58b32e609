/*
 * build.c
 *		The part of a deployment that readers do not notice: new tables, catching
 *		up old ones, indexes and audits.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"

#include "audit/audit.h"
#include "catalog/placement.h"
#include "common/attempt.h"
#include "common/lists.h"
#include "common/locks.h"
#include "common/membership.h"
#include "common/names.h"
#include "plan/local/local.h"
#include "plan/planner.h"
#include "refresh/refresh.h"
#include "store/access.h"
#include "store/pointer.h"
#include "store/store.h"

typedef struct Build
{
	const DeploymentPlan *plan;
	List *created;		/* ids of the versions to build */
	List *stale;		/* ids of those to catch up */
	List *legacies;		/* for those of either that take over frozen rows */
	Bitmapset *awaited; /* the tables among both, until each has been announced */
	int total;
	const char *model; /* being worked on, or NULL */
	List *reindexed;
} Build;

Version *
mm_local_version(const ModelSnapshot *snapshot)
{
	Version *version = mm_catalog_version(mm_catalog_version_id(snapshot));

	if (version == NULL)
		elog(ERROR, "version %s is not in the catalog", snapshot->version);
	return version;
}

static void
build_error_context(void *arg)
{
	const Build *build = arg;

	if (build->model != NULL)
		errcontext("deploying model \"%s\" to environment \"%s\"", build->model,
				   build->plan->environment);
}

/* The client's statement stays in view, for whoever looks for it by its text. */
static void
show_activity(const char *activity)
{
	const char *statement = debug_query_string ? debug_query_string : "";

	pgstat_report_activity(STATE_RUNNING,
						   activity ? psprintf("/* %s */ %s", activity, statement)
									: statement);
}

static void
announce(const Version *version, void *arg)
{
	Build *build = arg;
	char *activity;

	build->model = pstrdup(version->model);
	if (!bms_is_member(version->id, build->awaited))
		return;
	build->awaited = bms_del_member(build->awaited, version->id);
	activity = psprintf(
		"%s model \"%s\" (%d of %d)",
		list_member_int(build->stale, version->id) ? "catching up" : "building",
		version->model, build->total - bms_num_members(build->awaited), build->total);
	show_activity(activity);
	ereport(NOTICE, (errmsg("%s", activity), errhidecontext(true)));
}

static int
ensure_version(const Step *step)
{
	List *parents = NIL;
	int id = mm_catalog_version_id(step->new);

	if (id != 0)
		return id;
	foreach_item(Step, parent, step->parents)
		parents = lappend_int(parents, mm_catalog_version_id(parent->new));
	return mm_catalog_add_version(step->new, mm_store_relation_name(step->new), parents);
}

/*
 * A table that was being kept up is within its lag, and is shown as it stands,
 * so that a promotion takes no longer for a larger table.
 */
static bool
needs_catching_up(const DeploymentPlan *plan, const Step *step, const Shift *shift)
{
	bool was_idle =
		shift != NULL &&
		(shift->before == NULL || (shift->before->suspended && !step->new->suspended));

	/* A model that was ON_SCHEDULE, and is still empty, may be ON_CREATE now. */
	if (step->action != STEP_NONE && step->new->model->kind == KIND_MANAGED &&
		!step->new->model->initialize_on_schedule &&mm_local_version(step->new)
				->data_timestamp == 0)
		return true;
	if (step->action != STEP_REUSE ||
		(!was_idle && plan->operation != OPERATION_ROLLBACK))
		return false;
	return step->new->model->kind == KIND_VIEW ||
		   mm_local_version(step->new)->data_timestamp != 0;
}

static void
find_work(Build *build)
{
	NameMap *shifts = mm_name_map();

	foreach_item(Shift, shift, build->plan->shifts)
	{
		if (shift->after != NULL)
			mm_name_map_put(shifts, shift->after->version, shift);
	}
	foreach_item(Step, step, build->plan->steps)
	{
		List **list = step->built ? &build->stale : &build->created;
		const Shift *shift;
		Legacy *legacy;

		CHECK_FOR_INTERRUPTS();
		if (!mm_has_relation(step->new))
			continue;
		shift = mm_name_map_get(shifts, step->new->version);
		legacy = mm_local_legacy(build->plan, step, shift);
		if (step->built && legacy == NULL && !needs_catching_up(build->plan, step, shift))
			continue;
		*list = lappend_int(*list, ensure_version(step));
		if (legacy != NULL)
		{
			legacy->heir = llast_int(*list);
			build->legacies = lappend(build->legacies, legacy);
		}
		if (step->new->model->kind != KIND_VIEW)
			build->awaited = bms_add_member(build->awaited, llast_int(*list));
	}
	build->total = bms_num_members(build->awaited);
}

static bool
changes_indexes(const Shift *shift)
{
	const Model *old = shift->old ? shift->old->model : NULL;
	const Model *new = shift->new ? shift->new->model : NULL;

	if (new == NULL || new->kind == KIND_VIEW)
		return false;
	return old == NULL ||
		   strcmp(mm_names_join(old->indexes, "\n"), mm_names_join(new->indexes, "\n")) !=
			   0 ||
		   strcmp(mm_names_join(old->clustered_by, "\n"),
				  mm_names_join(new->clustered_by, "\n")) != 0;
}

/*
 * Takes, in the order that refreshes take them, the lock of every version that
 * any stage of the deployment will write or refresh.
 */
static void
lock_versions(const Build *build)
{
	List *upstream = list_concat_copy(build->created, build->stale);
	Bitmapset *ids = NULL;
	int id = -1;

	for (int i = 0; i < list_length(upstream); i++)
	{
		int next = list_nth_int(upstream, i);

		if (!bms_is_member(next, ids))
			upstream = list_concat(upstream, mm_catalog_version(next)->parents);
		ids = bms_add_member(ids, next);
	}
	foreach_item(Shift, shift, build->plan->shifts)
	{
		if (changes_indexes(shift))
			ids = bms_add_member(ids, mm_catalog_version_id(shift->new));
	}
	while ((id = bms_next_member(ids, id)) >= 0)
		mm_lock(LOCK_VERSION, id, ExclusiveLock);
}

static void
refresh(Build *build, List *versions, RefreshTrigger trigger)
{
	RefreshRequest request = {.versions = versions,
							  .trigger = trigger,
							  .legacies = build->legacies,
							  .before_version = announce,
							  .arg = build};

	if (versions != NIL)
		(void) mm_refresh(&request);
	build->model = NULL;
}

/* A table gets its indexes with its first load, so those are for tables that have had it.
 */
static List *
build_indexes(Build *build)
{
	List *reindexed = NIL;

	foreach_item(Shift, shift, build->plan->shifts)
	{
		Version *version = changes_indexes(shift) ? mm_local_version(shift->new) : NULL;

		if (version == NULL || version->data_timestamp == 0 ||
			!OidIsValid(mm_store_relation(version->relation)))
			continue;
		build->model = version->model;
		show_activity(psprintf("indexing model \"%s\"", version->model));
		mm_store_build_indexes(shift->new->model, mm_store_open(version));
		if (mm_store_stale_indexes(shift->new->model, mm_store_open(version)) != NIL)
			reindexed = lappend(reindexed, version);
	}
	return reindexed;
}

static void
inherit_indexes(Build *build)
{
	foreach_item(Step, step, build->plan->steps)
	{
		Oid old;

		if (step->built || step->new == NULL || step->new->model->kind == KIND_VIEW ||
			!mm_has_relation(step->old) || mm_step_is_unchanged(step))
			continue;
		build->model = step->name;
		old = mm_store_hold(DATA_SCHEMA, mm_store_relation_name(step->old));
		if (OidIsValid(old))
			mm_store_copy_indexes(step->new->model, old,
								  mm_store_open(mm_local_version(step->new)));
	}
}

typedef struct Auditing
{
	const Step *step;
	List *snapshots;
} Auditing;

static void
audit(void *arg)
{
	const Auditing *auditing = arg;

	mm_audit_deployment(auditing->step->new, auditing->snapshots,
						auditing->step->environment);
}

/* An error can quote rows, which whoever deploys a parent may have no right to see. */
static void
audit_step(const Step *step, List *snapshots)
{
	Auditing auditing = {step, snapshots};

	if (mm_acts_for(step->new->model->role))
		audit(&auditing);
	else if (mm_attempt(audit, &auditing) != NULL)
		ereport(ERROR, (errcode(ERRCODE_CHECK_VIOLATION),
						errmsg("audit of model \"%s\" failed", step->name),
						errdetail("It belongs to another role, and is built again."),
						errhint("A member of its role can deploy to see why.")));
}

/* A rollback is the way out of trouble, so no audit stands in its way. */
static void
run_audits(Build *build)
{
	List *snapshots = NIL;

	if (build->plan->operation == OPERATION_ROLLBACK)
		return;
	foreach_item(Step, step, build->plan->steps)
	{
		if (step->new != NULL)
			snapshots = lappend(snapshots, step->new);
	}
	foreach_item(Step, step, build->plan->steps)
	{
		if (step->action == STEP_NONE || step->new == NULL)
			continue;
		build->model = step->name;
		show_activity(psprintf("auditing model \"%s\"", step->name));
		audit_step(step, snapshots);
	}
}

void
mm_local_shift(List *shifts)
{
	foreach_item(Shift, shift, shifts)
		mm_catalog_set_demand(mm_catalog_version_id(shift->new ? shift->new : shift->old),
							  shift->after);
}

static void
build_all(void *arg)
{
	Build *build = arg;
	ErrorContextCallback context = {error_context_stack, build_error_context, build};

	error_context_stack = &context;
	find_work(build);
	lock_versions(build);
	mm_local_shift(build->plan->shifts);
	foreach_item(Step, step, build->plan->steps)
		if (step->action == STEP_REUSE && mm_has_relation(step->new))
			mm_pointer_hand_over(mm_local_version(step->new), step->new->model);
	refresh(build, build->stale, REFRESH_ON_DEMAND);
	refresh(build, build->created, REFRESH_ON_CREATION);
	inherit_indexes(build);
	build->reindexed = build_indexes(build);
	run_audits(build);
	show_activity(NULL);
	error_context_stack = context.previous;
}

List *
mm_local_build(const DeploymentPlan *plan)
{
	Build build = {.plan = plan};
	List *changed = NIL;

	foreach_item(Step, step, plan->steps)
		if (step->action != STEP_NONE)
			changed = lappend(changed, unconstify(char *, step->name));
	mm_access_anticipate(plan->environment, changed, build_all, &build);
	return build.reindexed;
}
