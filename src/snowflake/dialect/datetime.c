/*
 * datetime.c
 *		Dates, timestamps and intervals.
 *
 * Nobody says in which time zone Snowflake refreshes, so calendar arithmetic is
 * done on the "wall clock": a TIMESTAMP_NTZ in the model's pinned zone, which is
 * the session's while we translate.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "parser/scansup.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/ruleutils.h"
#include "utils/timestamp.h"

#include "snowflake/dialect/translation.h"

#define MICROSECONDS                                                                     \
	"(DATE_PART(second, $1) * 1000000 + FLOOR(DATE_PART(nanosecond, $1) / 1000))"

#define WHOLE_DAYS "((@1 - MOD($1, 86400000000)) / 86400000000)::NUMBER(38,0)"

/* Parts that follow a session parameter, week and dow, go by their ISO forms. */
static const struct Field
{
	int unit;
	const char *extraction;
	const char *truncation; /* the part to give DATE_TRUNC, if it has one */
} fields[] = {
	{DTK_YEAR, "DATE_PART(year, $1)", "year"},
	{DTK_QUARTER, "DATE_PART(quarter, $1)", "quarter"},
	{DTK_MONTH, "DATE_PART(month, $1)", "month"},
	{DTK_WEEK, "WEEKISO($1)", "week_iso"},
	{DTK_DAY, "DATE_PART(day, $1)", "day"},
	{DTK_HOUR, "DATE_PART(hour, $1)", "hour"},
	{DTK_MINUTE, "DATE_PART(minute, $1)", "minute"},
	{DTK_SECOND, MICROSECONDS " / 1000000", "second"},
	{DTK_MILLISEC, MICROSECONDS " / 1000", "millisecond"},
	{DTK_MICROSEC, MICROSECONDS, "microsecond"},
	{DTK_DOW, "MOD(DAYOFWEEKISO($1), 7)"},
	{DTK_ISODOW, "DAYOFWEEKISO($1)"},
	{DTK_DOY, "DAYOFYEAR($1)"},
	{DTK_ISOYEAR, "YEAROFWEEKISO($1)"},
	{DTK_DECADE, "FLOOR(DATE_PART(year, $1) / 10)"},
	{DTK_CENTURY, "CEIL(DATE_PART(year, $1) / 100)"},
	{DTK_EPOCH, "DATE_PART(epoch_microsecond, $1) / 1000000"},
};

static const struct Field *
find_field(const char *name)
{
	char *lower = downcase_truncate_identifier(name, (int) strlen(name), false);
	int unit;
	int type = DecodeUnits(0, lower, &unit);

	if (type == UNKNOWN_FIELD)
		type = DecodeSpecial(0, lower, &unit);
	for (int i = 0; (type == UNITS || type == RESERV) && i < lengthof(fields); i++)
		if (fields[i].unit == unit)
			return &fields[i];
	return NULL;
}

static const struct Field *
field_argument(const Call *call, bool to_truncate)
{
	char *name = mm_sf_constant_text(call, 0);
	const struct Field *field = find_field(name);

	if (field == NULL || (to_truncate && field->truncation == NULL))
		mm_sf_refuse_call(call, psprintf("of '%s'", name));
	return field;
}

/* Does extract() of this field never have a fraction? */
bool
mm_sf_is_whole_field(const void *name)
{
	const Const *constant = name;
	const struct Field *field =
		IsA(name, Const) && !constant->constisnull
			? find_field(TextDatumGetCString(constant->constvalue))
			: NULL;

	return field != NULL && field->unit != DTK_SECOND && field->unit != DTK_MILLISEC &&
		   field->unit != DTK_EPOCH;
}

static bool
is_utc(pg_tz *zone)
{
	long offset;

	return pg_get_timezone_offset(zone, &offset) && offset == 0;
}

bool
mm_sf_zone_is_utc(void)
{
	return is_utc(session_timezone);
}

