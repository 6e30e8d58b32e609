/*
 * threshold.c
 *		Finding by an index the rows for which a comparison with the clock turns.
 *
 * "ts > now() - '1 day'" can have another answer than it had only if ts lies between
 * the old and the new value of the right side.  Other comparisons are brought to that
 * form, with slack where calendars make it inexact.  As in range.c, the bounds only
 * narrow the search, and the comparison itself still decides.
 */
#include "postgres.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "delta/algebra/clock.h"
#include "delta/algebra/nodes.h"
#include "delta/lookup/lookups.h"

/* Months differ by three days, once on the way there and once on the way back. */
#define MONTH_SLACK (7 * USECS_PER_DAY)

/* Longer spans are left to a scan, so that no sum here overflows. */
#define MAX_SECONDS (1000.0 * SECS_PER_YEAR)

/* The comparison turns only for an operand within the slack of where the value passes. */
typedef struct Threshold
{
	Node *operand;
	Node *value;
	int64 slack; /* in microseconds */
} Threshold;

/* The zone applies on the way there, and again on the way back. */
static int64
zone_slack(void)
{
	return 2 * mm_zone_spread() * USECS_PER_SEC;
}

static bool
is_operator(const Node *node, const char *name)
{
	const OpExpr *call = (const OpExpr *) node;

	return IsA(node, OpExpr) && call->opno < FirstNormalObjectId &&
		   list_length(call->args) == 2 && strcmp(get_opname(call->opno), name) == 0;
}

/* NULL unless it comes to a constant of that type, which is not NULL. */
static const Const *
constant_of(Node *node, Oid type)
{
	Oid given = exprType(node);

	if (!can_coerce_type(1, &given, &type, COERCION_IMPLICIT))
		return NULL;
	node = eval_const_expressions(NULL, mm_cast(node, type));
	return IsA(node, Const) && !((Const *) node)->constisnull ? (Const *) node : NULL;
}

/* Comparing across types converts just as these casts do, and can use an index. */
static Node *
without_widening(Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid : InvalidOid;

	if (function == F_TIMESTAMP_DATE || function == F_TIMESTAMPTZ_DATE ||
		function == F_TIMESTAMPTZ_TIMESTAMP)
		return without_widening(linitial(((FuncExpr *) node)->args));
	return IsA(node, RelabelType) ? without_widening((Node *) ((RelabelType *) node)->arg)
								  : node;
}

/* In "ts + '1 day' > now()", moves the day to the other side. */
static void
move_shift(Threshold *threshold)
{
	Node *sum = threshold->operand;
	bool adds = is_operator(sum, "+");
	bool is_commuted = adds && mm_is_time(exprType(get_rightop(sum)));
	Node *time;
	Node *shift;
	const Const *days;
	const Const *span;
	Interval amount;

	if ((!adds && !is_operator(sum, "-")) || !mm_is_time(exprType(sum)))
		return;
	time = is_commuted ? get_rightop(sum) : get_leftop(sum);
	shift = is_commuted ? get_leftop(sum) : get_rightop(sum);
	days = constant_of(shift, INT4OID);
	span = constant_of(shift, INTERVALOID);
	if (!mm_is_time(exprType(time)) || (days == NULL && span == NULL))
		return;
	amount = span ? *DatumGetIntervalP(span->constvalue)
				  : (Interval){.day = DatumGetInt32(days->constvalue)};
	threshold->operand = without_widening(time);
	threshold->slack += amount.month != 0 ? MONTH_SLACK : 0;
	if (amount.month != 0 || amount.day != 0 ||
		exprType(sum) != exprType(threshold->value))
		threshold->slack += zone_slack();
	threshold->value =
		mm_apply(adds ? "-" : "+", threshold->value, mm_interval_constant(amount));
	move_shift(threshold);
}

