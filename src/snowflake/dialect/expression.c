/*
 * expression.c
 *		The kinds of expression node that can be translated.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "snowflake/dialect/translation.h"

/* Snowflake cannot retry a longer statement, and repeated arguments can multiply. */
#define MAX_TEXT_LENGTH (1024 * 1024)

/* Evaluates what is immutable, for the places where only a constant will do. */
Node *
mm_sf_fold(const void *node)
{
	return eval_const_expressions(NULL, copyObjectImpl(node));
}

List *
mm_sf_expressions(QueryLevel *scope, const List *nodes)
{
	List *texts = NIL;

	foreach_item(Node, node, nodes)
		texts = lappend(texts, mm_sf_expression(scope, node));
	return texts;
}

static char *
with_arguments(QueryLevel *scope, const char *function, const List *args)
{
	return psprintf("%s(%s)", function,
					mm_names_join(mm_sf_expressions(scope, args), ", "));
}

static char *
logical_operation(QueryLevel *scope, const BoolExpr *node)
{
	List *terms = NIL;

	if (node->boolop == NOT_EXPR)
		return mm_sf_fill("NOT @1", mm_sf_expressions(scope, node->args));
	foreach_item(Node, arg, node->args)
	{
		char *text = mm_sf_expression(scope, arg);

		terms = lappend(
			terms, IsA(arg, OpExpr) || IsA(arg, NullTest) ? text : mm_sf_operand(text));
	}
	return mm_names_join(terms, node->boolop == AND_EXPR ? " AND " : " OR ");
}

static char *
boolean_test(QueryLevel *scope, const BooleanTest *node)
{
	static const char *const forms[] = {
		[IS_TRUE] = "COALESCE($1, FALSE)",	   [IS_NOT_TRUE] = "NOT COALESCE($1, FALSE)",
		[IS_FALSE] = "NOT COALESCE($1, TRUE)", [IS_NOT_FALSE] = "COALESCE($1, TRUE)",
		[IS_UNKNOWN] = "@1 IS NULL",		   [IS_NOT_UNKNOWN] = "@1 IS NOT NULL"};

	return mm_sf_apply(forms[node->booltesttype], mm_sf_expression(scope, node->arg));
}

/* Analysis has turned CASE x WHEN y into comparisons, and they may need converting. */
static char *
case_expression(QueryLevel *scope, const CaseExpr *node)
{
	QueryLevel inner = *scope;
	StringInfoData out;

	if (node->arg != NULL)
		inner.case_operand = mm_sf_expression(scope, node->arg);
	initStringInfo(&out);
	appendStringInfoString(&out, "CASE");
	foreach_item(CaseWhen, when, node->args)
	{
		appendStringInfo(&out, " WHEN %s", mm_sf_expression(&inner, when->expr));
		appendStringInfo(&out, " THEN %s", mm_sf_expression(scope, when->result));
	}
	if (!IsA(node->defresult, Const) || !((Const *) node->defresult)->constisnull)
		appendStringInfo(&out, " ELSE %s", mm_sf_expression(scope, node->defresult));
	appendStringInfoString(&out, " END");
	return out.data;
}

static char *
extreme(QueryLevel *scope, const MinMaxExpr *node)
{
	mm_sf_check_order(scope, node, node->inputcollid);
	return with_arguments(
		scope, node->op == IS_GREATEST ? "GREATEST_IGNORE_NULLS" : "LEAST_IGNORE_NULLS",
		node->args);
}

static char *
operation(QueryLevel *scope, const OpExpr *node)
{
	Call *call = mm_sf_operator_call(scope, node, node->opno, node->args);

	if (IsA(node, DistinctExpr))
		call->name = "IS DISTINCT FROM";
	if (!IsA(node, NullIfExpr))
		return mm_sf_call(call);
	if (family_of(call_arg(call, 0)) == family_of(call_arg(call, 1)))
		return with_arguments(scope, "NULLIF", node->args);
	return psprintf("IFF(%s, NULL, %s)", mm_sf_call(call), call_text(call, 0));
}

static char *
function(QueryLevel *scope, const FuncExpr *node)
{
	Call *call = mm_sf_function_call(scope, node, node->funcid, node->args);

	if (node->funcformat == COERCE_EXPLICIT_CAST ||
		node->funcformat == COERCE_IMPLICIT_CAST)
		return mm_sf_cast(scope, linitial(node->args), node->funcresulttype,
						  exprTypmod((const Node *) node));
	if (node->funcvariadic && exprType(llast(node->args)) != TEXTARRAYOID)
		mm_sf_refuse_call(call, "with VARIADIC");

	/* date(x) is a cast too. */
	if (strcmp(call->name, "date") == 0)
		return mm_sf_cast(scope, linitial(node->args), node->funcresulttype, -1);
	return mm_sf_call(call);
}

