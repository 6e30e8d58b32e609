/*
 * query.c
 *		The clauses of a SELECT, and set operations.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "snowflake/dialect/translation.h"

/* What the reader of a query wants of its columns. */
typedef struct Shape
{
	List *names; /* quoted; NIL if they do not matter */
	List *types; /* Oids to convert to; NIL for their own */
	bool
		widest; /* each as the widest type of its kind, not as Snowflake would infer it */
} Shape;

static char *query_text(QueryLevel *scope, Shape shape);

static void
append_clause(StringInfo out, const QueryLevel *scope, const char *keyword,
			  const char *text)
{
	appendStringInfo(out, "%s%s %s", mm_sf_newline(scope), keyword, text);
}

static QueryLevel *
open_scope(Translation *translation, QueryLevel *outer, Query *query)
{
	QueryLevel *scope = palloc0(sizeof(QueryLevel));

	scope->translation = translation;
	scope->outer = outer;
	query = copyObject(query);
	mm_sf_move_set_function(query);
	scope->depth = outer ? outer->depth + 1 : 0;
	scope->ranges = palloc0(sizeof(RangeNames) * (list_length(query->rtable) + 1));
	scope->query = query;
	query->targetList = (List *) mm_flatten_group_keys(query, (Node *) query->targetList);
	query->havingQual = mm_flatten_group_keys(query, query->havingQual);
	return scope;
}

static char *
parenthesized_query(QueryLevel *outer, Query *query, Shape shape)
{
	QueryLevel *scope = open_scope(outer->translation, outer, query);

	return psprintf("(%s%s%s)", mm_sf_newline(scope), query_text(scope, shape),
					mm_sf_newline(outer));
}

char *
mm_sf_subquery(QueryLevel *outer, Query *query, List *names, List *types)
{
	return parenthesized_query(outer, query, (Shape){names, types});
}

/* Analysis drops a cast that changes nothing, but it says what the column is to be. */
static bool
lost_its_cast(const QueryLevel *scope, const Expr *expr)
{
	return scope->outer == NULL && IsA(expr, Var) &&
		   list_member_int(scope->translation->cast_columns,
						   ((const Var *) expr)->location) &&
		   family_of(expr) != FAMILY_NUMERIC && family_of(expr) != FAMILY_ARRAY;
}

static bool
has_name_already(const Expr *expr, const char *text, const char *name)
{
	int start = (int) strlen(text) - (int) strlen(name);

	return IsA(expr, Var) && start >= 0 && strcmp(text + start, name) == 0 &&
		   (start == 0 || text[start - 1] == '.');
}

static char *
output_column(QueryLevel *scope, const TargetEntry *entry, Shape shape)
{
	int n = entry->resno - 1;
	char *text = shape.types != NIL
					 ? mm_sf_cast(scope, entry->expr, list_nth_oid(shape.types, n), -1)
					 : mm_sf_expression(scope, entry->expr);

	if (shape.widest)
		text = psprintf("%s::%s", mm_sf_operand(text),
						mm_sf_type_name(list_nth_oid(shape.types, n), -1));
	else if (lost_its_cast(scope, entry->expr))
		text = psprintf("%s::%s", mm_sf_operand(text),
						mm_sf_type_name(exprType((Node *) entry->expr), -1));
	if (shape.names == NIL ||
		has_name_already(entry->expr, text, list_nth(shape.names, n)))
		return text;
	return psprintf("%s AS %s", text, (char *) list_nth(shape.names, n));
}

static char *
select_list(QueryLevel *scope, Shape shape)
{
	char *indent = psprintf("%s  ", mm_sf_newline(scope));
	List *columns = NIL;

	foreach_item(TargetEntry, entry, scope->query->targetList)
	{
		if (!entry->resjunk)
			columns = lappend(columns, output_column(scope, entry, shape));
	}
	if (list_length(columns) <= 1)
		return psprintf(" %s", columns == NIL ? "1" : (char *) linitial(columns));
	return psprintf("%s%s", indent, mm_names_join(columns, psprintf(",%s", indent)));
}

