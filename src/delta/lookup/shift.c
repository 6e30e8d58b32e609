/*
 * shift.c
 *		Comparisons with a column plus a constant, as in b.at < a.at + '1 hour'.
 *
 * An index on the column cannot find such rows, so the constant is moved to the
 * other side.  As in range.c, the bounds only narrow the search, and the
 * comparison itself still decides.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/lookup/lookups.h"

/* Larger shifts, in any unit, are left alone, so that no sum here overflows. */
#define MAX_UNITS 100000
#define MAX_AMOUNT (PG_INT64_MAX / 16)

/* The least and the most that is added to the column; to a time, in microseconds. */
typedef struct ShiftedColumn
{
	Var *column;
	int64 least;
	int64 most;
} ShiftedColumn;

static bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static bool
is_within(int64 value, int64 limit)
{
	return value >= -limit && value <= limit;
}

static int64
integer_value(const Const *constant)
{
	return DatumGetInt64(
		((Const *) eval_const_expressions(
			 NULL, mm_cast((Node *) unconstify(Const *, constant), INT8OID)))
			->constvalue);
}

/* Days and months vary in length, and so does the way from one type to another. */
static bool
measure_time(ShiftedColumn *shift, const Const *amount, Oid other)
{
	Oid type = shift->column->vartype;
	Interval span = amount->consttype == INTERVALOID
						? *DatumGetIntervalP(amount->constvalue)
						: (Interval){.day = (int32) integer_value(amount)};
	int64 slack = 0;

	if (!is_within(span.month, MAX_UNITS) || !is_within(span.day, MAX_UNITS) ||
		!is_within(span.time, MAX_AMOUNT))
		return false;
	if (type == TIMESTAMPTZOID && (span.month != 0 || span.day != 0))
		slack += ZONE_SLACK * USECS_PER_SEC;
	if ((type == TIMESTAMPTZOID) != (other == TIMESTAMPTZOID))
		slack += ZONE_SLACK * USECS_PER_SEC;
	span.time += span.day * USECS_PER_DAY;
	shift->least =
		span.time + Min(span.month * 28, span.month * 31) * USECS_PER_DAY - slack;
	shift->most =
		span.time + Max(span.month * 28, span.month * 31) * USECS_PER_DAY + slack;
	return true;
}

static bool
measure(ShiftedColumn *shift, const Const *amount, Oid other)
{
	if (mm_is_time(shift->column->vartype) && mm_is_time(other))
		return (amount->consttype == INTERVALOID || amount->consttype == INT4OID) &&
			   measure_time(shift, amount, other);
	if (!is_integer(shift->column->vartype) || !is_integer(other) ||
		!is_integer(amount->consttype))
		return false;
	shift->least = shift->most = integer_value(amount);
	return is_within(shift->most, MAX_AMOUNT);
}

static bool
find_shift(const Comparison *comparison, ShiftedColumn *shift)
{
	const OpExpr *sum = (OpExpr *) comparison->operand;
	const char *name;
	const Const *amount;

	if (!comparison->is_built_in || !IsA(sum, OpExpr) || list_length(sum->args) != 2 ||
		sum->opno >= FirstNormalObjectId || !IsA(linitial(sum->args), Var))
		return false;
	name = get_opname(sum->opno);
	amount = (Const *) eval_const_expressions(NULL, lsecond(sum->args));
	shift->column = linitial(sum->args);
	if ((strcmp(name, "+") != 0 && strcmp(name, "-") != 0) || !IsA(amount, Const) ||
		amount->constisnull || !measure(shift, amount, exprType(comparison->other)))
		return false;
	if (*name == '-')
		*shift = (ShiftedColumn){shift->column, -shift->most, -shift->least};

	/* Given an equality, the planner would rather scan than use mere bounds. */
	return !comparison->is_equality || shift->least == shift->most ||
		   contain_mutable_functions(comparison->operand);
}

/* A join on "ts::date = day" can use an index on ts, as a group by ts::date does. */
static Range *
find_rounding(const Comparison *comparison)
{
	if (!comparison->is_built_in || !comparison->is_equality ||
		!mm_is_time(exprType(comparison->other)) ||
		!contain_mutable_functions(comparison->operand))
		return NULL;
	return mm_key_range(comparison->operand);
}

Node *
mm_searched_operand(const Comparison *comparison)
{
	Range *range = find_rounding(comparison);
	ShiftedColumn shift;

	if (range != NULL)
		return (Node *) range->column;
	return find_shift(comparison, &shift) ? (Node *) shift.column : comparison->operand;
}

/*
 * A bigint at the end of its range often stands for "no limit", and shifting it would
 * overflow.  So the result stops at that end.
 */
static Node *
subtract(Node *value, int64 amount)
{
	if (is_integer(exprType(value)))
	{
		Node *end = mm_int8_constant((amount > 0 ? PG_INT64_MIN : PG_INT64_MAX) + amount);

		return mm_apply("-",
						mm_call(amount > 0 ? F_INT8LARGER : F_INT8SMALLER,
								list_make2(mm_cast(value, INT8OID), end)),
						mm_int8_constant(amount));
	}
	return mm_apply("-", value, mm_interval_constant((Interval){.time = amount}));
}

static List *
bounds_of(const Comparison *comparison, const ShiftedColumn *shift)
{
	Node *column = (Node *) shift->column;
	Node *low = subtract(comparison->other, shift->most);
	Node *high = subtract(comparison->other, shift->least);

	if (!comparison->is_equality)
		return list_make1(comparison->is_below ? mm_apply("<=", column, high)
											   : mm_apply(">=", column, low));
	if (shift->least == shift->most)
		return list_make1(mm_apply("=", column, low));
	return list_make2(mm_apply(">=", column, low), mm_apply("<=", column, high));
}

List *
mm_shifted_bounds(List *quals, const Atom *atom)
{
	List *bounds = NIL;
	ShiftedColumn shift;

	foreach_item(Comparison, comparison, mm_comparisons(quals, atom))
	{
		Range *range = find_rounding(comparison);

		if (range != NULL)
			bounds = list_concat(bounds,
								 mm_range_bounds(range, comparison->operand,
												 comparison->other, comparison->other));
		else if (find_shift(comparison, &shift))
			bounds = list_concat(bounds, bounds_of(comparison, &shift));
	}
	return bounds;
}
