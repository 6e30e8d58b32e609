/*
 * frozen.c
 *		What a deployment does to frozen rows: handing them on, or losing them.
 */
#include "postgres.h"

#include "catalog/pointers.h"
#include "common/lists.h"
#include "plan/local/local.h"
#include "plan/planner.h"
#include "query/region.h"
#include "refresh/binding/stakes.h"
#include "store/store.h"

static bool
freezes(const ModelSnapshot *snapshot)
{
	return snapshot != NULL && snapshot->model->frozen_where != NULL;
}

/* What another environment shows of a model that prod has is only a copy. */
static bool
holds_the_original(const DeploymentPlan *plan, const Step *step)
{
	if (strcmp(plan->environment, PROD) == 0)
		return true;
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(step->name))
		if (strcmp(pointer->environment, PROD) == 0)
			return false;
	return true;
}

void
mm_local_check_frozen(const DeploymentPlan *plan, Step *step)
{
	if (freezes(step->new))
		(void) mm_region_predicate(step->new->model, step->columns);
	if (!freezes(step->old) || plan->operation == OPERATION_EXPIRE ||
		!holds_the_original(plan, step))
		return;
	step->frozen_rows_lost =
		mm_frozen_rows_at_stake(mm_local_version(step->old), step->old->model,
								step->new ? step->new->model : NULL, step->columns);
	if (step->frozen_rows_lost > 0)
		step->remarks = lappend(step->remarks,
								psprintf("it would lose " INT64_FORMAT " frozen %s",
										 step->frozen_rows_lost,
										 step->frozen_rows_lost == 1 ? "row" : "rows"));
}

void
mm_local_require_consent(const DeploymentPlan *plan)
{
	foreach_item(Step, step, plan->discards_frozen ? NIL : plan->steps)
	{
		long long rows = step->frozen_rows_lost;

		if (rows > 0)
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg_plural("model \"%s\" would lose %lld frozen row",
							   "model \"%s\" would lose %lld frozen rows", rows,
							   step->name, rows),
				 errdetail("Frozen rows are kept only while the columns stay the same "
						   "and frozen where covers them."),
				 errhint("To let them go, pass discard_frozen => true to "
						 "managed.apply, promote or rollback.")));
	}
}

/*
 * A table that is there already takes them over too, since it may have stood idle while
 * they froze.  But another environment must not rewrite a table that is in use, which may
 * be prod's.
 */
Legacy *
mm_local_legacy(const DeploymentPlan *plan, const Step *step, const Shift *shift)
{
	bool is_in_use = step->built && (shift == NULL || shift->before != NULL);
	Version *old;
	Legacy *legacy;

	if (!freezes(step->old) || !freezes(step->new) ||
		strcmp(step->old->version, step->new->version) == 0 ||
		(is_in_use && strcmp(plan->environment, PROD) != 0))
		return NULL;
	old = mm_local_version(step->old);
	legacy = palloc(sizeof(Legacy));
	*legacy = (Legacy){0, step->old->model, mm_store_hold(DATA_SCHEMA, old->relation)};
	return old->data_timestamp != 0 && OidIsValid(legacy->table) ? legacy : NULL;
}