static char *
group_key(QueryLevel *scope, Index reference)
{
	TargetEntry *entry = get_sortgroupref_tle(reference, scope->query->targetList);
	char *text = mm_sf_expression(scope, entry->expr);

	/* A number alone would be read as a position. */
	if (!IsA(entry->expr, Const) && text[strspn(text, "-.0123456789")] != '\0')
		return text;
	return entry->resjunk ? mm_sf_apply("@1::TEXT", text) : psprintf("%d", entry->resno);
}

/*
 * Snowflake matches an expression with GROUP BY by its text, so that of a key must
 * appear whole wherever it is used.
 */
bool
mm_sf_is_group_key(const QueryLevel *scope, const void *node)
{
	const Query *query = scope->query;

	return list_member(get_sortgrouplist_exprs(query->groupClause, query->targetList),
					   node);
}

typedef struct GroupByList
{
	List *keys;
	List *dependents;
	int level;
} GroupByList;

/* PostgreSQL lets a primary key stand for its table's other columns in GROUP BY. */
static bool
find_dependent_columns(Node *node, GroupByList *grouping)
{
	if (node == NULL || IsA(node, GroupingFunc) ||
		(IsA(node, Aggref) && ((Aggref *) node)->agglevelsup == grouping->level) ||
		(grouping->level == 0 && list_member(grouping->keys, node)))
		return false;
	if (IsA(node, Var) && ((Var *) node)->varlevelsup == grouping->level)
	{
		Var *var = copyObject((Var *) node);

		var->varlevelsup = 0;
		if (!list_member(grouping->keys, var))
			grouping->dependents = list_append_unique(grouping->dependents, var);
		return false;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, find_dependent_columns, grouping);
	grouping->level++;
	(void) query_tree_walker((Query *) node, find_dependent_columns, grouping,
							 QTW_IGNORE_JOINALIASES);
	grouping->level--;
	return false;
}

static char *
group_keys(QueryLevel *scope, const List *references)
{
	Query *query = scope->query;
	GroupByList grouping = {
		get_sortgrouplist_exprs(query->groupClause, query->targetList)};
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, references)
		keys = lappend(keys, group_key(scope, lfirst_int(cell)));
	if (query->constraintDeps != NIL)
		(void) find_dependent_columns(
			(Node *) list_make2(query->targetList, query->havingQual), &grouping);
	return mm_names_join(list_concat(keys, mm_sf_expressions(scope, grouping.dependents)),
						 ", ");
}

static char *
group_by(QueryLevel *scope)
{
	Query *query = scope->query;
	List *references = NIL;
	List *sets = NIL;

	foreach_item(List, set,
				 expand_grouping_sets(query->groupingSets, query->groupDistinct, -1))
		sets = lcons(psprintf("(%s)", group_keys(scope, set)), sets);
	if (sets != NIL)
		return psprintf("GROUPING SETS (%s)", mm_names_join(sets, ", "));
	foreach_item(SortGroupClause, clause, query->groupClause)
		references = lappend_int(references, (int) clause->tleSortGroupRef);
	return group_keys(scope, references);
}

static char *
distinct_on(QueryLevel *scope)
{
	Query *query = scope->query;
	List *keys = get_sortgrouplist_exprs(query->distinctClause, query->targetList);
	List *partition = mm_sf_expressions(scope, keys);
	List *order = NIL;

	foreach_item(SortGroupClause, clause, query->sortClause)
	{
		Node *key = get_sortgroupclause_expr(clause, query->targetList);

		if (list_member(keys, key))
			continue;
		mm_sf_check_order(scope, key, exprCollation(key));
		keys = lappend(keys, key);
		order = lappend(order, psprintf("%s%s", mm_sf_expression(scope, key),
										mm_sf_direction(scope, clause, key)));
	}
	if (contain_windowfuncs((Node *) keys))
		mm_sf_refuse(scope, keys, "DISTINCT ON that sorts by a window function", NULL);
	return psprintf("ROW_NUMBER() OVER (PARTITION BY %s ORDER BY %s) = 1",
					mm_names_join(partition, ", "),
					order != NIL ? mm_names_join(order, ", ") : "NULL");
}

