/*
 * nodes.c
 *		Making and recognising the few expressions that we add to a query.
 *
 * These are only ever deparsed, so they need no more than deparsing does.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_oper.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"

/*
 * Casting NULL to a NOT NULL domain would fail, so for a domain this takes an element
 * of a NULL array, which is not checked.
 */
static Node *
null_of_domain(Oid domain, Oid collation)
{
	SubscriptingRef *element = makeNode(SubscriptingRef);

	element->refcontainertype = get_array_type(domain);
	element->refelemtype = element->refrestype = domain;
	element->reftypmod = -1;
	element->refcollid = collation;
	element->refupperindexpr = list_make1(
		makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(1), false, true));
	element->refexpr = (Expr *) makeNullConst(element->refcontainertype, -1, collation);
	return (Node *) element;
}

Node *
mm_null_like(const Node *expression)
{
	Oid type = exprType(expression);

	if (get_typtype(type) == TYPTYPE_DOMAIN)
		return null_of_domain(type, exprCollation(expression));
	return (Node *) makeNullConst(type, exprTypmod(expression),
								  exprCollation(expression));
}

Node *
mm_int8_constant(int64 value)
{
	return (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
							  Int64GetDatum(value), false, FLOAT8PASSBYVAL);
}

Node *
mm_interval_constant(Interval value)
{
	Interval *copy = palloc(sizeof(Interval));

	*copy = value;
	return (Node *) makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
							  PointerGetDatum(copy), false, false);
}

Node *
mm_null_test(Node *expression, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = (Expr *) expression;
	test->nulltesttype = type;
	test->location = -1;
	return (Node *) test;
}

Node *
mm_and(Node *one, Node *other)
{
	return make_and_qual(one, other);
}

Node *
mm_when(Node *condition, Node *result)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *arm = makeNode(CaseWhen);

	if (condition == NULL)
		return result;
	arm->expr = (Expr *) condition;
	arm->result = (Expr *) result;
	choice->defresult = (Expr *) mm_null_like(result);
	choice->casetype = exprType((Node *) choice->defresult);
	choice->casecollid = exprCollation(result);
	choice->args = list_make1(arm);
	return (Node *) choice;
}

Node *
mm_coalesce(Node *one, Node *other)
{
	CoalesceExpr *choice = makeNode(CoalesceExpr);

	choice->coalescetype = exprType(one);
	choice->args = list_make2(one, other);
	return (Node *) choice;
}

Node *
mm_comparison(Oid comparison, Node *left, Node *right)
{
	OpExpr *call =
		(OpExpr *) make_opclause(comparison, BOOLOID, false, (Expr *) left,
								 (Expr *) right, InvalidOid, exprCollation(left));

	set_opfuncid(call);
	return (Node *) call;
}

Node *
mm_is_positive(Node *bigint)
{
	return mm_comparison(Int8LessOperator, mm_int8_constant(0), bigint);
}

Node *
mm_cast(Node *expression, Oid type)
{
	return coerce_to_common_type(NULL, expression, type, "a stage");
}

Node *
mm_collate(Node *expression, Oid collation)
{
	CollateExpr *collated;

	if (!OidIsValid(collation) || exprCollation(expression) == collation)
		return expression;
	collated = makeNode(CollateExpr);
	collated->arg = (Expr *) expression;
	collated->collOid = collation;
	collated->location = -1;
	return (Node *) collated;
}

Node *
mm_conform(Node *output, Oid type, Oid collation)
{
	return mm_collate(mm_cast(output, type), collation);
}

static CoercionForm *
cast_form(Node *expression)
{
	switch (nodeTag(expression))
	{
		case T_FuncExpr:
			return &((FuncExpr *) expression)->funcformat;
		case T_RelabelType:
			return &((RelabelType *) expression)->relabelformat;
		case T_CoerceViaIO:
			return &((CoerceViaIO *) expression)->coerceformat;
		case T_ArrayCoerceExpr:
			return &((ArrayCoerceExpr *) expression)->coerceformat;
		case T_ConvertRowtypeExpr:
			return &((ConvertRowtypeExpr *) expression)->convertformat;
		case T_CoerceToDomain:
			return &((CoerceToDomain *) expression)->coercionformat;
		default:
			return NULL;
	}
}

/* The operand of a simple CASE has no text to be cast. */
static Node *
show_casts(Node *node, void *arg)
{
	CoercionForm *form;

	if (node == NULL || IsA(strip_implicit_coercions(node), CaseTestExpr))
		return node;
	node = expression_tree_mutator(node, show_casts, arg);
	form = cast_form(node);
	if (form != NULL && *form == COERCE_IMPLICIT_CAST)
		*form = COERCE_EXPLICIT_CAST;
	return node;
}

Node *
mm_show_casts(Node *expression)
{
	return show_casts(expression, NULL);
}

Node *
mm_apply(char *operator, Node * left, Node *right)
{
	return (Node *) make_op(NULL,
							list_make2(makeString("pg_catalog"), makeString(operator)),
							left, right, NULL, -1);
}

Node *
mm_aggregate_call(Oid function, Oid type, List *arguments, Node *filter)
{
	Aggref *call = makeNode(Aggref);

	call->aggfnoid = function;
	call->aggtype = type;
	call->aggfilter = (Expr *) filter;
	call->aggstar = arguments == NIL;
	call->aggkind = AGGKIND_NORMAL;
	call->aggno = call->aggtransno = call->location = -1;
	foreach_item(Node, argument, arguments)
	{
		call->aggargtypes = lappend_oid(call->aggargtypes, exprType(argument));
		call->args =
			lappend(call->args, makeTargetEntry((Expr *) argument,
												(AttrNumber) (item_index(argument) + 1),
												NULL, false));
	}
	return (Node *) call;
}

Node *
mm_any_value(Node *value)
{
	Aggref *any = (Aggref *) mm_aggregate_call(mm_internal_function("any_value"),
											   exprType(value), list_make1(value), NULL);

	any->aggcollid = exprCollation(value);
	return (Node *) any;
}

bool
mm_is_time(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

Oid
mm_extreme_operator(const Aggref *call)
{
	return GetSysCacheOid1(AGGFNOID, Anum_pg_aggregate_aggsortop,
						   ObjectIdGetDatum(call->aggfnoid));
}

Oid
mm_type_equality(Oid type)
{
	return lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
}

static bool
is_strict_comparison(const Node *expression)
{
	return IsA(expression, OpExpr) &&
		   list_length(((const OpExpr *) expression)->args) == 2 &&
		   op_strict(((const OpExpr *) expression)->opno);
}

bool
mm_is_equality(const Node *expression)
{
	const OpExpr *call = (const OpExpr *) expression;

	return is_strict_comparison(expression) &&
		   (op_mergejoinable(call->opno, exprType(linitial(call->args))) ||
			op_hashjoinable(call->opno, exprType(linitial(call->args))));
}

bool
mm_is_inequality(const Node *expression)
{
	const OpExpr *call = (const OpExpr *) expression;
	Oid estimator;

	if (!is_strict_comparison(expression) || call->opno >= FirstNormalObjectId)
		return false;
	estimator = get_oprrest(call->opno);
	return estimator == F_SCALARLTSEL || estimator == F_SCALARLESEL ||
		   estimator == F_SCALARGTSEL || estimator == F_SCALARGESEL;
}
