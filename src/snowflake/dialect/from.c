/*
 * from.c
 *		WITH and FROM, and the names that they give to columns.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "query/references.h"
#include "snowflake/dialect/translation.h"

static char *
cte_definition(QueryLevel *scope, const CommonTableExpr *cte, const char *name)
{
	List *columns = mm_sf_unique_names(scope, cte->ctecolnames);

	if (cte->cterecursive)
		return psprintf("%s (%s) AS %s", name, mm_names_join(columns, ", "),
						mm_sf_recursive_query(scope, cte));
	return psprintf("%s AS %s", name,
					mm_sf_subquery(scope, (Query *) cte->ctequery, columns, NIL));
}

/* Analysis has put each query after those that it reads, as Snowflake wants them. */
char *
mm_sf_with(QueryLevel *scope)
{
	List *definitions = NIL;
	bool recursive = false;

	foreach_item(CommonTableExpr, cte, scope->query->cteList)
	{
		char *name = mm_sf_unique_name(&scope->translation->cte_names, cte->ctename);

		scope->cte_names = lappend(scope->cte_names, mm_sf_name(scope, name));
		recursive |= cte->cterecursive;
	}
	foreach_item(CommonTableExpr, cte, scope->query->cteList)
		definitions = lappend(
			definitions,
			cte_definition(scope, cte, list_nth(scope->cte_names, item_index(cte))));
	if (definitions == NIL)
		return "";
	return psprintf("WITH %s%s%s", recursive ? "RECURSIVE " : "",
					mm_names_join(definitions, ", "), mm_sf_newline(scope));
}

static QueryLevel *
scope_above(QueryLevel *scope, Index levels)
{
	while (levels-- > 0)
		scope = scope->outer;
	return scope;
}

/* "names" are quoted. */
static void
set_columns(const QueryLevel *scope, RangeNames *range, const List *names)
{
	foreach_item(char, name, names)
		range->columns =
			lappend(range->columns,
					scope->bare_columns ? name : psprintf("%s.%s", range->alias, name));
}

static char *
with_alias(const RangeNames *range, const char *source, const char *own_name)
{
	if (own_name != NULL && strcmp(own_name, range->alias) == 0)
		return pstrdup(source);
	return psprintf("%s AS %s", source, range->alias);
}

/* Analysis forgets how a table was named, and a database in its name counts there. */
static const RangeVar *
written_name(const QueryLevel *scope, Oid relid)
{
	const Model *model = scope->translation->model;
	const RangeVar *found = NULL;

	foreach_item(Reference, reference,
				 mm_references(unconstify(SelectStmt *, scope->translation->select)))
	{
		RangeVar *name = copyObject(reference->name);
		char *catalog = name->catalogname;

		name->catalogname = NULL;
		if (RangeVarGetRelid(name, NoLock, true) != relid)
			continue;

		/* Any other is the name of this database. */
		if (catalog != NULL && model->catalog != NULL &&
			strcmp(catalog, model->catalog) == 0)
			name->catalogname = catalog;
		if (found != NULL && (found->catalogname == NULL) != (name->catalogname == NULL))
			mm_sf_refuse(scope, name,
						 "a table that is named both with a database and without",
						 "Name it the same way throughout.");
		if (found == NULL || name->schemaname == NULL)
			found = name;
	}
	if (found == NULL)
		elog(ERROR, "could not find the name of relation %u", relid);
	return found;
}

static char *
table_source(QueryLevel *scope, const RangeTblEntry *entry, RangeNames *range)
{
	char *table = get_rel_name(entry->relid);
	char *schema = get_namespace_name(get_rel_namespace(entry->relid));
	const RangeVar *written = written_name(scope, entry->relid);
	List *columns = NIL;
	RemoteName name;

	if (entry->tablesample != NULL)
		mm_sf_refuse(scope, entry->tablesample, "TABLESAMPLE", NULL);
	if (!entry->inh)
		mm_sf_refuse(scope, NULL, "FROM ONLY", NULL);
	if (IsCatalogNamespace(get_rel_namespace(entry->relid)))
		mm_sf_refuse(scope, NULL, psprintf("the system catalog %s", table), NULL);

	for (int n = 1; n <= list_length(entry->eref->colnames); n++)
		columns = lappend(
			columns, mm_sf_name(scope, get_attname(entry->relid, (AttrNumber) n, false)));
	set_columns(scope, range, columns);
	if (scope->translation->readable)
		return with_alias(
			range,
			mm_snowflake_readable_name(written->catalogname, written->schemaname, table),
			mm_sf_name(scope, table));
	name = mm_snowflake_place_source(scope->translation->placer, written->catalogname,
									 schema, table);
	return with_alias(range, mm_snowflake_quote_name(&name),
					  mm_snowflake_quote(name.table));
}

