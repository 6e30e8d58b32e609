/*
 * comparison.c
 *		Comparing and sorting values, with a list or a subquery too.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "snowflake/dialect/translation.h"

static bool
is_equality(const char *name)
{
	return strcmp(name, "=") == 0 || strcmp(name, "<>") == 0 ||
		   strcmp(name, "IS DISTINCT FROM") == 0;
}

static bool
is_inequality(const char *name)
{
	return strcmp(name, "<") == 0 || strcmp(name, "<=") == 0 || strcmp(name, ">") == 0 ||
		   strcmp(name, ">=") == 0;
}

static char
read_provider(int cache, Oid object, AttrNumber provider_column, AttrNumber locale_column,
			  const char **locale)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(object));
	bool isnull;
	char provider;

	*locale = "";
	if (!HeapTupleIsValid(tuple))
		return COLLPROVIDER_LIBC;
	provider = DatumGetChar(SysCacheGetAttr(cache, tuple, provider_column, &isnull));
	if (provider == COLLPROVIDER_LIBC)
		*locale =
			TextDatumGetCString(SysCacheGetAttr(cache, tuple, locale_column, &isnull));
	ReleaseSysCache(tuple);
	return provider;
}

/* The provider of a collation, and for libc's the name of its locale. */
static char
provider_of(Oid collation, const char **locale)
{
	if (collation == DEFAULT_COLLATION_OID)
		return read_provider(DATABASEOID, MyDatabaseId, Anum_pg_database_datlocprovider,
							 Anum_pg_database_datcollate, locale);
	return read_provider(COLLOID, collation, Anum_pg_collation_collprovider,
						 Anum_pg_collation_collcollate, locale);
}

bool
mm_sf_is_icu(Oid collation)
{
	const char *locale;

	return provider_of(collation, &locale) == COLLPROVIDER_ICU;
}

/* Every locale of the builtin provider sorts by code point, as do libc's C ones. */
static bool
sorts_by_code_point(Oid collation)
{
	const char *locale;
	char provider = provider_of(collation, &locale);

	if (provider != COLLPROVIDER_LIBC)
		return provider != COLLPROVIDER_ICU;
	return strcmp(locale, "C") == 0 || strcmp(locale, "POSIX") == 0 ||
		   strncmp(locale, "C.", 2) == 0;
}

/* Refuses a value that Snowflake would sort differently. */
void
mm_sf_check_order(const QueryLevel *scope, const void *node, Oid collation)
{
	Family family = family_of(node);

	if (family == FAMILY_ENUM || family == FAMILY_JSON || family == FAMILY_ARRAY)
		mm_sf_refuse(scope, node,
					 psprintf("the order of type %s", format_type_be(exprType(node))),
					 NULL);
	if ((family == FAMILY_TEXT || family == FAMILY_CHAR) &&
		!sorts_by_code_point(collation))
		mm_sf_refuse(
			scope, node,
			psprintf("the order of text in collation \"%s\"",
					 get_collation_name(OidIsValid(collation) ? collation
															  : DEFAULT_COLLATION_OID)),
			"Snowflake sorts text by code point. Add COLLATE \"C\" to the expression.");
}

