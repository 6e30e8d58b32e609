/*
 * plans.c
 *		Keeping the plans of incremental statements from one refresh to the next.
 *
 * Joining ten changed rows to six tables takes a tenth as long as planning it.  But
 * the best plan for ten rows is not the best for a hundred thousand, nor for a table
 * that has grown.  So a plan is kept while its changes stay about as large, and only
 * as long as planning would be a noticeable part of the cost.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/identity.h"
#include "common/lists.h"
#include "refresh/rows/plans.h"

#define MAX_PLANS 200
#define MAX_SIZE_RATIO 4
#define FEW_ROWS 8
#define MAX_RUNNING_OVER_PLANNING 10

typedef struct RecentPlan
{
	MemoryContext memory;
	char *sql;
	PlannedStmt *plan;
	int64 planning_time;
} RecentPlan;

struct Plans
{
	MemoryContext memory;
	List *kept; /* the latest used is last */
};

Plans *
mm_plans_create(void)
{
	Plans *plans = palloc0(sizeof(Plans));

	plans->memory = CurrentMemoryContext;
	return plans;
}

static bool
suits_sizes(const PlannedStmt *plan, QueryEnvironment *environment)
{
	foreach_item(RangeTblEntry, entry, plan->rtable)
		if (entry->rtekind == RTE_NAMEDTUPLESTORE)
		{
			double planned = entry->enrtuples + FEW_ROWS;
			double actual = get_ENR(environment, entry->enrname)->md.enrtuples + FEW_ROWS;

			if (Max(planned, actual) > Min(planned, actual) * MAX_SIZE_RATIO)
				return false;
		}
	return true;
}

/* While it runs, a plan belongs to the caller's memory, so that an error frees it. */
static RecentPlan *
take_plan(Plans *plans, const char *sql, QueryEnvironment *environment)
{
	foreach_item(RecentPlan, kept, plans->kept)
		if (strcmp(kept->sql, sql) == 0 && suits_sizes(kept->plan, environment))
		{
			plans->kept = list_delete_ptr(plans->kept, kept);
			MemoryContextSetParent(kept->memory, CurrentMemoryContext);
			foreach_item(RangeTblEntry, entry, kept->plan->rtable)
				if (entry->rtekind == RTE_RELATION)
					LockRelationOid(entry->relid, entry->rellockmode);
			return kept;
		}
	return NULL;
}

static RecentPlan *
make_plan(const char *sql, QueryEnvironment *environment)
{
	TimestampTz began = GetCurrentTimestamp();
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "kept plan", ALLOCSET_SMALL_SIZES);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "planning", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	PlannedStmt *plan = mm_plan_sql(sql, environment);
	RecentPlan *kept;

	MemoryContextSwitchTo(memory);
	kept = palloc(sizeof(RecentPlan));
	*kept = (RecentPlan){memory, pstrdup(sql), copyObject(plan),
						 GetCurrentTimestamp() - began};
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return kept;
}

static void
keep_plan(Plans *plans, RecentPlan *kept)
{
	MemoryContext caller = MemoryContextSwitchTo(plans->memory);

	if (list_length(plans->kept) == MAX_PLANS)
	{
		MemoryContextDelete(((RecentPlan *) linitial(plans->kept))->memory);
		plans->kept = list_delete_first(plans->kept);
	}
	plans->kept = lappend(plans->kept, kept);
	MemoryContextSetParent(kept->memory, plans->memory);
	MemoryContextSwitchTo(caller);
}

void
mm_plans_execute(Plans *plans, const char *sql, QueryEnvironment *environment,
				 const Consumer *consumer)
{
	RecentPlan *kept = take_plan(plans, sql, environment);
	TimestampTz began;

	mm_require_model_identity();
	if (kept == NULL)
		kept = make_plan(sql, environment);
	began = GetCurrentTimestamp();
	mm_execute_plan(kept->plan, sql, environment, consumer);

	/* A transient plan passed over an index that was too new for its MVCC snapshot. */
	if (kept->plan->transientPlan ||
		GetCurrentTimestamp() - began > kept->planning_time * MAX_RUNNING_OVER_PLANNING)
		MemoryContextDelete(kept->memory);
	else
		keep_plan(plans, kept);
}