/* Snowflake knows IANA's names only, and in their own letter case. */
static char *
zone_literal(const QueryLevel *scope, pg_tz *zone)
{
	const char *name = pg_get_timezone_name(zone);

	if (is_utc(zone))
		return "'UTC'";
	if (strchr(name, '/') == NULL || strchr(name, ',') != NULL)
		mm_sf_refuse(scope, NULL, psprintf("the time zone \"%s\"", name),
					 "Use a name such as Europe/Paris.");
	return mm_snowflake_literal(name);
}

static pg_tz *
zone_argument(const Call *call, int n)
{
	char *name = mm_sf_constant_text(call, n);
	pg_tz *zone = pg_tzset(name);

	if (zone == NULL)
		mm_sf_refuse_call(call, psprintf("with the time zone \"%s\"", name));
	return zone;
}

static char *
instant_in(const QueryLevel *scope, const char *wall_clock, pg_tz *zone)
{
	if (!is_utc(zone))
		wall_clock = psprintf("CONVERT_TIMEZONE(%s, 'UTC', %s)",
							  zone_literal(scope, zone), wall_clock);
	return mm_sf_apply("TO_TIMESTAMP_LTZ(DATE_PART(epoch_microsecond, $1), 6)",
					   wall_clock);
}

char *
mm_sf_instant(QueryLevel *scope, const char *wall_clock)
{
	return instant_in(scope, wall_clock, session_timezone);
}

static char *
truncated(const Call *call, const char *wall_clock)
{
	return psprintf("DATE_TRUNC('%s', %s)", field_argument(call, true)->truncation,
					wall_clock);
}

/* In UTC, going from the wall clock to an instant and back changes nothing. */
static char *
wall_clock_shortcut(QueryLevel *scope, const FuncExpr *node)
{
	if (node->funcid == F_TIMESTAMPTZ_DATE || node->funcid == F_TIMESTAMPTZ_TIMESTAMP)
		return mm_sf_wall_clock(scope, linitial(node->args));
	if (node->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ)
		return truncated(mm_sf_function_call(scope, node, node->funcid, node->args),
						 mm_sf_wall_clock(scope, lsecond(node->args)));
	return NULL;
}

static char *
wall_clock_in(QueryLevel *scope, const void *node, pg_tz *zone)
{
	char *text = NULL;

	check_stack_depth();
	if (family_of(node) == FAMILY_DATE)
		return mm_sf_apply("@1::TIMESTAMP_NTZ(6)", mm_sf_expression(scope, node));
	if (family_of(node) != FAMILY_INSTANT)
		return mm_sf_expression(scope, node);
	if (IsA(node, FuncExpr) && is_utc(zone) && mm_sf_zone_is_utc() &&
		!mm_sf_is_group_key(scope, node))
		text = wall_clock_shortcut(scope, node);
	return text ? text
				: psprintf("CONVERT_TIMEZONE(%s, %s)::TIMESTAMP_NTZ(6)",
						   zone_literal(scope, zone), mm_sf_expression(scope, node));
}

/* A date or either timestamp, as a TIMESTAMP_NTZ. */
char *
mm_sf_wall_clock(QueryLevel *scope, const void *node)
{
	return wall_clock_in(scope, node, session_timezone);
}

static char *
at_time_zone(const Call *call, const char *form)
{
	pg_tz *zone = zone_argument(call, 0);

	if (family_of(call_arg(call, 1)) == FAMILY_INSTANT)
		return wall_clock_in(call->scope, call_arg(call, 1), zone);
	return instant_in(call->scope, call_text(call, 1), zone);
}

static char *
date_trunc(const Call *call, const char *form)
{
	pg_tz *zone = list_length(call->args) > 2 ? zone_argument(call, 2) : session_timezone;
	int unit = field_argument(call, true)->unit;
	char *wall_clock = wall_clock_in(call->scope, call_arg(call, 1), zone);
	char *result = truncated(call, wall_clock);

	if (call->type != TIMESTAMPTZOID)
		return result;
	if (is_utc(zone) || unit == DTK_YEAR || unit == DTK_QUARTER || unit == DTK_MONTH ||
		unit == DTK_WEEK || unit == DTK_DAY)
		return instant_in(call->scope, result, zone);

	/* Within a day the offset is kept, so the hour that comes twice stays two hours. */
	return psprintf("DATEADD(microsecond, DATEDIFF(microsecond, %s, %s), %s)", wall_clock,
					result, call_text(call, 1));
}