/* The place of NULLs is always given, since an account can change the default. */
char *
mm_sf_direction(const QueryLevel *scope, const SortGroupClause *clause, const void *key)
{
	TypeCacheEntry *type =
		lookup_type_cache(exprType(key), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	if (clause->sortop != type->lt_opr && clause->sortop != type->gt_opr)
		mm_sf_refuse(scope, key, "ORDER BY with USING", NULL);
	return psprintf("%s NULLS %s", clause->sortop == type->gt_opr ? " DESC" : "",
					clause->nulls_first ? "FIRST" : "LAST");
}

/* Snowflake would compare an instant with a date in its session's time zone. */
static char *
comparand(const Call *call, const Node *node)
{
	if (family_of(node) == FAMILY_INTERVAL)
		return mm_sf_duration(call->scope, node);
	if (family_of(call_arg(call, 0)) == FAMILY_INSTANT ||
		family_of(call_arg(call, 1)) == FAMILY_INSTANT)
		return mm_sf_cast(call->scope, node, TIMESTAMPTZOID, -1);
	return mm_sf_expression(call->scope, node);
}

static void
check_comparison(const Call *call)
{
	if (is_inequality(call->name) && family_of(call_arg(call, 0)) != FAMILY_INTERVAL)
		mm_sf_check_order(call->scope, call_arg(call, 0), call->collation);
}

/* NULL if the call is not a comparison. */
char *
mm_sf_comparison(const Call *call)
{
	char *left;

	if (!is_equality(call->name) && !is_inequality(call->name))
		return NULL;
	check_comparison(call);
	left = comparand(call, call_arg(call, 0));
	return psprintf("%s %s %s", mm_sf_operand(left), call->name,
					mm_sf_operand(comparand(call, call_arg(call, 1))));
}

/* x = ANY (array) is unknown, not false, if a NULL might have been the match. */
static char *
membership(const Call *call, bool is_negated)
{
	char *text =
		mm_sf_fill("CASE WHEN ARRAY_SIZE($2) = 0 THEN FALSE WHEN @1 IS NULL THEN NULL "
				   "WHEN ARRAY_CONTAINS(TO_VARIANT($1), $2) THEN TRUE "
				   "WHEN ARRAY_SIZE(ARRAY_COMPACT($2)) = ARRAY_SIZE($2) THEN FALSE END",
				   mm_sf_expressions(call->scope, call->args));

	return is_negated ? mm_sf_apply("NOT @1", text) : text;
}

static bool
is_written_out(const Node *array)
{
	return IsA(array, ArrayExpr) || IsA(mm_sf_fold(array), Const);
}

char *
mm_sf_array_comparison(QueryLevel *scope, const ScalarArrayOpExpr *node)
{
	Call *call = mm_sf_operator_call(scope, node, node->opno, list_copy(node->args));
	bool is_list = strcmp(call->name, node->useOr ? "=" : "<>") == 0;
	List *terms = NIL;

	if (is_list && !is_written_out(call_arg(call, 1)) &&
		(mm_sf_matches(call, call->name, "ia") || mm_sf_matches(call, call->name, "ta")))
		return membership(call, !node->useOr);
	foreach_item(Node, element, mm_sf_array_elements(scope, lsecond(node->args)))
	{
		lsecond(call->args) = element;
		terms = lappend(terms, is_list ? comparand(call, element) : mm_sf_call(call));
	}
	if (terms == NIL)
		return node->useOr ? "FALSE" : "TRUE";
	if (!is_list)
		return mm_names_join(terms, node->useOr ? " OR " : " AND ");
	return psprintf("%s %s (%s)", mm_sf_operand(comparand(call, call_arg(call, 0))),
					node->useOr ? "IN" : "NOT IN", mm_names_join(terms, ", "));
}

/* x IN, ANY or ALL (subquery); the subquery converts its columns for the comparison. */
static char *
quantified(QueryLevel *scope, const SubLink *link)
{
	bool is_row = IsA(link->testexpr, BoolExpr);
	List *tests =
		is_row ? ((BoolExpr *) link->testexpr)->args : list_make1(link->testexpr);
	List *lefts = NIL;
	List *types = NIL;
	const char *keyword = NULL;

	foreach_item(OpExpr, test, tests)
	{
		Call *call;

		if (!IsA(test, OpExpr))
			mm_sf_refuse(scope, link, "a comparison of rows", NULL);
		call = mm_sf_operator_call(scope, test, test->opno, test->args);
		if (strcmp(call->name, link->subLinkType == ANY_SUBLINK ? "=" : "<>") == 0)
			keyword = link->subLinkType == ANY_SUBLINK ? "IN" : "NOT IN";
		else if (is_row || !(is_equality(call->name) || is_inequality(call->name)))
			mm_sf_refuse_call(call, "with ANY or ALL of a subquery");
		else
			keyword = psprintf("%s %s", call->name,
							   link->subLinkType == ANY_SUBLINK ? "ANY" : "ALL");
		check_comparison(call);
		lefts = lappend(lefts, mm_sf_operand(comparand(call, call_arg(call, 0))));
		types = lappend_oid(types, family_of(call_arg(call, 0)) == FAMILY_INSTANT
									   ? TIMESTAMPTZOID
									   : exprType(call_arg(call, 1)));
	}
	return psprintf(is_row ? "(%s) %s %s" : "%s %s %s", mm_names_join(lefts, ", "),
					keyword,
					mm_sf_subquery(scope, (Query *) link->subselect, NIL, types));
}

static char *
exists(QueryLevel *scope, Query *query)
{
	/* The columns do not matter, so they should not be refused. */
	if (!query->hasAggs && !query->hasTargetSRFs && query->groupClause == NIL &&
		query->distinctClause == NIL && query->sortClause == NIL &&
		query->setOperations == NULL)
	{
		query = copyObject(query);
		query->targetList = NIL;
	}
	return psprintf("EXISTS %s", mm_sf_subquery(scope, query, NIL, NIL));
}

char *
mm_sf_sublink(QueryLevel *scope, const SubLink *link)
{
	Query *query = (Query *) link->subselect;
	bool is_correlated = contain_vars_of_level((Node *) query, 1);

	if (is_correlated && (query->limitCount || query->limitOffset ||
						  query->hasWindowFuncs || query->hasDistinctOn))
		mm_sf_refuse(scope, link,
					 "a correlated subquery with LIMIT, DISTINCT ON or a window function",
					 NULL);
	switch (link->subLinkType)
	{
		case EXISTS_SUBLINK:
			return exists(scope, query);
		case ANY_SUBLINK:
		case ALL_SUBLINK:
			return quantified(scope, link);
		case EXPR_SUBLINK:
			if (is_correlated && (!query->hasAggs || query->groupClause != NIL))
				mm_sf_refuse(
					scope, link, "a correlated scalar subquery that is not one aggregate",
					"Snowflake must see that it returns one row. Use max(), or a LEFT JOIN.");
			return mm_sf_subquery(scope, query, NIL, NIL);
		case ARRAY_SUBLINK:
			mm_sf_refuse(scope, link, "ARRAY of a subquery", "Use array_agg.");
		default:
			mm_sf_refuse(scope, link, "a comparison of rows", NULL);
	}
}