/* In "extract(epoch FROM ts) > seconds", makes a time of the seconds. */
static void
move_epoch(Threshold *threshold)
{
	const FuncExpr *call = (FuncExpr *) threshold->operand;
	Oid seconds = exprType(threshold->value);
	const Const *unit;

	if (!IsA(call, FuncExpr) || TypeCategory(seconds) != TYPCATEGORY_NUMERIC ||
		(call->funcid != F_EXTRACT_TEXT_TIMESTAMPTZ &&
		 call->funcid != F_DATE_PART_TEXT_TIMESTAMPTZ) ||
		(unit = constant_of(linitial(call->args), TEXTOID)) == NULL ||
		pg_strcasecmp(TextDatumGetCString(unit->constvalue), "epoch") != 0)
		return;
	threshold->operand = without_widening(lsecond(call->args));
	threshold->value =
		mm_call(F_TO_TIMESTAMP_FLOAT8, list_make1(mm_cast(threshold->value, FLOAT8OID)));
	threshold->slack += USECS_PER_SEC;
}

static List *
threshold_at(Node *operand, Node *value, int64 slack)
{
	Threshold *threshold = palloc(sizeof(Threshold));

	*threshold = (Threshold){without_widening(operand), value, slack};
	move_epoch(threshold);
	move_shift(threshold);
	return list_make1(threshold);
}

/* A limit on the time between a reading and a row, such as now() - ts. */
typedef struct Distance
{
	Node *difference;
	float8 seconds;
	int64 slack;
} Distance;

/* Sees through extract(epoch ...), its division by a constant, and extract(day ...). */
static bool
measure_number(Distance *distance)
{
	Node *node = strip_implicit_coercions(distance->difference);
	Oid function = IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid : InvalidOid;
	const Const *constant;
	const char *unit;

	if (is_operator(node, "/") &&
		(exprType(node) == NUMERICOID || exprType(node) == FLOAT8OID) &&
		(constant = constant_of(get_rightop(node), FLOAT8OID)) != NULL)
	{
		distance->difference = get_leftop(node);
		distance->seconds *= DatumGetFloat8(constant->constvalue);
		return measure_number(distance);
	}
	if ((function != F_EXTRACT_TEXT_INTERVAL && function != F_DATE_PART_TEXT_INTERVAL) ||
		(constant = constant_of(linitial(((FuncExpr *) node)->args), TEXTOID)) == NULL)
		return false;
	unit = TextDatumGetCString(constant->constvalue);
	distance->difference = lsecond(((FuncExpr *) node)->args);
	distance->slack = USECS_PER_SEC;
	if (pg_strcasecmp(unit, "day") == 0)
	{
		distance->seconds *= SECS_PER_DAY;
		distance->slack += USECS_PER_DAY;
	}
	return is_operator(distance->difference, "-") &&
		   (pg_strcasecmp(unit, "day") == 0 || pg_strcasecmp(unit, "epoch") == 0);
}

/* Intervals compare as if every month had 30 days, and every day 24 hours. */
static bool
measure(Distance *distance, Node *limit)
{
	const Const *span = constant_of(limit, INTERVALOID);
	const Const *number = constant_of(limit, FLOAT8OID);

	if (span != NULL)
	{
		const Interval *amount = DatumGetIntervalP(span->constvalue);

		distance->seconds =
			((float8) amount->month * DAYS_PER_MONTH + amount->day) * SECS_PER_DAY +
			(float8) amount->time / USECS_PER_SEC;
		distance->slack = USECS_PER_SEC / 1000;
	}
	else if (number != NULL)
		distance->seconds = DatumGetFloat8(number->constvalue);
	return (span != NULL || (number != NULL && measure_number(distance))) &&
		   fabs(distance->seconds) < MAX_SECONDS;
}

/* The two times of "later - earlier" or age(later, earlier), or NIL. */
static List *
times_apart(Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid : InvalidOid;

	if (function == F_AGE_TIMESTAMP_TIMESTAMP ||
		function == F_AGE_TIMESTAMPTZ_TIMESTAMPTZ)
		return ((FuncExpr *) node)->args;
	return is_operator(node, "-") && mm_is_time(exprType(get_rightop(node)))
			   ? ((OpExpr *) node)->args
			   : NIL;
}

static List *
solve_difference(List *times, Node *amount, int64 slack)
{
	Node *later = linitial(times);
	Node *earlier = lsecond(times);

	if (mm_is_reading(later) && !mm_reads_instant(earlier))
		return threshold_at(earlier, mm_apply("-", later, amount), slack);
	if (mm_is_reading(earlier) && !mm_reads_instant(later))
		return threshold_at(later, mm_apply("+", earlier, amount), slack);
	return NIL;
}

