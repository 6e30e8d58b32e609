/*
 * trend.c
 *		Which way an expression moves as one thing in it grows.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "query/trend.h"

typedef struct Variable
{
	bool (*is)(const Node *node);
} Variable;

/* Operators, with the way that each moves as its left and its right operand grow. */
static const struct
{
	const char *name;
	Trend left;
	Trend right;
} operators[] = {{"+", TREND_RISING, TREND_RISING},	 {"-", TREND_RISING, TREND_FALLING},
				 {"<", TREND_FALLING, TREND_RISING}, {"<=", TREND_FALLING, TREND_RISING},
				 {">", TREND_RISING, TREND_FALLING}, {">=", TREND_RISING, TREND_FALLING}};

/* Functions that keep the order of one argument, counted from 0. */
static const struct
{
	const char *name;
	int argument;
} functions[] = {{"date", 0},	 {"timestamp", 0},	{"timestamptz", 0}, {"int2", 0},
				 {"int4", 0},	 {"int8", 0},		{"numeric", 0},		{"float8", 0},
				 {"floor", 0},	 {"date_trunc", 1}, {"date_bin", 1},	{"timezone", 1},
				 {"extract", 1}, {"date_part", 1}};

static Trend trend_of(Node *node, Variable *variable);

static bool
mentions(Node *node, Variable *variable)
{
	return node != NULL &&
		   (variable->is(node) || expression_tree_walker(node, mentions, variable));
}

/* Of a whole that moves one "way" with a part. */
static Trend
through(Trend way, Trend part)
{
	if (way == TREND_RISING || part == TREND_STEADY || part == TREND_UNKNOWN)
		return part;
	return part == TREND_RISING ? TREND_FALLING : TREND_RISING;
}

static Trend
together(Trend one, Trend other)
{
	if (one == TREND_STEADY || other == TREND_STEADY)
		return one == TREND_STEADY ? other : one;
	return one == other ? one : TREND_UNKNOWN;
}

/* A time of day comes round again. */
static bool
is_linear(Oid type)
{
	TYPCATEGORY category = TypeCategory(type);

	return type != TIMEOID && type != TIMETZOID &&
		   (category == TYPCATEGORY_DATETIME || category == TYPCATEGORY_TIMESPAN ||
			category == TYPCATEGORY_NUMERIC);
}

static Trend
trend_of_operator(const OpExpr *call, Variable *variable)
{
	if (call->opno >= FirstNormalObjectId || list_length(call->args) != 2 ||
		!is_linear(exprType(linitial(call->args))) ||
		!is_linear(exprType(lsecond(call->args))))
		return TREND_UNKNOWN;
	for (int i = 0; i < lengthof(operators); i++)
		if (strcmp(get_opname(call->opno), operators[i].name) == 0)
			return together(
				through(operators[i].left, trend_of(linitial(call->args), variable)),
				through(operators[i].right, trend_of(lsecond(call->args), variable)));
	return TREND_UNKNOWN;
}

/* Of the fields that can be extracted, the others come round again. */
static bool
is_growing_field(const Node *field)
{
	const Const *name = (const Const *) field;

	return IsA(field, Const) && !name->constisnull &&
		   (pg_strcasecmp(TextDatumGetCString(name->constvalue), "year") == 0 ||
			pg_strcasecmp(TextDatumGetCString(name->constvalue), "epoch") == 0);
}

static int
ordered_argument(const FuncExpr *call)
{
	char *name = get_func_name(call->funcid);

	if (call->funcid >= FirstNormalObjectId || !is_linear(call->funcresulttype))
		return -1;
	if ((strcmp(name, "extract") == 0 || strcmp(name, "date_part") == 0) &&
		!is_growing_field(linitial(call->args)))
		return -1;
	for (int i = 0; i < lengthof(functions); i++)
		if (strcmp(name, functions[i].name) == 0)
			return functions[i].argument;
	return -1;
}

static Trend
trend_of_call(const FuncExpr *call, Variable *variable)
{
	int ordered = ordered_argument(call);

	foreach_item(Node, argument, call->args)
		if (item_index(argument) != ordered && mentions(argument, variable))
			return TREND_UNKNOWN;
	return trend_of(list_nth(call->args, ordered), variable);
}

static Trend
trend_of_all(List *parts, Variable *variable)
{
	Trend trend = TREND_STEADY;

	foreach_item(Node, part, parts)
		trend = together(trend, trend_of(part, variable));
	return trend;
}

static Trend
trend_of(Node *node, Variable *variable)
{
	check_stack_depth();
	if (variable->is(node))
		return TREND_RISING;
	if (!mentions(node, variable))
		return TREND_STEADY;
	switch (nodeTag(node))
	{
		case T_RelabelType:
			return trend_of((Node *) ((RelabelType *) node)->arg, variable);
		case T_BoolExpr:
			return through(is_notclause(node) ? TREND_FALLING : TREND_RISING,
						   trend_of_all(((BoolExpr *) node)->args, variable));
		case T_MinMaxExpr:
			return trend_of_all(((MinMaxExpr *) node)->args, variable);
		case T_OpExpr:
			return trend_of_operator((OpExpr *) node, variable);
		case T_FuncExpr:
			return trend_of_call((FuncExpr *) node, variable);
		default:
			return TREND_UNKNOWN;
	}
}

Trend
mm_trend(Node *expression, bool (*is_variable)(const Node *node))
{
	return trend_of(expression, &(Variable){is_variable});
}