static char *
simple_select(QueryLevel *scope, Shape shape)
{
	Query *query = scope->query;
	char *from = mm_sf_from(scope); /* first, since it names the columns */
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "SELECT%s%s",
					 query->distinctClause && !query->hasDistinctOn ? " DISTINCT" : "",
					 select_list(scope, shape));
	if (from != NULL)
		append_clause(&out, scope, "FROM", from);
	if (query->jointree->quals != NULL)
		append_clause(&out, scope, "WHERE",
					  mm_sf_expression(scope, query->jointree->quals));
	if (query->groupClause != NIL || query->groupingSets != NIL)
		append_clause(&out, scope, "GROUP BY", group_by(scope));
	else if (query->havingQual != NULL && !query->hasAggs)
		mm_sf_refuse(scope, query->havingQual, "HAVING without GROUP BY or an aggregate",
					 NULL);
	if (query->havingQual != NULL)
		append_clause(&out, scope, "HAVING", mm_sf_expression(scope, query->havingQual));
	if (query->hasDistinctOn)
		append_clause(&out, scope, "QUALIFY", distinct_on(scope));
	return out.data;
}

static char *set_operation(QueryLevel *scope, const SetOperationStmt *operation,
						   Shape shape);

static char *
set_operand(QueryLevel *scope, const SetOperationStmt *parent, Node *operand, Shape shape)
{
	const SetOperationStmt *nested = (const SetOperationStmt *) operand;

	if (IsA(operand, RangeTblRef))
		return parenthesized_query(
			scope,
			rt_fetch(((RangeTblRef *) operand)->rtindex, scope->query->rtable)->subquery,
			shape);
	if (operand == parent->larg && nested->op == parent->op && nested->all == parent->all)
		return set_operation(scope, nested, shape);
	return psprintf("(%s)", set_operation(scope, nested, shape));
}

static char *
set_operation(QueryLevel *scope, const SetOperationStmt *operation, Shape shape)
{
	const char *keyword = operation->op == SETOP_UNION		 ? "UNION"
						  : operation->op == SETOP_INTERSECT ? "INTERSECT"
															 : "EXCEPT";
	char *left;

	check_stack_depth();
	if (operation->all)
		keyword = psprintf("%s ALL", keyword);
	if (operation->all && operation->op != SETOP_UNION)
		mm_sf_refuse(scope, NULL, keyword, NULL);
	if (shape.types == NIL)
		shape.types = operation->colTypes;
	left = set_operand(scope, operation, operation->larg, shape);
	return psprintf("%s %s %s", left, keyword,
					set_operand(scope, operation, operation->rarg, shape));
}

static void
check_recursion(const QueryLevel *scope, const CommonTableExpr *cte, const Query *step)
{
	const SetOperationStmt *operation = (SetOperationStmt *) scope->query->setOperations;

	if (!operation->all)
		mm_sf_refuse(
			scope, cte, "WITH RECURSIVE with UNION",
			"Use UNION ALL with a condition that ends the recursion, and DISTINCT outside it.");
	if (cte->search_clause != NULL || cte->cycle_clause != NULL)
		mm_sf_refuse(scope, cte, "WITH RECURSIVE with SEARCH or CYCLE",
					 "Keep the path in a column, and test that.");
	if (step == NULL || scope->query->cteList != NIL || step->cteList != NIL ||
		step->setOperations != NULL || step->hasAggs || step->hasWindowFuncs ||
		step->groupClause != NIL || step->distinctClause != NIL ||
		step->sortClause != NIL || step->limitCount != NULL || step->limitOffset != NULL)
		mm_sf_refuse(scope, cte,
					 "WITH RECURSIVE whose recursive part does more than join and filter",
					 "Group, number and limit the rows outside the recursion.");
}