/* Dates differ by whole days, and age() counts months by the calendar. */
static List *
solve_distance(Node *side, Node *limit)
{
	Distance distance = {side, 0, 0};
	Interval span = {0};

	if (times_apart(side) != NIL && exprType(side) == INT4OID &&
		exprType(limit) == INT4OID)
		return solve_difference(times_apart(side), limit, 0);
	if (!measure(&distance, limit) || times_apart(distance.difference) == NIL)
		return NIL;
	if (IsA(distance.difference, FuncExpr))
	{
		span.month = (int32) (distance.seconds / (DAYS_PER_MONTH * SECS_PER_DAY));
		distance.seconds -= (float8) span.month * DAYS_PER_MONTH * SECS_PER_DAY;
		distance.slack = MONTH_SLACK + zone_slack();
	}
	span.time = (int64) (distance.seconds * USECS_PER_SEC);
	return solve_difference(times_apart(distance.difference), mm_interval_constant(span),
							distance.slack);
}

/* A reading, perhaps moved by a column: whether it is NULL is not up to the clock. */
static bool
is_moving_bound(Node *node)
{
	if (mm_is_reading(node))
		return true;
	return (is_operator(node, "+") || is_operator(node, "-")) &&
		   is_moving_bound(get_leftop(node)) && !mm_reads_instant(get_rightop(node));
}

static bool
is_ordered_comparison(const Node *use)
{
	char category;

	if (!mm_is_inequality(use) && !is_operator(use, "=") && !is_operator(use, "<>"))
		return false;
	category = TypeCategory(exprType(get_leftop(use)));
	return category == TYPCATEGORY_DATETIME || category == TYPCATEGORY_TIMESPAN ||
		   category == TYPCATEGORY_NUMERIC;
}

/* A range comes to contain the clock, or ceases to, at one of its ends. */
static List *
solve_containment(Node *range, Node *reading)
{
	List *thresholds = NIL;

	for (int upper = 0; upper < 2 && mm_is_reading(reading); upper++)
		thresholds = list_concat(
			thresholds, threshold_at((Node *) makeFuncExpr(
										 upper ? F_UPPER_ANYRANGE : F_LOWER_ANYRANGE,
										 exprType(reading), list_make1(range), InvalidOid,
										 InvalidOid, COERCE_EXPLICIT_CALL),
									 reading, 0));
	return thresholds;
}

/* In "tstzrange(now() - '1 day', now()) @> ts", it is the ends that move. */
static List *
solve_moving_range(Node *range, Node *element)
{
	static const Oid constructors[] = {F_TSTZRANGE_TIMESTAMPTZ_TIMESTAMPTZ,
									   F_TSTZRANGE_TIMESTAMPTZ_TIMESTAMPTZ_TEXT,
									   F_TSRANGE_TIMESTAMP_TIMESTAMP,
									   F_TSRANGE_TIMESTAMP_TIMESTAMP_TEXT,
									   F_DATERANGE_DATE_DATE,
									   F_DATERANGE_DATE_DATE_TEXT};
	bool is_constructed = false;
	List *thresholds = NIL;

	for (size_t i = 0; i < lengthof(constructors) && IsA(range, FuncExpr); i++)
		is_constructed |= ((FuncExpr *) range)->funcid == constructors[i];
	if (!is_constructed)
		return NIL;
	foreach_item(Node, end, ((FuncExpr *) range)->args)
	{
		if (!mm_reads_instant(end))
			continue;
		if (!mm_is_reading(end) || !mm_is_time(exprType(end)))
			return NIL;
		thresholds = list_concat(thresholds, threshold_at(element, end, 0));
	}
	return thresholds;
}