#define INTO_MONTH "DATEDIFF(microsecond, DATE_TRUNC('month', $1), $1)"

/*
 * age() subtracts field by field, the earlier from the later.  If the later is less
 * far into its month, it borrows one, with the days of the earlier's month.
 */
static char *
age_field(const Call *call, const FuncExpr *age, int unit)
{
	QueryLevel *scope = call->scope;
	char *until =
		list_length(age->args) > 1
			? mm_sf_wall_clock(scope, linitial(age->args))
			: psprintf("DATE_TRUNC('day', %s)",
					   mm_sf_clock(scope, &(SQLValueFunction){.op = SVFOP_LOCALTIMESTAMP,
															  .type = TIMESTAMPOID}));
	List *ends = list_make2(until, mm_sf_wall_clock(scope, llast(age->args)));
	char *later = mm_sf_fill("GREATEST($1, $2)", ends);
	char *earlier = mm_sf_fill("LEAST($1, $2)", ends);
	List *parts = list_make3(earlier, later,
							 psprintf("%s - %s", mm_sf_apply(INTO_MONTH, later),
									  mm_sf_apply(INTO_MONTH, earlier)));
	char *months = mm_sf_fill("DATEDIFF(month, $1, $2) - IFF(@3 < 0, 1, 0)", parts);
	char *rest = mm_sf_fill(
		"@3 + IFF(@3 < 0, DATE_PART(day, LAST_DAY($1)) * 86400000000, 0)", parts);
	char *size = unit == DTK_YEAR	 ? mm_sf_apply("FLOOR(@1 / 12)", months)
				 : unit == DTK_MONTH ? mm_sf_apply("MOD($1, 12)", months)
									 : mm_sf_apply(WHOLE_DAYS, rest);

	return mm_sf_fill("IFF(@1 < @2, -1, 1) * @3", lappend(ends, size));
}

static bool
is_age(const Node *node)
{
	Oid function = IsA(node, FuncExpr) ? ((const FuncExpr *) node)->funcid : InvalidOid;

	return function == F_AGE_TIMESTAMP || function == F_AGE_TIMESTAMP_TIMESTAMP ||
		   function == F_AGE_TIMESTAMPTZ || function == F_AGE_TIMESTAMPTZ_TIMESTAMPTZ;
}

static char *
refuse_age(const Call *call, const char *form)
{
	mm_sf_refuse_call_with_hint(
		call, "as a whole",
		"Extract its year, month or day, or subtract the timestamps.");
}

static char *
extract(const Call *call, const char *form)
{
	const struct Field *field = field_argument(call, false);
	Node *source = call_arg(call, 1);
	bool is_epoch = field->unit == DTK_EPOCH;

	if (is_age(source) &&
		(field->unit == DTK_YEAR || field->unit == DTK_MONTH || field->unit == DTK_DAY))
		return mm_sf_apply(form, age_field(call, (const FuncExpr *) source, field->unit));
	if (family_of(source) == FAMILY_INTERVAL && is_epoch)
		return mm_sf_apply(
			form, mm_sf_apply("@1 / 1000000", mm_sf_duration(call->scope, source)));
	if (family_of(source) == FAMILY_INTERVAL && field->unit == DTK_DAY &&
		IsA(source, OpExpr) &&
		family_of(linitial(((OpExpr *) source)->args)) != FAMILY_INTERVAL)
		return mm_sf_apply(form,
						   mm_sf_apply(WHOLE_DAYS, mm_sf_duration(call->scope, source)));
	if (family_of(source) == FAMILY_INTERVAL ||
		(family_of(source) == FAMILY_TIME && is_epoch))
		mm_sf_refuse_call(call, psprintf("of '%s'", mm_sf_constant_text(call, 0)));

	/* An epoch is of the instant itself, and a date needs no converting for its own
	 * fields. */
	if (family_of(source) == (is_epoch ? FAMILY_INSTANT : FAMILY_DATE) &&
		(is_epoch || call->type == NUMERICOID))
		return mm_sf_apply(form, mm_sf_apply(field->extraction, call_text(call, 1)));
	return mm_sf_apply(
		form, mm_sf_apply(field->extraction, mm_sf_wall_clock(call->scope, source)));
}

