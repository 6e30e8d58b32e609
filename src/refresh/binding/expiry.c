/*
 * expiry.c
 *		Telling that a partition, now gone, led to frozen rows alone.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "common/lists.h"
#include "query/instant.h"
#include "query/map.h"
#include "query/region.h"
#include "query/trend.h"
#include "refresh/binding/expiry.h"

struct Expiry
{
	const Model *model;
	const Source *source;
	Column key;
	Node *predicate; /* over that one column */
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

/*
 * Restates a condition on a query's columns over the one table that they come from, and
 * returns that; NULL if a row of it can bear on rows with other values there.
 */
static const RangeTblEntry *
push_down(Query *query, Node **condition)
{
	const RangeTblEntry *entry;
	List *vars;

	check_stack_depth();
	if (query->setOperations || query->hasWindowFuncs || query->hasDistinctOn ||
		query->hasTargetSRFs || query->groupingSets || query->limitCount ||
		query->limitOffset)
		return NULL;
	foreach_item(Var, var, pull_var_clause(*condition, 0))
		if (mm_reads_instant(substitute_output((Node *) var, query)))
			return NULL;
	*condition = mm_map_nodes(*condition, substitute_output, query);
	*condition = mm_flatten_join_aliases(query, mm_flatten_group_keys(query, *condition));
	if (is_opaque(*condition, NULL) || (vars = pull_var_clause(*condition, 0)) == NIL)
		return NULL;
	foreach_item(Var, var, vars)
		if (var->varno != linitial_node(Var, vars)->varno)
			return NULL;
	if (!is_preserved((Node *) query->jointree, linitial_node(Var, vars)->varno))
		return NULL;
	entry = rt_fetch(linitial_node(Var, vars)->varno, query->rtable);
	if (entry->rtekind == RTE_SUBQUERY)
		return push_down(entry->subquery, condition);
	return entry->rtekind == RTE_RELATION ? entry : NULL;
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

/* Zero unless it is partitioned by ranges of one column, whose values are whole. */
static AttrNumber
range_key(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	PartitionKey key = RelationGetPartitionKey(table);
	Oid type = key ? key->parttypid[0] : InvalidOid;
	bool suits = (type == INT4OID || type == INT8OID || type == DATEOID ||
				  type == TIMESTAMPOID || type == TIMESTAMPTZOID) &&
				 key->strategy == PARTITION_STRATEGY_RANGE && key->partnatts == 1;
	AttrNumber number = suits ? key->partattrs[0] : 0;

	table_close(table, NoLock);
	return number;
}

static bool
is_var(const Node *node)
{
	return IsA(node, Var);
}

Expiry *
mm_expiry_find(const Model *model, const Survey *survey, Node *predicate)
{
	const RangeTblEntry *entry = predicate ? push_down(survey->query, &predicate) : NULL;
	const Source *source = entry ? sole_source(survey, entry->relid) : NULL;
	AttrNumber key = source ? range_key(source->relid) : 0;
	Expiry *expiry;

	if (key == 0 || mm_trend(predicate, is_var) != TREND_FALLING)
		return NULL;
	expiry = palloc(sizeof(Expiry));
	*expiry = (Expiry){model,
					   source,
					   {"key", get_atttype(source->relid, key), -1, InvalidOid},
					   copyObjectImpl(predicate)};
	foreach_item(Var, var, pull_var_clause(expiry->predicate, 0))
	{
		if (var->varattno != key)
			return NULL;
		var->varno = var->varattno = 1;
	}
	return expiry;
}

/* That of the source's own partition that the member is, or is part of; or NULL. */
static const Const *
upper_bound(Oid source, Oid member)
{
	HeapTuple tuple;
	PartitionBoundSpec *bound;
	PartitionRangeDatum *upper;
	bool isnull;
	Datum stored;

	while (get_rel_relispartition(member) && get_partition_parent(member, true) != source)
		member = get_partition_parent(member, true);
	tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(member));
	if (!HeapTupleIsValid(tuple))
		return NULL;
	stored = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relpartbound, &isnull);
	bound = isnull ? NULL : stringToNode(TextDatumGetCString(stored));
	if (bound == NULL || bound->is_default)
		return NULL;
	upper = linitial(bound->upperdatums);
	return upper->kind == PARTITION_RANGE_DATUM_VALUE ? (Const *) upper->value : NULL;
}

char *
mm_expiry_bounds(const Expiry *expiry)
{
	StringInfoData bounds;
	ListCell *cell;

	initStringInfo(&bounds);
	foreach(cell, expiry ? expiry->source->members : NIL)
	{
		const Const *upper = upper_bound(expiry->source->relid, lfirst_oid(cell));

		if (upper != NULL)
			appendStringInfo(&bounds, "#%u<" INT64_FORMAT, lfirst_oid(cell),
							 upper->constlen == sizeof(int32)
								 ? DatumGetInt32(upper->constvalue)
								 : DatumGetInt64(upper->constvalue));
	}
	return bounds.data;
}

bool
mm_mark_is_bound(const char *mark)
{
	return strchr(mark, '<') != NULL;
}

/* A bound is the first key that its partition cannot hold. */
bool
mm_member_has_expired(const Expiry *expiry, const char *marks, Oid member)
{
	const char *bound = expiry ? strstr(marks, psprintf("#%u<", member)) : NULL;
	int64 upper = bound ? strtoi64(strchr(bound, '<') + 1, NULL, 10) : 0;
	Identity previous;
	bool is_narrow;
	bool is_frozen;
	Datum last;

	if (bound == NULL)
		return false;
	is_narrow = get_typlen(expiry->key.type) == sizeof(int32);

	/* For a time, the greatest value is infinity, and the one before it is out of range.
	 */
	if (upper == (is_narrow ? PG_INT32_MAX : PG_INT64_MAX))
		return false;
	last = is_narrow ? Int32GetDatum((int32) (upper - 1)) : Int64GetDatum(upper - 1);
	previous = mm_become_model(expiry->model);
	is_frozen = mm_region_contains(
		mm_region_at(expiry->predicate, list_make1(unconstify(Column *, &expiry->key)),
					 mm_instant()),
		&last, &(bool){false});
	mm_identity_restore(previous);
	return is_frozen;
}
