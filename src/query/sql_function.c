/*
 * sql_function.c
 *		Functions in SQL that are one expression of their arguments.
 *
 * Few authors declare a volatility, and the default is VOLATILE.  Such a function
 * is judged by its expression instead.  Where that can stand in the call's place
 * it does, so that the engine sees a comparison with the clock or a join in it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/functions.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parse_coerce.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/lists.h"
#include "query/map.h"
#include "query/sql_function.h"

/* An argument is copied for each use, so calls within calls could grow without end. */
#define MAX_INLINED_NODES 1000

typedef struct Inlining
{
	List *active; /* OIDs of the functions whose expressions we are in */
	List **inlined;
} Inlining;

/* With other rights or settings than the caller's, the same text means something else. */
static bool
is_plain_sql(HeapTuple tuple)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);

	return function->prolang == SQLlanguageId && function->prokind == PROKIND_FUNCTION &&
		   function->provolatile != PROVOLATILE_IMMUTABLE && !function->prosecdef &&
		   !function->proretset && heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL);
}

static bool
is_polymorphic(HeapTuple tuple)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(tuple);

	for (int i = 0; i < function->pronargs; i++)
		if (IsPolymorphicType(function->proargtypes.values[i]))
			return true;
	return false;
}

/* RETURN is stored as a query, and BEGIN ATOMIC as a list of lists of them. */
static Query *
stored_query(Node *body)
{
	while (body != NULL && IsA(body, List) && list_length((List *) body) == 1)
		body = linitial((List *) body);
	return body != NULL && IsA(body, Query) ? (Query *) body : NULL;
}

static Query *
analyze_source(HeapTuple tuple, const char *source, FuncExpr *call)
{
	List *statements = raw_parser(source, RAW_PARSE_DEFAULT);
	RawStmt *statement = list_length(statements) == 1 ? linitial(statements) : NULL;

	if (statement == NULL || !IsA(statement->stmt, SelectStmt) ||
		((SelectStmt *) statement->stmt)->fromClause != NIL ||
		(call == NULL && is_polymorphic(tuple)))
		return NULL;
	return parse_analyze_withcb(
		statement, source, (ParserSetupHook) sql_fn_parser_setup,
		prepare_sql_fn_parse_info(tuple, (Node *) call, InvalidOid), NULL);
}

static bool
is_one_expression(const Query *query)
{
	return query->commandType == CMD_SELECT && query->rtable == NIL &&
		   query->cteList == NIL && query->jointree->quals == NULL && !query->hasAggs &&
		   !query->hasWindowFuncs && !query->hasTargetSRFs && !query->hasSubLinks &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   query->havingQual == NULL && query->limitCount == NULL &&
		   query->limitOffset == NULL && list_length(query->targetList) == 1;
}

Node *
mm_function_expression(Oid function, FuncExpr *call)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Query *query;
	Datum body;
	bool isnull;

	if (function < FirstNormalObjectId || !HeapTupleIsValid(tuple) ||
		!is_plain_sql(tuple))
		return NULL;
	body = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosqlbody, &isnull);
	if (!isnull)
		query = stored_query(stringToNode(TextDatumGetCString(body)));
	else
	{
		body = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull);
		query = analyze_source(tuple, TextDatumGetCString(body), call);
	}
	if (query == NULL || !is_one_expression(query))
		return NULL;
	return (Node *) linitial_node(TargetEntry, query->targetList)->expr;
}

static bool
has_too_many_nodes(Node *node, int *count)
{
	return node != NULL && (++*count > MAX_INLINED_NODES ||
							(!IsA(node, Query) &&
							 expression_tree_walker(node, has_too_many_nodes, count)));
}

/* Within the function, all arguments share one collation; in its place they would not. */
static bool
can_be_copied(List *arguments)
{
	foreach_item(Node, argument, arguments)
		if (OidIsValid(exprCollation(argument)) &&
			exprCollation(argument) != DEFAULT_COLLATION_OID)
			return false;
	return !contain_volatile_functions((Node *) arguments) &&
		   !expression_returns_set((Node *) arguments);
}

static Node *
put_argument(Node *node, void *arguments)
{
	if (!IsA(node, Param))
		return node;
	return copyObjectImpl(list_nth(arguments, ((Param *) node)->paramid - 1));
}

static Node *
unless_any_is_null(List *arguments, Node *result)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *arm = makeNode(CaseWhen);

	foreach_item(Expr, argument, arguments)
	{
		NullTest *test = makeNode(NullTest);

		test->arg = copyObject(argument);
		test->nulltesttype = IS_NOT_NULL;
		test->location = -1;
		arm->expr = (Expr *) make_and_qual((Node *) arm->expr, (Node *) test);
	}
	arm->result = (Expr *) result;
	choice->casetype = exprType(result);
	choice->casecollid = exprCollation(result);
	choice->args = list_make1(arm);
	choice->defresult = (Expr *) makeNullConst(choice->casetype, -1, choice->casecollid);
	choice->location = arm->location = -1;
	return (Node *) choice;
}

/* NULL if the expression cannot stand in the call's place. */
static Node *
apply_to_arguments(Node *expression, const FuncExpr *call)
{
	int count = 0;

	expression = coerce_to_target_type(NULL, expression, exprType(expression),
									   call->funcresulttype, -1, COERCION_ASSIGNMENT,
									   COERCE_EXPLICIT_CAST, -1);
	if (expression == NULL || exprCollation(expression) != call->funccollid)
		return NULL;
	expression = mm_map_nodes(expression, put_argument, call->args);
	if (func_strict(call->funcid) && call->args != NIL)
		expression = unless_any_is_null(call->args, expression);
	return has_too_many_nodes(expression, &count) ? NULL : expression;
}

static bool
may_be_inlined(const FuncExpr *call, const Inlining *inlining)
{
	char kind = get_typtype(call->funcresulttype);

	return call->funcid >= FirstNormalObjectId &&
		   call->funcformat == COERCE_EXPLICIT_CALL && kind != TYPTYPE_PSEUDO &&
		   kind != TYPTYPE_COMPOSITE && kind != TYPTYPE_DOMAIN &&
		   !list_member_oid(inlining->active, call->funcid) &&
		   DatumGetBool(OidFunctionCall2(F_HAS_FUNCTION_PRIVILEGE_OID_TEXT,
										 ObjectIdGetDatum(call->funcid),
										 CStringGetTextDatum("EXECUTE")));
}

static Node *
inline_call(Node *node, void *arg)
{
	Inlining *inlining = arg;
	Inlining inner;
	FuncExpr call;
	Node *expression;

	if (!IsA(node, FuncExpr) || !may_be_inlined((FuncExpr *) node, inlining))
		return node;
	call = *(FuncExpr *) node;
	call.args = expand_function_arguments(
		call.args, false, call.funcresulttype,
		SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(call.funcid)));
	expression = mm_function_expression(call.funcid, &call);
	if (expression == NULL || !can_be_copied(call.args))
		return node;

	inner = (Inlining){lappend_oid(list_copy(inlining->active), call.funcid),
					   inlining->inlined};
	expression = apply_to_arguments(mm_map_nodes(expression, inline_call, &inner), &call);
	if (expression == NULL)
		return node;
	*inlining->inlined = list_append_unique_oid(*inlining->inlined, call.funcid);
	return expression;
}

Node *
mm_inline_functions(const void *tree, List **inlined)
{
	return mm_map_nodes(tree, inline_call, &(Inlining){NIL, inlined});
}