/* Snowflake takes the types from the first part, where 'a' would be a VARCHAR(1). */
char *
mm_sf_recursive_query(QueryLevel *outer, const CommonTableExpr *cte)
{
	QueryLevel *scope = open_scope(outer->translation, outer, (Query *) cte->ctequery);
	const SetOperationStmt *operation = (SetOperationStmt *) scope->query->setOperations;
	const RangeTblRef *last = (const RangeTblRef *) operation->rarg;
	Query *step = IsA(last, RangeTblRef)
					  ? rt_fetch(last->rtindex, scope->query->rtable)->subquery
					  : NULL;
	QueryLevel *inner;
	char *anchor;

	check_recursion(scope, cte, step);
	anchor = set_operand(scope, operation, operation->larg,
						 (Shape){NIL, operation->colTypes, true});
	inner = open_scope(scope->translation, scope, step);
	return psprintf("(%s UNION ALL%s%s%s)", anchor, mm_sf_newline(inner),
					query_text(inner, (Shape){NIL, operation->colTypes}),
					mm_sf_newline(outer));
}

/* Without a LIMIT the order decides no row, so any collation will do. */
static char *
order_by(QueryLevel *scope, bool is_limited)
{
	List *keys = NIL;

	foreach_item(SortGroupClause, clause, scope->query->sortClause)
	{
		TargetEntry *entry = get_sortgroupclause_tle(clause, scope->query->targetList);
		Node *key = (Node *) entry->expr;
		char *text = entry->resjunk ? group_key(scope, entry->ressortgroupref)
									: psprintf("%d", entry->resno);

		if (is_limited)
			mm_sf_check_order(scope, key, exprCollation(key));
		keys = lappend(keys, psprintf("%s%s", text, mm_sf_direction(scope, clause, key)));
	}
	return mm_names_join(keys, ", ");
}

static char *
row_count(QueryLevel *scope, Node *node)
{
	Node *count = mm_sf_fold(node);

	if (node == NULL || (IsA(count, Const) && ((Const *) count)->constisnull))
		return "NULL";
	if (!mm_sf_is_at_least(count, 0))
		mm_sf_refuse(scope, node, "a LIMIT or OFFSET that is not a constant", NULL);
	return mm_sf_expression(scope, count);
}

static char *
query_text(QueryLevel *scope, Shape shape)
{
	Query *query = scope->query;
	bool is_limited = query->limitCount != NULL || query->limitOffset != NULL;
	StringInfoData out;

	check_stack_depth();
	if (query->commandType != CMD_SELECT || query->rowMarks != NIL)
		mm_sf_refuse(scope, NULL, "a query that changes or locks rows", NULL);
	if (query->limitOption == LIMIT_OPTION_WITH_TIES)
		mm_sf_refuse(scope, query->limitCount, "FETCH WITH TIES",
					 "Filter on rank() instead.");

	initStringInfo(&out);
	appendStringInfoString(&out, mm_sf_with(scope));
	appendStringInfoString(
		&out, query->setOperations
				  ? set_operation(scope, (SetOperationStmt *) query->setOperations, shape)
				  : simple_select(scope, shape));
	if (query->sortClause != NIL &&
		(is_limited || (scope->outer == NULL && !query->hasDistinctOn)))
		append_clause(&out, scope, "ORDER BY", order_by(scope, is_limited));
	if (is_limited)
		append_clause(&out, scope, "LIMIT", row_count(scope, query->limitCount));
	if (query->limitOffset != NULL)
		appendStringInfo(&out, " OFFSET %s", row_count(scope, query->limitOffset));
	return out.data;
}

char *
mm_sf_query(Translation *translation, Query *query)
{
	QueryLevel *scope = open_scope(translation, NULL, query);
	Shape shape = {NIL, NIL};
	List *folded = NIL;

	foreach_item(Column, column, translation->analysis->columns)
	{
		String *name = makeString(mm_snowflake_fold(column->name));

		if (list_member(folded, name))
			mm_sf_refuse(scope, NULL,
						 psprintf("two columns that fold to \"%s\"", name->sval),
						 "Rename one of them.");
		folded = lappend(folded, name);
		shape.names = lappend(shape.names, mm_sf_name(scope, column->name));
	}

	/* Elsewhere Snowflake might take a column's name for that of an output. */
	scope->bare_columns = list_length(scope->query->rtable) == 1 && !query->hasSubLinks &&
						  !query->hasAggs && !query->hasWindowFuncs &&
						  query->groupClause == NIL && query->sortClause == NIL &&
						  !query->hasDistinctOn;
	return query_text(scope, shape);
}