/* An interval that is a constant, or an integer times one. */
typedef struct ScaledInterval
{
	Interval interval;
	const char *factor; /* an operand, or NULL */
} ScaledInterval;

static bool
read_span(QueryLevel *scope, const void *node, ScaledInterval *span)
{
	const Const *constant = (const Const *) mm_sf_fold(node);
	const OpExpr *product = node;

	span->factor = NULL;
	if (IsA(node, OpExpr) && !IsA(constant, Const) &&
		(product->opfuncid == F_MUL_D_INTERVAL || product->opfuncid == F_INTERVAL_MUL))
	{
		int position = product->opfuncid == F_MUL_D_INTERVAL ? 0 : 1;
		Node *factor = strip_implicit_coercions(list_nth(product->args, position));

		if (family_of(factor) != FAMILY_INTEGER)
			return false;
		span->factor = mm_sf_operand(mm_sf_expression(scope, factor));
		constant = (const Const *) mm_sf_fold(list_nth(product->args, 1 - position));
	}
	if (!IsA(constant, Const) || constant->constisnull)
		return false;
	span->interval = *DatumGetIntervalP(constant->constvalue);

	/* The extremes stand for infinity. */
	return span->interval.month != PG_INT32_MIN && span->interval.month != PG_INT32_MAX &&
		   span->interval.time != PG_INT64_MIN;
}

static char *
amount(const ScaledInterval *span, int64 count)
{
	if (span->factor == NULL)
		return psprintf(INT64_FORMAT, count);
	return count == 1 ? pstrdup(span->factor)
					  : psprintf(INT64_FORMAT " * %s", count, span->factor);
}

static char *
date_add(const char *part, const ScaledInterval *span, int64 count, char *text)
{
	return count == 0 ? text
					  : psprintf("DATEADD(%s, %s, %s)", part, amount(span, count), text);
}

/* Months, then days, both on the wall clock; then elapsed time.  "sign" is + or -. */
static char *
add_interval(const Call *call, const char *sign)
{
	int position = family_of(call_arg(call, 0)) == FAMILY_INTERVAL ? 0 : 1;
	Node *start = call_arg(call, 1 - position);
	int64 direction = sign[0] == '-' ? -1 : 1;
	bool is_instant = call->type == TIMESTAMPTZOID;
	ScaledInterval span;
	char *text;

	if (!read_span(call->scope, call_arg(call, position), &span))
		mm_sf_refuse_call(call,
						  "unless the interval is a constant, or an integer times one");
	if (is_instant && span.interval.month == 0 && span.interval.day == 0)
		text = mm_sf_expression(call->scope, start);
	else
	{
		text = date_add("month", &span, direction * span.interval.month,
						mm_sf_wall_clock(call->scope, start));
		text = date_add("day", &span, direction * span.interval.day, text);
		if (is_instant)
			text = mm_sf_instant(call->scope, text);
	}
	if (span.interval.time == 0 && span.factor != NULL && span.interval.month == 0 &&
		span.interval.day == 0)
		return psprintf("DATEADD(second, 0 * %s, %s)", span.factor,
						text); /* it may be NULL */
	if (span.interval.time % USECS_PER_SEC == 0)
		return date_add("second", &span, direction * span.interval.time / USECS_PER_SEC,
						text);
	return date_add("microsecond", &span, direction * span.interval.time, text);
}

