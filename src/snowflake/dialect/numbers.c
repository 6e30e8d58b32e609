/*
 * numbers.c
 *		Arithmetic.
 *
 * Snowflake gives each decimal expression one scale, and rounds to it: six more
 * places than the dividend for a quotient, and at most twelve for a quotient or
 * a product, unless an input has more.  So inputs are widened first.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "snowflake/dialect/translation.h"

#define UNKNOWN_SCALE (-1)

/* A product with more places than this would leave too few digits before the point. */
#define MAX_PRODUCT_SCALE 20

static int
call_scale(Oid function, const List *args)
{
	int left, right;

	switch (function)
	{
		case F_NUMERIC_INT2:
		case F_NUMERIC_INT4:
		case F_NUMERIC_INT8:
		case F_ROUND_NUMERIC:
		case F_TRUNC_NUMERIC:
		case F_FLOOR_NUMERIC:
		case F_CEIL_NUMERIC:
			return 0;
		case F_EXTRACT_TEXT_DATE:
		case F_EXTRACT_TEXT_TIMESTAMP:
		case F_EXTRACT_TEXT_TIMESTAMPTZ:
			return mm_sf_is_whole_field(linitial(args)) ? 0 : UNKNOWN_SCALE;
		case F_ROUND_NUMERIC_INT4:
		case F_TRUNC_NUMERIC_INT4:
			return mm_sf_is_at_least(lsecond(args), 0)
					   ? DatumGetInt32(lsecond_node(Const, args)->constvalue)
					   : UNKNOWN_SCALE;
		case F_NUMERIC_UMINUS:
		case F_ABS_NUMERIC:
			return mm_sf_scale(linitial(args));
		case F_SUM_INT8:
		case F_SUM_NUMERIC:
		case F_MIN_NUMERIC:
		case F_MAX_NUMERIC:
			return mm_sf_scale(linitial_node(TargetEntry, args)->expr);
		case F_NUMERIC_ADD:
		case F_NUMERIC_SUB:
		case F_NUMERIC_MUL:
			left = mm_sf_scale(linitial(args));
			right = mm_sf_scale(lsecond(args));
			if (left < 0 || right < 0)
				return UNKNOWN_SCALE;
			return function == F_NUMERIC_MUL ? left + right : Max(left, right);
		default:
			return UNKNOWN_SCALE;
	}
}

/* The decimal places that PostgreSQL shows, if every row has as many; else negative. */
int
mm_sf_scale(const void *node)
{
	const Const *constant = node;
	int32 typmod = exprTypmod(node);

	check_stack_depth();
	if (family_of(node) == FAMILY_INTEGER)
		return 0;
	if (getBaseTypeAndTypmod(exprType(node), &typmod) != NUMERICOID)
		return UNKNOWN_SCALE;
	if (typmod >= 0)
		return Max(mm_sf_typmod_scale(typmod), 0);
	switch (nodeTag(node))
	{
		case T_Const:
			if (constant->constisnull ||
				numeric_is_nan(DatumGetNumeric(constant->constvalue)) ||
				numeric_is_inf(DatumGetNumeric(constant->constvalue)))
				return UNKNOWN_SCALE;
			return DatumGetInt32(
				DirectFunctionCall1(numeric_scale, constant->constvalue));
		case T_RelabelType:
			return mm_sf_scale(((const RelabelType *) node)->arg);
		case T_FuncExpr:
			return call_scale(((const FuncExpr *) node)->funcid,
							  ((const FuncExpr *) node)->args);
		case T_OpExpr:
			return call_scale(((const OpExpr *) node)->opfuncid,
							  ((const OpExpr *) node)->args);
		case T_Aggref:
			return call_scale(((const Aggref *) node)->aggfnoid,
							  ((const Aggref *) node)->args);
		default:
			return UNKNOWN_SCALE;
	}
}

/* The same value with at least WIDE_SCALE places.  Unlike a cast, a product loses none.
 */
char *
mm_sf_widen(QueryLevel *scope, const void *node)
{
	char *text = mm_sf_expression(scope, node);
	int scale = mm_sf_scale(node);

	if (family_of(node) == FAMILY_FLOAT)
		return text;
	return mm_sf_apply(scale >= 0 && scale <= WIDE_SCALE ? "@1::" WIDE_NUMBER
														 : "@1 * 1::" WIDE_NUMBER,
					   text);
}

