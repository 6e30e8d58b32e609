/*
 * join_order.c
 *		Planning the joins of a stage, above all a wide one that a small change drives.
 *
 * Searching the orders of a dozen tables takes longer than joining a change to them,
 * and the answer is nearly always the same: start from the change, and add whatever is
 * cheapest next.  So that is how wide joins are ordered.  The planner still says which
 * joins are legal, what they cost, and how each is done.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/geqo.h"
#include "optimizer/joininfo.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "tcop/tcopprot.h"
#include "utils/selfuncs.h"

#include "common/lists.h"
#include "refresh/rows/change_statistics.h"
#include "refresh/rows/join_order.h"

#define MAX_RELATIONS_SEARCHED 5
#define MAX_CHANGES_RESCANNED 30

/* With more than this left, a join that only looks a row up is taken at first sight. */
#define MAX_RELATIONS_COMPARED 8

/* In the planner's units, a scan of about 5,000 rows */
#define MAX_COST_RESCANNED 100.0

/* What a row will cost in a later join, in the planner's units */
#define COST_OF_LOOKUP 1.0

/* The tuplestores of the query being planned, which the planner does not pass on */
static QueryEnvironment *planned_changes;

static Cost
cost_so_far(const RelOptInfo *relation)
{
	return relation->cheapest_total_path->total_cost + relation->rows * COST_OF_LOOKUP;
}

static int
compare_starts(const ListCell *one, const ListCell *other)
{
	const RelOptInfo *a = lfirst(one);
	const RelOptInfo *b = lfirst(other);
	int by_kind =
		(b->rtekind == RTE_NAMEDTUPLESTORE) - (a->rtekind == RTE_NAMEDTUPLESTORE);

	if (by_kind != 0)
		return by_kind;
	return (cost_so_far(a) > cost_so_far(b)) - (cost_so_far(a) < cost_so_far(b));
}

/* NULL if they may not be joined yet. */
static RelOptInfo *
join_pair(PlannerInfo *root, RelOptInfo *one, RelOptInfo *other, bool may_cross)
{
	RelOptInfo *join;

	CHECK_FOR_INTERRUPTS();
	if (one == other || !(may_cross || have_relevant_joinclause(root, one, other) ||
						  have_join_order_restriction(root, one, other)))
		return NULL;
	join = make_join_rel(root, one, other);
	if (join == NULL || join->pathlist == NIL)
		return NULL;
	set_cheapest(join);
	return join;
}

static RelOptInfo *
cheapest_join(PlannerInfo *root, RelOptInfo *start, List *relations, bool may_cross)
{
	RelOptInfo *best = NULL;

	foreach_item(RelOptInfo, other, relations)
	{
		RelOptInfo *join = join_pair(root, start, other, may_cross);

		if (join == NULL)
			continue;
		if (best == NULL || cost_so_far(join) < cost_so_far(best))
			best = join;
		if (list_length(relations) > MAX_RELATIONS_COMPARED &&
			cost_so_far(best) <= cost_so_far(start) + start->rows * COST_OF_LOOKUP)
			break;
	}
	return best;
}

/* The inside of an outer join, say, must be joined before the first can be joined to it.
 */
static RelOptInfo *
next_join(PlannerInfo *root, List *relations, bool may_cross)
{
	foreach_item(RelOptInfo, start, relations)
	{
		RelOptInfo *join = cheapest_join(root, start, relations, may_cross);

		if (join != NULL)
			return join;
	}
	return may_cross ? NULL : next_join(root, relations, true);
}

/* NULL if the joins made so far leave no legal way on. */
static RelOptInfo *
join_greedily(PlannerInfo *root, List *relations)
{
	list_sort(relations, compare_starts);
	while (list_length(relations) > 1)
	{
		RelOptInfo *join = next_join(root, relations, false);
		List *remaining = NIL;

		if (join == NULL)
			return NULL;
		foreach_item(RelOptInfo, relation, relations)
			if (!bms_overlap(relation->relids, join->relids))
				remaining = lappend(remaining, relation);
			else if (!list_member_ptr(remaining, join))
				remaining = lappend(remaining, join);
		relations = remaining;
	}
	return linitial(relations);
}

