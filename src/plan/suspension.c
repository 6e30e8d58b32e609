/*
 * suspension.c
 *		Suspending and resuming a model, with all that is downstream of it.
 *
 * The request is kept with the environment's pointer.  A table that environments
 * share stops only when all of them ask for it.
 */
#include "postgres.h"

#include "catalog/pointers.h"
#include "common/lists.h"
#include "plan/graph.h"
#include "plan/planner.h"

static bool
reads_any(const ModelSnapshot *snapshot, NameMap *models)
{
	foreach_item(char, name, snapshot->parents)
	{
		if (mm_name_map_get(models, name) != NULL)
			return true;
	}
	return false;
}

static bool
reads_suspended(const ModelSnapshot *snapshot, NameMap *pointed)
{
	foreach_item(char, name, snapshot->parents)
	{
		if (((ModelSnapshot *) mm_name_map_get(pointed, name))->suspended)
			return true;
	}
	return false;
}

/* Resuming stops short of a model that has another parent still suspended. */
static List *
spread(List *snapshots, NameMap *pointed, const ModelSnapshot *start, bool suspended)
{
	NameMap *names = mm_name_map();
	List *reached = NIL;

	foreach_item(ModelSnapshot, snapshot, snapshots)
	{
		if (snapshot != start && (!reads_any(snapshot, names) ||
								  (!suspended && reads_suspended(snapshot, pointed))))
			continue;
		snapshot->suspended = suspended;
		mm_name_map_put(names, snapshot->model->name, snapshot);
		reached = lappend(reached, snapshot);
	}
	return reached;
}

static void
mention_sharing(const char *target, const ModelSnapshot *snapshot)
{
	foreach_item(Demand, demand, mm_catalog_demands(target))
	{
		if (strcmp(demand->version, snapshot->version) == 0 && !demand->suspended)
			ereport(
				NOTICE,
				(errmsg("model \"%s\" goes on refreshing", snapshot->model->name),
				 errdetail(
					 "Another environment shares its table and has not suspended it.")));
	}
}

void
mm_set_suspended(Target target, const char *environment, const char *model,
				 bool suspended)
{
	List *snapshots = mm_catalog_pointed_snapshots(target.name, environment);
	NameMap *pointed = mm_snapshots_by_name(snapshots);
	ModelSnapshot *start = mm_name_map_get(pointed, model);
	List *reached;

	if (start == NULL)
	{
		mm_report_not_deployed(target.name, model, environment);
		pg_unreachable();
	}
	mm_model_require_role(start->model);
	if (!mm_has_relation(start))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("model \"%s\" is of kind EXTERNAL", model),
						errdetail("It only declares a source, and is never refreshed.")));

	reached = spread(snapshots, pointed, start, suspended);
	target.methods->adjust(target.name, mm_repoint(target.name, environment, snapshots),
						   suspended ? NIL : reached);
	if (suspended)
		mention_sharing(target.name, start);
}
