/*
 * expiry.c
 *		Telling that a partition, now gone, led to frozen rows alone.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "parser/parse_clause.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/compat.h"
#include "common/lists.h"
#include "query/instant.h"
#include "query/map.h"
#include "query/region.h"
#include "query/trend.h"
#include "refresh/binding/ceiling.h"
#include "refresh/binding/expiry.h"

/* The predicate, as a condition on one column of one source. */
typedef struct Restatement
{
	const Source *source;
	Column key;
	Node *predicate;
} Restatement;

struct Expiry
{
	const Model *model;
	const Survey *survey;
	List *restatements;
};

typedef struct UseCount
{
	const Source *source;
	int uses;
} UseCount;

static Node *
substitute_output(Node *node, void *query)
{
	if (!IsA(node, Var))
		return node;
	return (Node *) get_tle_by_resno(((Query *) query)->targetList,
									 ((Var *) node)->varattno)
		->expr;
}

/* Whether the entry's rows reach the result, and are never replaced by NULLs. */
static bool
is_preserved(const Node *from, int entry)
{
	const JoinExpr *join = (const JoinExpr *) from;

	check_stack_depth();
	if (IsA(from, RangeTblRef))
		return ((const RangeTblRef *) from)->rtindex == entry;
	if (IsA(from, JoinExpr))
		return ((join->jointype == JOIN_INNER || join->jointype == JOIN_LEFT) &&
				is_preserved(join->larg, entry)) ||
			   ((join->jointype == JOIN_INNER || join->jointype == JOIN_RIGHT) &&
				is_preserved(join->rarg, entry));
	foreach_item(Node, item, ((const FromExpr *) from)->fromlist)
		if (is_preserved(item, entry))
			return true;
	return false;
}

static bool
is_opaque(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup > 0 || ((Var *) node)->varattno <= 0;
	return IsA(node, Aggref) || IsA(node, SubLink) ||
		   expression_tree_walker(node, is_opaque, arg);
}

static bool
count_uses(Node *node, UseCount *count)
{
	const RangeTblEntry *entry = (const RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, count_uses, count,
								 QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, count_uses, count);
	count->uses += entry->rtekind == RTE_RELATION && entry->relid == count->source->relid;
	return false;
}

/* NULL if the query has another way to its rows. */
static const Source *
sole_source(const Survey *survey, Oid relid)
{
	UseCount count = {NULL, 0};

	foreach_item(Source, source, survey->sources)
		if (source->relid == relid)
			count.source = source;
	if (count.source == NULL)
		return NULL;
	foreach_item(Source, other, survey->sources)
		if (other != count.source &&
			list_length(list_difference_oid(other->members, count.source->members)) <
				list_length(other->members))
			return NULL;
	(void) count_uses((Node *) survey->query, &count);
	return count.uses == 1 ? count.source : NULL;
}

static bool
is_var(const Node *node)
{
	return IsA(node, Var);
}

static void
add_restatement(Expiry *expiry, Oid relid, Node *condition)
{
	const Source *source = sole_source(expiry->survey, relid);
	Node *predicate = copyObjectImpl(condition);
	List *vars = pull_var_clause(predicate, 0);
	Var key = *linitial_node(Var, vars);
	Restatement *restatement;

	if (source == NULL || mm_trend(predicate, is_var) != TREND_FALLING)
		return;
	foreach_item(Var, var, vars)
	{
		if (var->varattno != key.varattno)
			return;
		var->varno = var->varattno = 1;
	}
	restatement = palloc(sizeof(Restatement));
	*restatement = (Restatement){
		source,
		{get_attname(relid, key.varattno, false), key.vartype, -1, InvalidOid},
		predicate};
	expiry->restatements = lappend(expiry->restatements, restatement);
}

/* Whether rows that differ in this column have no bearing on one another. */
static bool
keeps_rows_apart(Query *query, TargetEntry *column)
{
	if (query->hasDistinctOn &&
		!targetIsInSortList(column, InvalidOid, query->distinctClause))
		return false;
	foreach_item(WindowClause, window, query->windowClause)
		if (!targetIsInSortList(column, InvalidOid, window->partitionClause))
			return false;
	foreach_item(List, set, expand_grouping_sets(query->groupingSets, false, -1))
		if (!list_member_int(set, (int) column->ressortgroupref))
			return false;
	return !mm_reads_instant((Node *) column->expr);
}

static void push_down(Expiry *expiry, List *queries, Node *condition);