static char *
parent_source(QueryLevel *scope, const RemoteParent *parent, const Query *placeholder,
			  RangeNames *range)
{
	const Model *model = parent->model;
	List *columns = NIL;

	foreach_item(TargetEntry, entry, placeholder->targetList)
		columns = lappend(columns, mm_sf_name(scope, entry->resname));
	set_columns(scope, range, columns);

	if (!scope->translation->readable)
		return with_alias(
			range, mm_snowflake_place_parent(scope->translation->placer, parent), NULL);
	return with_alias(
		range, mm_snowflake_readable_name(model->catalog, model->schema, model->table),
		mm_sf_name(scope, model->table));
}

static const RemoteParent *
find_parent(const QueryLevel *scope, const RangeTblEntry *entry)
{
	if (entry->rtekind != RTE_SUBQUERY)
		return NULL;
	return mm_snowflake_find_parent(scope->translation->placer->parents,
									mm_placeholder_model(entry->subquery));
}

static char *
subquery_source(QueryLevel *scope, const RangeTblEntry *entry, RangeNames *range)
{
	List *names = mm_sf_unique_names(scope, entry->eref->colnames);
	Query *query = entry->subquery;
	bool is_correlated = entry->lateral && contain_vars_of_level((Node *) query, 1);

	if (is_correlated && (query->limitCount || query->limitOffset ||
						  query->hasWindowFuncs || query->hasDistinctOn))
		mm_sf_refuse(scope, query->targetList,
					 "LATERAL with LIMIT, DISTINCT ON or a window function",
					 "Number the rows in an ordinary subquery, and join to that.");
	set_columns(scope, range, names);
	return psprintf("%s%s AS %s", is_correlated ? "LATERAL " : "",
					mm_sf_subquery(scope, query, names, NIL), range->alias);
}

static char *
cte_source(QueryLevel *scope, const RangeTblEntry *entry, RangeNames *range)
{
	const QueryLevel *owner = scope_above(scope, entry->ctelevelsup);

	foreach_item(CommonTableExpr, cte, owner->query->cteList)
	{
		const char *name = list_nth(owner->cte_names, item_index(cte));

		if (strcmp(cte->ctename, entry->ctename) != 0)
			continue;
		set_columns(scope, range, mm_sf_unique_names(scope, cte->ctecolnames));
		return with_alias(range, name, name);
	}
	elog(ERROR, "could not find CTE \"%s\"", entry->ctename);
}

static char *
values_source(QueryLevel *scope, const RangeTblEntry *entry, RangeNames *range)
{
	List *rows = NIL;
	List *names = NIL;

	foreach_item(List, row, entry->values_lists)
	{
		List *values = (List *) mm_sf_fold(row);

		foreach_item(Node, value, values)
		{
			if (!IsA(value, Const) || family_of(value) == FAMILY_JSON ||
				family_of(value) == FAMILY_ARRAY)
				mm_sf_refuse(scope, row, "VALUES with anything but scalar constants",
							 "Use SELECT and UNION ALL.");
		}
		rows = lappend(
			rows,
			psprintf("(%s)", mm_names_join(mm_sf_expressions(scope, values), ", ")));
	}
	for (int n = 1; n <= list_length(entry->eref->colnames); n++)
		names = lappend(names, psprintf("COLUMN%d", n));
	set_columns(scope, range, names);
	return psprintf("(VALUES %s) AS %s", mm_names_join(rows, ", "), range->alias);
}

