/*
 * region.c
 *		The frozen region of a model: the rows that satisfy its "frozen where".
 *
 * A row that left the region would be out of step with the query, and its sources may be
 * long gone.  So a predicate may depend only on the row and the clock, and the clock may
 * only add to it.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "model/definition.h"
#include "model/parse.h"
#include "query/clock.h"
#include "query/instant.h"
#include "query/region.h"
#include "query/trend.h"

struct Region
{
	ExprState *predicate;
	ExprContext *context;
};

static void
refuse(const char *what, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("frozen where cannot %s", what), errhint("%s", hint)));
}

static Node *
resolve_column(ParseState *state, ColumnRef *reference)
{
	Node *name = linitial(reference->fields);

	if (list_length(reference->fields) != 1 || !IsA(name, String))
		return NULL;
	foreach_item(Column, column, (List *) state->p_ref_hook_state)
		if (strcmp(column->name, strVal(name)) == 0)
			return (Node *) makeVar(1, (AttrNumber) (item_index(column) + 1),
									column->type, column->typmod, column->collation, 0);
	return NULL;
}

static bool
takes_time(Oid function)
{
	Oid *types;
	int count;

	(void) get_func_signature(function, &types, &count);
	for (int i = 0; i < count; i++)
		if (TypeCategory(types[i]) == TYPCATEGORY_DATETIME)
			return true;
	return false;
}

/* A function of times is stable only for its time zone, which the model pins. */
static bool
is_unsteady(Oid function, void *arg)
{
	Oid language =
		GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang, ObjectIdGetDatum(function));
	bool is_builtin = function < FirstNormalObjectId;
	char volatility = func_volatile(function);

	if (volatility == PROVOLATILE_IMMUTABLE
			? is_builtin || language == ClanguageId || language == INTERNALlanguageId
			: volatility == PROVOLATILE_STABLE && is_builtin && takes_time(function))
		return false;
	refuse(psprintf("call %s()", get_func_name(function)),
		   "Use built-in functions of the row and the clock, or compute a column for it "
		   "in the query.");
	return true;
}

static bool
check_node(Node *node, void *arg)
{
	if (node == NULL || mm_is_instant(node))
		return false;
	if (IsA(node, CoerceToDomain) || IsA(node, SQLValueFunction))
		refuse("have a cast to a domain, or a value of the session",
			   "Compute a column for it in the query.");
	return check_functions_in_node(node, is_unsteady, NULL) ||
		   expression_tree_walker(node, check_node, arg);
}

static void
check_predicate(SelectStmt *select, Node *predicate)
{
	Query *query = makeNode(Query);
	Trend trend;

	query->jointree = makeFromExpr(NIL, predicate);
	if (mm_has_clock_literal(select, query))
		refuse("have a literal such as 'today'", "Write current_date or now().");
	(void) check_node(predicate, NULL);
	trend = mm_trend(predicate, mm_is_instant);
	if (trend != TREND_STEADY && trend != TREND_RISING)
		refuse("use the clock in a way that might thaw a row",
			   "Compare a column with a time that only advances, as in "
			   "day < current_date - 30.");
}

static void
name_clause(void *model)
{
	errposition(0);
	errcontext("frozen where of model \"%s\"", ((const Model *) model)->name);
}

Node *
mm_region_predicate(const Model *model, List *columns)
{
	ErrorContextCallback context = {error_context_stack, name_clause,
									unconstify(Model *, model)};
	ParseState *state;
	Identity previous;
	SelectStmt *select;
	Node *predicate;

	if (model->frozen_where == NULL)
		return NULL;
	error_context_stack = &context;
	previous = mm_become_model(model);
	select = mm_parse_select(psprintf("SELECT WHERE (%s)", model->frozen_where),
							 mm_definition_header_syntax(model->definition));
	state = make_parsestate(NULL);
	state->p_pre_columnref_hook = resolve_column;
	state->p_ref_hook_state = columns;
	predicate =
		transformWhereClause(state, select->whereClause, EXPR_KIND_WHERE, "frozen where");
	if (state->p_hasSubLinks)
		refuse("have a subquery", "Compute a column for it in the query.");
	assign_expr_collations(state, predicate);
	predicate = mm_read_instant(predicate);
	check_predicate(select, predicate);
	mm_identity_restore(previous);
	error_context_stack = context.previous;
	return predicate;
}

static TimestampTz
just_before(const char *unit, TimestampTz instant)
{
	return DatumGetTimestampTz(DirectFunctionCall2(timestamptz_trunc,
												   CStringGetTextDatum(unit),
												   TimestampTzGetDatum(instant))) -
		   1;
}

/*
 * now() - interval '1 month' steps back as March 31 begins, and local time does when
 * summer ends.  Such steps come at the turn of a day or an hour, so an edge is the
 * furthest that it has been now or just before those.
 */
static Node *
fix_edges(Node *node, TimestampTz *instant)
{
	MinMaxExpr *furthest;
	Trend trend;

	if (node == NULL || !mm_reads_instant(node))
		return node;
	if (IsA(node, List) || contain_var_clause(node) || exprType(node) == BOOLOID)
		return expression_tree_mutator(node, fix_edges, instant);
	trend = mm_trend(node, mm_is_instant);
	furthest = makeNode(MinMaxExpr);
	furthest->minmaxtype = exprType(node);
	furthest->op = trend == TREND_RISING ? IS_GREATEST : IS_LEAST;
	furthest->args = list_make3(mm_at_instant(node, *instant),
								mm_at_instant(node, just_before("hour", *instant)),
								mm_at_instant(node, just_before("day", *instant)));
	return (Node *) evaluate_expr((Expr *) furthest, exprType(node), -1, InvalidOid);
}

Region *
mm_region_at(Node *predicate, List *columns, TimestampTz instant)
{
	Region *region = palloc(sizeof(Region));
	TupleDesc desc = CreateTemplateTupleDesc(list_length(columns));

	foreach_item(Column, column, columns)
		TupleDescInitEntry(desc, (AttrNumber) (item_index(column) + 1), column->name,
						   column->type, column->typmod, 0);
	region->predicate = ExecInitQual(
		list_make1(expression_planner((Expr *) fix_edges(predicate, &instant))), NULL);
	region->context = CreateStandaloneExprContext();
	region->context->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	return region;
}

bool
mm_region_contains(Region *region, const Datum *values, const bool *nulls)
{
	TupleTableSlot *row;
	int columns;

	if (region == NULL)
		return false;
	row = ExecClearTuple(region->context->ecxt_scantuple);
	columns = row->tts_tupleDescriptor->natts;
	memcpy(row->tts_values, values, sizeof(Datum) * columns);
	memcpy(row->tts_isnull, nulls, columns);
	ExecStoreVirtualTuple(row);
	return ExecQualAndReset(region->predicate, region->context);
}