/* The Thresholds, at one of which the use must turn; NIL if none are known. */
static List *
solve(Node *use)
{
	Node *moving;
	Node *fixed;
	List *thresholds;

	if (!IsA(use, OpExpr) || list_length(((OpExpr *) use)->args) != 2 ||
		mm_is_reading(use))
		return NIL;
	moving = mm_reads_instant(get_leftop(use)) ? get_leftop(use) : get_rightop(use);
	fixed = moving == get_leftop(use) ? get_rightop(use) : get_leftop(use);
	if (mm_reads_instant(fixed))
		return NIL;
	if (get_opcode(((OpExpr *) use)->opno) == F_RANGE_CONTAINS_ELEM ||
		get_opcode(((OpExpr *) use)->opno) == F_ELEM_CONTAINED_BY_RANGE)
		return type_is_range(exprType(fixed)) ? solve_containment(fixed, moving)
											  : solve_moving_range(moving, fixed);
	if (!is_ordered_comparison(use))
		return NIL;
	thresholds = mm_is_reading(moving) ? NIL : solve_distance(moving, fixed);
	if (thresholds != NIL || !is_moving_bound(moving) || mm_expression_vars(fixed) == NIL)
		return thresholds;
	return threshold_at(fixed, moving, 0);
}

List *
mm_threshold_operands(Node *use)
{
	List *operands = NIL;

	foreach_item(Threshold, threshold, solve(use))
	{
		Bitmapset *atoms = mm_expression_references(threshold->operand);
		Range *range = mm_key_range(threshold->operand);
		Node *indexed = range ? (Node *) range->column : threshold->operand;

		if (bms_membership(atoms) == BMS_SINGLETON &&
			!contain_mutable_functions(indexed) &&
			!bms_overlap(atoms, mm_expression_references(threshold->value)))
			operands = lappend(operands, indexed);
	}
	return operands;
}

static Node *
end_of_passage(const Threshold *threshold, MinMaxOp end, TimestampTz since)
{
	MinMaxExpr *extreme = makeNode(MinMaxExpr);

	extreme->minmaxtype = exprType(threshold->value);
	extreme->op = end;
	extreme->args = list_make2(mm_at_instant(threshold->value, since),
							   mm_at_instant(threshold->value, mm_instant()));
	if (threshold->slack == 0)
		return (Node *) extreme;
	return mm_apply(end == IS_LEAST ? "-" : "+", (Node *) extreme,
					mm_interval_constant((Interval){.time = threshold->slack}));
}

/*
 * "ts::date > now() - '1 week'" can turn only at midnight, though its right side always
 * moves.  This is a condition on the two ends alone: a rounded value lies between them.
 */
static Node *
passes_rounded_value(Node *operand, Node *low, Node *high)
{
	FuncExpr *rounding = copyObjectImpl(operand);

	if ((rounding->funcid != F_DATE_TIMESTAMP && rounding->funcid != F_DATE_TIMESTAMPTZ &&
		 rounding->funcid != F_DATE_TRUNC_TEXT_TIMESTAMP &&
		 rounding->funcid != F_DATE_TRUNC_TEXT_TIMESTAMPTZ) ||
		exprType(llast(rounding->args)) != exprType(high))
		return NULL;
	llast(rounding->args) = high;
	return mm_apply(">=", (Node *) rounding, low);
}

static List *
bounds_of(const Threshold *threshold, TimestampTz since)
{
	Node *operand = threshold->operand;
	Node *low = end_of_passage(threshold, IS_LEAST, since);
	Node *high = end_of_passage(threshold, IS_GREATEST, since);
	Range *range = mm_key_range(operand);
	Node *passes;

	if (range == NULL)
		return list_make2(mm_apply(">=", operand, low), mm_apply("<=", operand, high));
	passes = passes_rounded_value(operand, low, high);
	return list_concat(mm_range_bounds(range, operand, low, high),
					   passes ? list_make1(passes) : NIL);
}

List *
mm_threshold_bounds(Node *use, TimestampTz since)
{
	List *thresholds = solve(use);
	List *alternatives = NIL;

	if (list_length(thresholds) == 1)
		return bounds_of(linitial(thresholds), since);
	foreach_item(Threshold, threshold, thresholds)
		alternatives = lappend(alternatives, make_andclause(bounds_of(threshold, since)));
	return alternatives != NIL ? list_make1(make_orclause(alternatives)) : NIL;
}