/* An interval as microseconds.  One with months has no single length. */
char *
mm_sf_duration(QueryLevel *scope, const void *node)
{
	const OpExpr *operation = node;
	ScaledInterval span;

	check_stack_depth();
	if (read_span(scope, node, &span) && span.interval.month == 0 &&
		abs(span.interval.day) < 1000000)
		return amount(&span, span.interval.day * USECS_PER_DAY + span.interval.time);
	switch (IsA(node, OpExpr) ? operation->opfuncid : InvalidOid)
	{
		case F_TIMESTAMP_MI:
		case F_TIMESTAMPTZ_MI:
			return mm_sf_fill("DATEDIFF(microsecond, $2, $1)",
							  mm_sf_expressions(scope, operation->args));
		case F_INTERVAL_PL:
		case F_INTERVAL_MI:
			return mm_sf_fill(
				operation->opfuncid == F_INTERVAL_PL ? "@1 + @2" : "@1 - @2",
				list_make2(mm_sf_duration(scope, linitial(operation->args)),
						   mm_sf_duration(scope, lsecond(operation->args))));
		default:
			if (IsA(node, FuncExpr) &&
				((const FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CALL)
				(void) mm_sf_expression(scope, node); /* refuses it by name */
			mm_sf_refuse(scope, node, "the length of this interval",
						 "Use a difference of timestamps, or a constant without months.");
	}
}

/* MOD has the sign of its dividend, and a time before the origin is rounded down too. */
static char *
date_bin(const Call *call, const char *form)
{
	Node *stride = mm_sf_fold(call_arg(call, 0));
	char *length = mm_sf_duration(call->scope, call_arg(call, 0));

	if (!IsA(stride, Const) || strtod(length, NULL) <= 0)
		mm_sf_refuse_call(call, "unless its stride is a positive constant");
	return mm_sf_fill(form, list_make3(length, call_text(call, 1), call_text(call, 2)));
}

#define CLOCK "CURRENT_TIMESTAMP(6)"

char *
mm_sf_clock(QueryLevel *scope, const SQLValueFunction *function)
{
	switch (function->op)
	{
		case SVFOP_CURRENT_TIMESTAMP:
			return CLOCK;
		case SVFOP_CURRENT_DATE:
		case SVFOP_LOCALTIMESTAMP:
			return psprintf("CONVERT_TIMEZONE(%s, " CLOCK ")::%s",
							zone_literal(scope, session_timezone),
							mm_sf_type_name(function->type, -1));
		default:
			mm_sf_refuse(scope, function,
						 deparse_expression((Node *) function, NIL, false, false), NULL);
	}
}

const CallRule mm_sf_datetime_rules[] = {
	{"+", "di", "DATEADD(day, $2, $1)"},
	{"+", "id", "DATEADD(day, $1, $2)"},
	{"-", "di", "DATEADD(day, -@2, $1)"},
	{"-", "dd", "DATEDIFF(day, $2, $1)"},
	{"+", "Dv", "+", add_interval},
	{"+", "vD", "+", add_interval},
	{"-", "Dv", "-", add_interval},
	{"extract", "t?", "$1", extract},
	{"date_part", "t?", "@1::FLOAT", extract},
	{"date_trunc", "tD", NULL, date_trunc},
	{"date_trunc", "tzt", NULL, date_trunc},
	{"date_bin", "vDD",
	 "DATEADD(microsecond, -MOD(MOD(DATEDIFF(microsecond, $3, $2), $1) + $1, $1), $2)",
	 date_bin},
	{"age", "D*", NULL, refuse_age},
	{"timezone", "tD", NULL, at_time_zone},
	{"make_date", "iii", "DATE_FROM_PARTS($1, $2, $3)"},
	{"to_timestamp", "f", "TO_TIMESTAMP_LTZ((@1 * 1000000)::NUMBER(38,0), 6)"},
	{"now", "", CLOCK},
	{"transaction_timestamp", "", CLOCK},
	{"statement_timestamp", "", CLOCK},
	{NULL},
};