/* For a float, whose ties Snowflake can only round away from zero. */
char *
mm_sf_round_to_even(const char *text)
{
	return mm_sf_apply("IFF(ABS(@1 - TRUNC($1)) = 0.5, 2 * ROUND(@1 / 2), ROUND($1))",
					   text);
}

static char *
round_float(const Call *call, const char *form)
{
	return mm_sf_round_to_even(call_text(call, 0));
}

static char *
divide(const Call *call, const char *form)
{
	char *dividend = mm_sf_widen(call->scope, call_arg(call, 0));

	return mm_sf_fill(form, list_make2(dividend, call_text(call, 1)));
}

static char *
multiply(const Call *call, const char *form)
{
	int scale = call_scale(F_NUMERIC_MUL, call->args);
	List *factors = mm_sf_expressions(call->scope, call->args);

	if (scale > MAX_PRODUCT_SCALE)
		mm_sf_refuse_call(call, psprintf("with %d decimal places", scale));
	if (scale > WIDE_SCALE)
		linitial(factors) =
			psprintf("%s::NUMBER(38,%d)", mm_sf_operand(linitial(factors)), scale);
	return mm_sf_fill(form, factors);
}

/* Snowflake computes these as floats, whatever the arguments. */
static char *
inexact(const Call *call, const char *form)
{
	char *text = mm_sf_fill(form, mm_sf_expressions(call->scope, call->args));

	return call->type == NUMERICOID ? mm_sf_apply("@1::" WIDE_NUMBER, text) : text;
}

/* Dividing first would round: 9999999 / 10000000 is 1.000000 there. */
#define QUOTIENT "((@1 - MOD($1, $2)) / @2)::NUMBER(38,0)"

const CallRule mm_sf_number_rules[] = {
	{"+", "N", "$1"},
	{"-", "N", "-@1"},
	{"+", "NN", "@1 + @2"},
	{"-", "NN", "@1 - @2"},
	{"*", "nn", "@1 * @2", multiply},
	{"*", "NN", "@1 * @2"},
	{"/", "ii", QUOTIENT},
	{"/", "NN", "@1 / @2", divide},
	{"div", "nn", QUOTIENT},
	{"%", "NN", "MOD($1, $2)"},
	{"mod", "NN", "MOD($1, $2)"},
	{"&", "ii", "BITAND($1, $2)"},
	{"|", "ii", "BITOR($1, $2)"},
	{"#", "ii", "BITXOR($1, $2)"},
	{"@", "N", "ABS($1)"},
	{"abs", "N", "ABS($1)"},
	{"sign", "N", "SIGN($1)"},
	{"ceil", "N", "CEIL($1)"},
	{"ceiling", "N", "CEIL($1)"},
	{"floor", "N", "FLOOR($1)"},
	{"round", "f", NULL, round_float},
	{"round", "n", "ROUND($1)"},
	{"round", "ni", "ROUND($1, $2)"},
	{"trunc", "N", "TRUNC($1)"},
	{"trunc", "ni", "TRUNC($1, $2)"},
	{"^", "NN", "POWER($1, $2)", inexact},
	{"pow", "NN", "POWER($1, $2)", inexact},
	{"power", "NN", "POWER($1, $2)", inexact},
	{"sqrt", "N", "SQRT($1)", inexact},
	{"exp", "N", "EXP($1)", inexact},
	{"ln", "N", "LN($1)", inexact},
	{"log", "N", "LOG(10, $1)", inexact},
	{"log10", "N", "LOG(10, $1)", inexact},
	{"log", "nn", "LOG($1, $2)", inexact},
	{"num_nulls", "?", "IFF(@1 IS NULL, 1, 0)"},
	{"cbrt", "f", "CBRT($1)"},
	{"pi", "", "PI()"},
	{"degrees", "f", "DEGREES($1)"},
	{"radians", "f", "RADIANS($1)"},
	{"sin", "f", "SIN($1)"},
	{"cos", "f", "COS($1)"},
	{"tan", "f", "TAN($1)"},
	{"asin", "f", "ASIN($1)"},
	{"acos", "f", "ACOS($1)"},
	{"atan", "f", "ATAN($1)"},
	{"atan2", "ff", "ATAN2($1, $2)"},
	{NULL},
};