static char *
range_source(QueryLevel *scope, int index)
{
	const RangeTblEntry *entry = rt_fetch(index, scope->query->rtable);
	const RemoteParent *parent = find_parent(scope, entry);
	const char *alias = entry->rtekind == RTE_VALUES ? "v" : entry->eref->aliasname;
	RangeNames *range = &scope->ranges[index];

	range->alias =
		mm_sf_name(scope, mm_sf_unique_name(&scope->translation->aliases, alias));
	if (parent != NULL)
		return parent_source(scope, parent, entry->subquery, range);
	switch (entry->rtekind)
	{
		case RTE_RELATION:
			return table_source(scope, entry, range);
		case RTE_SUBQUERY:
			return subquery_source(scope, entry, range);
		case RTE_CTE:
			return cte_source(scope, entry, range);
		case RTE_VALUES:
			return values_source(scope, entry, range);
		case RTE_FUNCTION:
			return mm_sf_function_source(scope, entry, range);
		default:
			mm_sf_refuse(scope, entry->tablefunc, "XMLTABLE or JSON_TABLE", NULL);
	}
}

static bool
is_function(const QueryLevel *scope, const Node *item)
{
	return IsA(item, RangeTblRef) &&
		   rt_fetch(((const RangeTblRef *) item)->rtindex, scope->query->rtable)
				   ->rtekind == RTE_FUNCTION;
}

static bool
is_true(const Node *condition)
{
	return condition == NULL ||
		   (IsA(condition, Const) && !((const Const *) condition)->constisnull &&
			DatumGetBool(((const Const *) condition)->constvalue));
}

static char *
from_item(QueryLevel *scope, const Node *item)
{
	static const char *const keywords[] = {[JOIN_INNER] = "JOIN",
										   [JOIN_LEFT] = "LEFT JOIN",
										   [JOIN_FULL] = "FULL JOIN",
										   [JOIN_RIGHT] = "RIGHT JOIN"};
	const JoinExpr *join = (const JoinExpr *) item;
	char *left, *right;

	check_stack_depth();
	if (IsA(item, RangeTblRef))
		return range_source(scope, ((const RangeTblRef *) item)->rtindex);

	left = from_item(scope, join->larg);
	right =
		psprintf(IsA(join->rarg, JoinExpr) ? "(%s)" : "%s", from_item(scope, join->rarg));
	if (join->jointype == JOIN_INNER && is_true(join->quals))
		return psprintf("%s%sCROSS JOIN %s", left, mm_sf_newline(scope), right);
	if (is_function(scope, join->rarg))
		mm_sf_refuse(scope, join->quals, "a function in FROM that is joined with ON",
					 "Use CROSS JOIN, and WHERE.");
	return psprintf("%s%s%s %s ON %s", left, mm_sf_newline(scope),
					keywords[join->jointype], right,
					join->quals ? mm_sf_expression(scope, join->quals) : "TRUE");
}

/* NULL if there is no FROM.  Parentheses keep a join from binding across a comma. */
char *
mm_sf_from(QueryLevel *scope)
{
	List *items = NIL;

	foreach_item(Node, item, scope->query->jointree->fromlist)
		items =
			lappend(items, psprintf(items != NIL && IsA(item, JoinExpr) ? "(%s)" : "%s",
									from_item(scope, item)));
	return items != NIL ? mm_names_join(items, ", ") : NULL;
}

char *
mm_sf_column(QueryLevel *scope, const Var *var)
{
	QueryLevel *owner = scope_above(scope, var->varlevelsup);
	const RangeTblEntry *entry = rt_fetch(var->varno, owner->query->rtable);
	char *text;

	if (var->varattno == InvalidAttrNumber)
		mm_sf_refuse(scope, var, "a reference to a whole row", NULL);
	if (var->varattno < 0)
		mm_sf_refuse(scope, var,
					 psprintf("the system column %s",
							  get_attname(entry->relid, var->varattno, false)),
					 NULL);
	if (entry->rtekind == RTE_JOIN)
		return mm_sf_expression(owner, list_nth(entry->joinaliasvars, var->varattno - 1));

	/* Whoever loaded a table may have kept char(n)'s padding. */
	text = list_nth(owner->ranges[var->varno].columns, var->varattno - 1);
	if (family_of(var) == FAMILY_CHAR &&
		(entry->rtekind == RTE_RELATION || find_parent(scope, entry) != NULL))
		return mm_sf_apply("RTRIM($1)", text);
	return text;
}
