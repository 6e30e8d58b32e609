/*
 * flatten.c
 *		Functions that return rows, each as FLATTEN of an array or an object.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "snowflake/dialect/translation.h"

/* An array has at most 16 MB there, and the timestamps are written out in the statement.
 */
#define MAX_SERIES_OF_INTEGERS 1000000
#define MAX_SERIES_OF_TIMESTAMPS 40000

#define UNIX_EPOCH_USECS                                                                 \
	((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

/* In a column, @1 is the alias of FLATTEN. */
typedef struct Flattening
{
	const char *mode;
	const char *columns[2];
	const char *input;
} Flattening;

static const struct
{
	const char *name;
	Flattening flattening;
} json_functions[] = {
	{"jsonb_array_elements", {"ARRAY", {"@1.VALUE"}}},
	{"jsonb_array_elements_text", {"ARRAY", {"STRIP_NULL_VALUE(@1.VALUE)::TEXT"}}},
	{"jsonb_each", {"OBJECT", {"@1.KEY", "@1.VALUE"}}},
	{"jsonb_each_text", {"OBJECT", {"@1.KEY", "STRIP_NULL_VALUE(@1.VALUE)::TEXT"}}},
	{"jsonb_object_keys", {"OBJECT", {"@1.KEY"}}},
};

pg_noreturn static void
refuse_series(const Call *call, const char *qualifier)
{
	mm_sf_refuse_call_with_hint(call, qualifier,
								"Join to a table of numbers or dates, and filter that.");
}

/* A date becomes an instant by the model's time zone, which is as good as constant. */
static const Const *
series_argument(const Call *call, int n)
{
	Expr *value = (Expr *) mm_sf_fold(call_arg(call, n));
	const FuncExpr *cast = (const FuncExpr *) value;

	if (IsA(value, FuncExpr) &&
		(cast->funcid == F_TIMESTAMPTZ_DATE || cast->funcid == F_TIMESTAMPTZ_TIMESTAMP) &&
		IsA(linitial(cast->args), Const))
		value = evaluate_expr(value, TIMESTAMPTZOID, -1, InvalidOid);
	if (!IsA(value, Const) || ((Const *) value)->constisnull)
		refuse_series(call, "unless its arguments are constants");
	return (const Const *) value;
}

static Flattening
series_of_integers(const Call *call)
{
	int64 start = mm_sf_integer(series_argument(call, 0));
	int64 stop = mm_sf_integer(series_argument(call, 1));
	int64 step =
		list_length(call->args) > 2 ? mm_sf_integer(series_argument(call, 2)) : 1;
	uint64 distance = step > 0 ? (uint64) stop - start : (uint64) start - stop;
	bool is_empty = step > 0 ? start > stop : start < stop;
	uint64 steps;

	if (step == 0)
		refuse_series(call, "with a step of zero");
	steps = is_empty ? 0 : distance / (step > 0 ? (uint64) step : -(uint64) step);
	if (steps >= MAX_SERIES_OF_INTEGERS)
		refuse_series(call, psprintf("of over %d rows", MAX_SERIES_OF_INTEGERS));
	return (Flattening){
		"ARRAY",
		{psprintf(INT64_FORMAT " + @1.INDEX * " INT64_FORMAT, start, step)},
		psprintf("ARRAY_GENERATE_RANGE(0, %d)", is_empty ? 0 : (int) steps + 1)};
}

/* A month after 31 January and another is 29 March, so the steps are taken here. */
static Flattening
series_of_timestamps(const Call *call)
{
	bool is_instant = call->type == TIMESTAMPTZOID;
	Timestamp value = DatumGetTimestamp(series_argument(call, 0)->constvalue);
	Timestamp stop = DatumGetTimestamp(series_argument(call, 1)->constvalue);
	Datum step = series_argument(call, 2)->constvalue;
	int sign = DatumGetInt32(
		DirectFunctionCall2(interval_cmp, step, IntervalPGetDatum(&(Interval){0})));
	List *values = NIL;

	if (sign == 0 || TIMESTAMP_NOT_FINITE(value) || TIMESTAMP_NOT_FINITE(stop))
		refuse_series(call, "that never ends");
	while (sign > 0 ? value <= stop : value >= stop)
	{
		if (list_length(values) == MAX_SERIES_OF_TIMESTAMPS)
			refuse_series(call, psprintf("of over %d rows", MAX_SERIES_OF_TIMESTAMPS));
		values = lappend(values, psprintf(INT64_FORMAT, value + UNIX_EPOCH_USECS));
		value = DatumGetTimestamp(DirectFunctionCall2(is_instant ? timestamptz_pl_interval
																 : timestamp_pl_interval,
													  TimestampGetDatum(value), step));
	}
	return (Flattening){"ARRAY",
						{psprintf("TO_TIMESTAMP_%s(@1.VALUE::NUMBER(38,0), 6)",
								  is_instant ? "LTZ" : "NTZ")},
						psprintf("PARSE_JSON('[%s]')", mm_names_join(values, ","))};
}

static Flattening
flattening_of(const Call *call)
{
	if (mm_sf_matches(call, "unnest", "a"))
		return (Flattening){"ARRAY",
							{mm_sf_from_variant(call->scope, call->node, "@1.VALUE")},
							call_text(call, 0)};
	if (mm_sf_matches(call, "generate_series", "i*"))
		return series_of_integers(call);
	if (mm_sf_matches(call, "generate_series", "DDv"))
		return series_of_timestamps(call);
	for (int i = 0; i < lengthof(json_functions); i++)
	{
		Flattening flattening = json_functions[i].flattening;

		if (!mm_sf_matches(call, json_functions[i].name, "j"))
			continue;
		flattening.input = call_text(call, 0);
		return flattening;
	}
	mm_sf_refuse_call(call, "in FROM");
}

char *
mm_sf_function_source(QueryLevel *scope, const RangeTblEntry *entry, RangeNames *range)
{
	FuncExpr *function =
		(FuncExpr *) linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	Flattening flattening;
	Call *call;

	if (list_length(entry->functions) > 1 || !IsA(function, FuncExpr))
		mm_sf_refuse(scope, function, "ROWS FROM, or an expression in FROM", NULL);
	call = mm_sf_function_call(scope, function, function->funcid, function->args);
	flattening = flattening_of(call);
	if (entry->funcordinality && strcmp(flattening.mode, "ARRAY") != 0)
		mm_sf_refuse_call(call, "WITH ORDINALITY");
	for (int n = 0; n < 2 && flattening.columns[n] != NULL; n++)
		range->columns =
			lappend(range->columns, mm_sf_apply(flattening.columns[n], range->alias));
	range->columns = lappend(range->columns, mm_sf_apply("@1.INDEX + 1", range->alias));
	return psprintf(contain_vars_of_level((Node *) function, 0)
						? "LATERAL FLATTEN(INPUT => %s, MODE => '%s') AS %s"
						: "TABLE(FLATTEN(INPUT => %s, MODE => '%s')) AS %s",
					flattening.input, flattening.mode, range->alias);
}

typedef struct Relocation
{
	Node *function; /* the first that is found */
	int index;		/* of its place in the range table */
} Relocation;

static Node *
relocate(Node *node, Relocation *relocation)
{
	if (node == NULL || IsA(node, Query))
		return node;
	if (relocation->function == NULL && IsA(node, FuncExpr) &&
		((FuncExpr *) node)->funcretset && exprType(node) != RECORDOID)
		relocation->function = node;
	if (equal(node, relocation->function))
		return (Node *) makeVar(relocation->index, 1, exprType(node), exprTypmod(node),
								exprCollation(node), 0);
	return expression_tree_mutator(node, relocate, relocation);
}

/*
 * SELECT id, unnest(a) FROM t becomes SELECT id, e FROM t, unnest(a) AS e.  That would
 * give other rows after grouping, or for a second function; those stay, and are refused.
 */
void
mm_sf_move_set_function(Query *query)
{
	Relocation relocation = {NULL, list_length(query->rtable) + 1};
	RangeTblEntry *entry;
	RangeTblFunction *function;
	RangeTblRef *reference;

	if (!query->hasTargetSRFs || query->hasAggs || query->hasWindowFuncs ||
		query->hasDistinctOn || query->groupClause != NIL || query->groupingSets != NIL ||
		query->havingQual != NULL)
		return;
	query->targetList = (List *) relocate((Node *) query->targetList, &relocation);
	if (relocation.function == NULL)
		return;

	function = makeNode(RangeTblFunction);
	function->funcexpr = relocation.function;
	entry = makeNode(RangeTblEntry);
	entry->rtekind = RTE_FUNCTION;
	entry->functions = list_make1(function);
	entry->eref = makeAlias("element", NIL);
	reference = makeNode(RangeTblRef);
	reference->rtindex = relocation.index;
	query->rtable = lappend(query->rtable, entry);
	query->jointree->fromlist = lappend(query->jointree->fromlist, reference);
}