static RelOptInfo *
search_joins(PlannerInfo *root, int count, List *relations)
{
	int known = list_length(root->join_rel_list);
	RelOptInfo *join = NULL;

	if (count > MAX_RELATIONS_SEARCHED)
		join = join_greedily(root, list_copy(relations));
	if (join != NULL)
		return join;

	/* The planner's own searches must not find the joins of an attempt that failed. */
	root->join_rel_list = list_truncate(root->join_rel_list, known);
	root->join_rel_hash = NULL;
	return enable_geqo && count >= geqo_threshold
			   ? geqo(root, count, relations)
			   : standard_join_search(root, count, relations);
}

static bool
has_many_changes(PlannerInfo *root, const RelOptInfo *relation)
{
	int index = -1;

	while ((index = bms_next_member(relation->relids, index)) >= 0)
		if (root->simple_rte_array[index]->rtekind == RTE_NAMEDTUPLESTORE &&
			root->simple_rte_array[index]->enrtuples > MAX_CHANGES_RESCANNED)
			return true;
	return false;
}

static bool
can_hash(List *restrictions)
{
	foreach_item(RestrictInfo, restriction, restrictions)
		if (restriction->can_join && OidIsValid(restriction->hashjoinoperator))
			return true;
	return false;
}

static bool
rescans(const Path *path, const RelOptInfo *inner)
{
	const Path *rescanned =
		IsA(path, NestPath) ? ((const JoinPath *) path)->innerjoinpath : NULL;

	return rescanned != NULL && rescanned->parent == inner &&
		   rescanned->param_info == NULL;
}

static List *
without_rescans(List *paths, const RelOptInfo *inner)
{
	List *kept = NIL;

	foreach_item(Path, path, paths)
		if (!rescans(path, inner))
			kept = lappend(kept, path);
	return kept;
}

static bool
is_dear_to_rescan(PlannerInfo *root, const RelOptInfo *inner)
{
	return planned_changes != NULL
			   ? has_many_changes(root, inner)
			   : inner->cheapest_total_path->total_cost > MAX_COST_RESCANNED;
}

/*
 * A tuplestore or a small stage has no histogram, so after a filter or two the planner
 * expects one row, and would read the other side once for each.  A thousand rows then
 * cost a million.  Such loops are struck out, and the join considered again with hashing
 * alone.
 */
static void
avoid_rescans(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
			  JoinType type, JoinPathExtraData *extra)
{
	int paths = list_length(join->pathlist) + list_length(join->partial_pathlist);

	if (!enable_nestloop || !is_dear_to_rescan(root, inner) ||
		!can_hash(extra->restrictlist))
		return;
	join->pathlist = without_rescans(join->pathlist, inner);
	join->partial_pathlist = without_rescans(join->partial_pathlist, inner);
	if (list_length(join->pathlist) + list_length(join->partial_pathlist) == paths)
		return;
	enable_nestloop = false;
	add_paths_to_joinrel(root, join, outer, inner, type, extra->sjinfo,
						 extra->restrictlist);
	enable_nestloop = true;
}

static bool
supply_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber column,
				  VariableStatData *variable)
{
	EphemeralNamedRelation change = NULL;

	if (entry->rtekind == RTE_NAMEDTUPLESTORE && column > 0)
		change = get_ENR(planned_changes, entry->enrname);
	if (change == NULL || column > change->md.tupdesc->natts)
		return false;
	variable->statsTuple = mm_change_statistics(change, column);
	variable->freefunc = heap_freetuple;
	return true;
}

PlannedStmt *
mm_plan_stage(Query *query, const char *text, QueryEnvironment *environment)
{
	get_relation_stats_hook_type previous_statistics = get_relation_stats_hook;
	join_search_hook_type previous = join_search_hook;
	set_join_pathlist_hook_type previous_paths = set_join_pathlist_hook;
	QueryEnvironment *previous_changes = planned_changes;
	bool allows_loops = enable_nestloop;
	PlannedStmt *volatile plan = NULL;

	if (environment != NULL)
	{
		join_search_hook = search_joins;
		get_relation_stats_hook = supply_statistics;
	}
	set_join_pathlist_hook = avoid_rescans;
	planned_changes = environment;
	PG_TRY();
	{
		plan = pg_plan_query(query, text, environment ? 0 : CURSOR_OPT_PARALLEL_OK, NULL);
	}
	PG_FINALLY();
	{
		join_search_hook = previous;
		set_join_pathlist_hook = previous_paths;
		get_relation_stats_hook = previous_statistics;
		planned_changes = previous_changes;
		enable_nestloop = allows_loops;
	}
	PG_END_TRY();
	return plan;
}