/* "queries" are the one that has the entry, and then those around it. */
static void
push_into(Expiry *expiry, List *queries, const RangeTblEntry *entry, Node *condition)
{
	if (entry->rtekind == RTE_RELATION)
		add_restatement(expiry, entry->relid, condition);
	else if (entry->rtekind == RTE_SUBQUERY)
		push_down(expiry, lcons(entry->subquery, list_copy(queries)), condition);
	else if (entry->rtekind == RTE_CTE)
	{
		List *around = list_copy_tail(queries, (int) entry->ctelevelsup);

		foreach_item(CommonTableExpr, with, linitial_node(Query, around)->cteList)
			if (strcmp(with->ctename, entry->ctename) == 0 && with->cterefcount == 1 &&
				!with->cterecursive)
				push_down(expiry, lcons(with->ctequery, list_copy(around)), condition);
	}
}

/*
 * Restates a condition on the columns of the first query over the tables that they come
 * from.  It stops where a row can bear on rows with other values in those columns.
 */
static void
push_down(Expiry *expiry, List *queries, Node *condition)
{
	Query *query = linitial(queries);
	List *vars;
	int entry;

	check_stack_depth();
	if (query->hasTargetSRFs || query->limitCount || query->limitOffset)
		return;
	foreach_item(Var, var, pull_var_clause(condition, 0))
	{
		TargetEntry *column = get_tle_by_resno(query->targetList, var->varattno);

		/* A branch of a UNION may have another type than the whole. */
		if (exprType((Node *) column->expr) != var->vartype ||
			!keeps_rows_apart(query, column))
			return;
	}
	if (query->setOperations != NULL)
	{
		foreach_item(RangeTblEntry, branch, query->rtable)
			if (branch->rtekind == RTE_SUBQUERY)
				push_into(expiry, queries, branch, condition);
		return;
	}
	condition = mm_map_nodes(condition, substitute_output, query);
	condition = mm_flatten_join_aliases(query, mm_flatten_group_keys(query, condition));
	if (is_opaque(condition, NULL) || (vars = pull_var_clause(condition, 0)) == NIL)
		return;
	entry = linitial_node(Var, vars)->varno;
	foreach_item(Var, var, vars)
		if (var->varno != entry)
			return;
	if (is_preserved((Node *) query->jointree, entry))
		push_into(expiry, queries, rt_fetch(entry, query->rtable), condition);
}

Expiry *
mm_expiry_find(const Model *model, const Survey *survey, Node *predicate)
{
	Expiry *expiry = palloc(sizeof(Expiry));

	*expiry = (Expiry){model, survey};
	if (predicate != NULL)
		push_down(expiry, list_make1(survey->query), predicate);
	return expiry;
}

/* A member that is gone no longer tells of which source it was, so its mark does. */
static char *
bound_prefix(const Restatement *restatement, Oid member)
{
	return psprintf("#%u<%u=", member, restatement->source->relid);
}

char *
mm_expiry_bounds(const Expiry *expiry)
{
	StringInfoData bounds;
	ListCell *cell;

	initStringInfo(&bounds);
	foreach_item(Restatement, restatement, expiry->restatements)
		foreach(cell, restatement->source->members)
		{
			int64 ceiling = mm_ceiling(lfirst_oid(cell), restatement->key.name);

			if (ceiling != NO_CEILING)
				appendStringInfo(&bounds, "%s" INT64_FORMAT,
								 bound_prefix(restatement, lfirst_oid(cell)), ceiling);
		}
	return bounds.data;
}

bool
mm_mark_is_bound(const char *mark)
{
	return strchr(mark, '<') != NULL;
}

static bool
is_frozen(const Model *model, Restatement *restatement, int64 key)
{
	Datum value = mm_ceiling_datum(key, restatement->key.type);
	Identity previous = mm_become_model(model);
	bool frozen = mm_region_contains(
		mm_region_at(restatement->predicate, list_make1(&restatement->key), mm_instant()),
		&value, &(bool){false});

	mm_identity_restore(previous);
	return frozen;
}

bool
mm_member_has_expired(const Expiry *expiry, const char *marks, Oid member)
{
	foreach_item(Restatement, restatement, expiry->restatements)
	{
		const char *bound = strstr(marks, bound_prefix(restatement, member));

		if (bound != NULL)
			return is_frozen(expiry->model, restatement,
							 strtoi64(strchr(bound, '=') + 1, NULL, 10));
	}
	return false;
}