static char *
relabeling(QueryLevel *scope, const RelabelType *node)
{
	char *text = mm_sf_cast(scope, node->arg, node->resulttype, -1);

	if (node->relabelformat == COERCE_EXPLICIT_CAST && family_of(node) == FAMILY_TEXT)
		return mm_sf_apply("@1::TEXT", text);
	return text;
}

static char *
grouping(QueryLevel *scope, const GroupingFunc *node)
{
	if (node->agglevelsup > 0)
		mm_sf_refuse(scope, node, "GROUPING of an outer query", NULL);
	return with_arguments(scope, "GROUPING", node->args);
}

static const char *
construct_name(const Node *node)
{
	switch (nodeTag(node))
	{
		case T_RowCompareExpr:
			return "a comparison of rows";
		case T_FieldSelect:
			return "a field of a composite value";
		case T_ArrayCoerceExpr:
			return "a cast of an array";
		case T_NamedArgExpr:
			return "a named argument";
		case T_XmlExpr:
			return "an XML function";
		default:
			return "an SQL/JSON construct";
	}
}

static char *
translate_node(QueryLevel *scope, const void *node)
{
	switch (nodeTag(node))
	{
		case T_Var:
			return mm_sf_column(scope, node);
		case T_Const:
			return mm_sf_constant(scope, node);
		case T_Aggref:
			return mm_sf_aggregate(scope, node);
		case T_WindowFunc:
			return mm_sf_window_function(scope, node);
		case T_GroupingFunc:
			return grouping(scope, node);
		case T_FuncExpr:
			return function(scope, node);
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return operation(scope, node);
		case T_ScalarArrayOpExpr:
			return mm_sf_array_comparison(scope, node);
		case T_SubLink:
			return mm_sf_sublink(scope, node);
		case T_BoolExpr:
			return logical_operation(scope, node);
		case T_BooleanTest:
			return boolean_test(scope, node);
		case T_NullTest:
			return mm_sf_apply(((const NullTest *) node)->nulltesttype == IS_NULL
								   ? "@1 IS NULL"
								   : "@1 IS NOT NULL",
							   mm_sf_expression(scope, ((const NullTest *) node)->arg));
		case T_CaseExpr:
			return case_expression(scope, node);
		case T_CaseTestExpr:
			return pstrdup(scope->case_operand);
		case T_CoalesceExpr:
			if (list_length(((const CoalesceExpr *) node)->args) == 1)
				return mm_sf_expression(scope,
										linitial(((const CoalesceExpr *) node)->args));
			return with_arguments(scope, "COALESCE", ((const CoalesceExpr *) node)->args);
		case T_MinMaxExpr:
			return extreme(scope, node);
		case T_RelabelType:
			return relabeling(scope, node);
		case T_CoerceViaIO:
			return mm_sf_cast(scope, ((const CoerceViaIO *) node)->arg, exprType(node),
							  -1);
		case T_CoerceToDomain:
			return mm_sf_expression(scope, ((const CoerceToDomain *) node)->arg);
		case T_CollateExpr:
			return mm_sf_expression(scope, ((const CollateExpr *) node)->arg);
		case T_SQLValueFunction:
			return mm_sf_clock(scope, node);
		case T_ArrayExpr:
			return mm_sf_array(scope, ((const ArrayExpr *) node)->elements);
		case T_SubscriptingRef:
			return mm_sf_subscript(scope, node);
		default:
			mm_sf_refuse(scope, node, construct_name(node), NULL);
	}
}

static void
check_type(const QueryLevel *scope, const void *node)
{
	Oid collation = exprCollation(node);

	if (family_of(node) == FAMILY_NONE || family_of(node) == FAMILY_INTERVAL)
		mm_sf_refuse(scope, node,
					 psprintf("a value of type %s", format_type_be(exprType(node))),
					 family_of(node) == FAMILY_INTERVAL
						 ? "Turn the interval into a number with extract(epoch FROM ...)."
						 : NULL);
	if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
		mm_sf_refuse(scope, node,
					 psprintf("the nondeterministic collation \"%s\"",
							  get_collation_name(collation)),
					 NULL);
}

char *
mm_sf_expression(QueryLevel *scope, const void *node)
{
	bool is_call = IsA(node, FuncExpr) || IsA(node, Aggref) ||
				   IsA(node, SQLValueFunction) || IsA(node, Var);
	char *text;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();

	/* The name of a function or column says more than its type, so it is tried first. */
	if (!is_call)
		check_type(scope, node);
	text = translate_node(scope, node);
	if (is_call)
		check_type(scope, node);
	if (strlen(text) > MAX_TEXT_LENGTH)
		mm_sf_refuse(scope, node, "an expression that grows to over 1 MB",
					 "Compute part of it in a subquery.");
	return text;
}
