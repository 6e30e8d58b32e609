/*
 * clock.c
 *		The places where an expression depends on the clock.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/clock.h"
#include "delta/algebra/term.h"

typedef struct UseSearch
{
	const Bitmapset *atoms; /* NULL to find readings only */
	List *found;
} UseSearch;

static bool
needs_context(Node *node, void *arg)
{
	return node != NULL &&
		   (IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, GroupingFunc) ||
			IsA(node, CaseTestExpr) || expression_tree_walker(node, needs_context, arg));
}

bool
mm_stands_alone(Node *node)
{
	return !IsA(node, List) && !IsA(node, TargetEntry) && !IsA(node, CaseWhen) &&
		   !IsA(node, NamedArgExpr) && !IsA(node, RangeTblFunction) &&
		   !IsA(node, SortGroupClause) && !needs_context(node, NULL) &&
		   !expression_returns_set(node);
}

bool
mm_is_reading(const Node *expression)
{
	Node *node = unconstify(Node *, expression);

	return mm_reads_instant(node) && mm_stands_alone(node) &&
		   mm_expression_vars(node) == NIL;
}

static bool
is_comparison(Node *node, const Bitmapset *atoms)
{
	return (IsA(node, OpExpr) || IsA(node, FuncExpr) || IsA(node, DistinctExpr) ||
			IsA(node, ScalarArrayOpExpr) || IsA(node, RowCompareExpr)) &&
		   exprType(node) == BOOLOID && mm_stands_alone(node) &&
		   bms_is_subset(mm_expression_references(node), atoms);
}

/*
 * In "CASE WHEN ts > now() THEN 1 END = 1", the inner comparison is the one that an
 * index can serve.  So an outer one counts only if it has a reading of its own.
 */
static bool
find_uses(Node *node, UseSearch *search)
{
	UseSearch inner = {search->atoms, NIL};

	if (!mm_reads_instant(node))
		return false;
	if (mm_is_reading(node))
	{
		search->found = list_append_unique(search->found, node);
		return false;
	}
	(void) expression_tree_walker(node, find_uses, &inner);
	foreach_item(Node, use, inner.found)
		if (mm_is_reading(use) && is_comparison(node, search->atoms))
		{
			search->found = list_append_unique(search->found, node);
			return false;
		}
	search->found = list_concat_unique(search->found, inner.found);
	return false;
}

List *
mm_clock_uses(const void *expression, const Bitmapset *atoms)
{
	UseSearch search = {atoms, NIL};

	(void) find_uses(unconstify(void *, expression), &search);
	return search.found;
}

List *
mm_clock_readings(const void *expression)
{
	return mm_clock_uses(expression, NULL);
}

/* Of a unit for extract, or a format for to_char. */
static bool
is_coarser_than_seconds(const Node *format)
{
	static const char *const fine[] = {"sec", "epoch", "julian", "ss", "ms", "us", "ff"};
	const char *name;

	if (!IsA(format, Const) || ((const Const *) format)->constisnull)
		return false;
	name = TextDatumGetCString(DirectFunctionCall1Coll(
		lower, C_COLLATION_OID, ((const Const *) format)->constvalue));
	for (size_t i = 0; i < lengthof(fine); i++)
		if (strstr(name, fine[i]) != NULL)
			return false;
	return true;
}

bool
mm_is_rounded(const Node *expression)
{
	const FuncExpr *call = (const FuncExpr *) expression;

	if (exprType(expression) == DATEOID || exprType(expression) == BOOLOID)
		return true;
	switch (IsA(expression, FuncExpr) ? call->funcid : InvalidOid)
	{
		case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
		case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			return true;
		case F_DATE_PART_TEXT_TIMESTAMP:
		case F_DATE_PART_TEXT_TIMESTAMPTZ:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
			return is_coarser_than_seconds(linitial(call->args));
		case F_TO_CHAR_TIMESTAMP_TEXT:
		case F_TO_CHAR_TIMESTAMPTZ_TEXT:
			return is_coarser_than_seconds(lsecond(call->args));
		default:
			return false;
	}
}

/* A series up to now() gains a row now and then, and its other rows stay. */
static bool
reaches_instant_unrounded(Node *node, void *arg)
{
	if (node != NULL && IsA(node, FuncExpr) &&
		((FuncExpr *) node)->funcid < FirstNormalObjectId &&
		strcmp(get_func_name(((FuncExpr *) node)->funcid), "generate_series") == 0)
		node = (Node *) list_delete_nth_cell(list_copy(((FuncExpr *) node)->args), 1);
	if (node == NULL || (mm_stands_alone(node) && mm_is_rounded(node)))
		return false;
	return mm_is_instant(node) ||
		   expression_tree_walker(node, reaches_instant_unrounded, arg);
}

bool
mm_moves_in_steps(const Node *expression)
{
	return !reaches_instant_unrounded(unconstify(Node *, expression), NULL);
}
