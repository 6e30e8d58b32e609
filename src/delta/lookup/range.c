/*
 * range.c
 *		Keys that round a date or a time.
 *
 * Such a key can seldom be indexed, since it depends on the time zone, but the
 * column under it can.  The range only narrows the search, and the key itself
 * still decides; so wherever a zone is involved, it has slack.
 */
#include "postgres.h"

#include <limits.h>

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "delta/algebra/nodes.h"
#include "delta/lookup/lookups.h"

#define SECONDS_PER_DAY INT64CONST(86400)

/* From before the first zone until 2039, after which they only repeat themselves */
#define START_OF_ZONES INT64CONST(-9000000000)
#define END_OF_ZONES INT64CONST(2200000000)

typedef struct Spread
{
	int64 before;
	int64 after;
} Spread;

int64
mm_zone_spread(void)
{
	long least = LONG_MAX;
	long most = LONG_MIN;
	int more = 1;

	for (pg_time_t at = START_OF_ZONES; more == 1 && at < END_OF_ZONES;)
	{
		pg_time_t from = at;
		long offset;
		long next_offset;
		int is_summer;

		more = pg_next_dst_boundary(&from, &offset, &is_summer, &at, &next_offset,
									&is_summer, session_timezone);
		if (more < 0)
			return ZONE_SLACK;
		least = Min(least, offset);
		most = Max(most, offset);
	}
	return most - least;
}

/* The most seconds in a unit of date_trunc, or 0. */
static int64
unit_length(const Node *unit)
{
	static const struct
	{
		const char *name;
		int64 seconds;
	} units[] = {{"second", 1},
				 {"minute", 60},
				 {"hour", 3600},
				 {"day", SECONDS_PER_DAY},
				 {"week", 7 * SECONDS_PER_DAY},
				 {"month", 31 * SECONDS_PER_DAY},
				 {"quarter", 92 * SECONDS_PER_DAY},
				 {"year", 366 * SECONDS_PER_DAY}};

	if (!IsA(unit, Const) || ((const Const *) unit)->constisnull)
		return 0;
	for (size_t i = 0; i < lengthof(units); i++)
		if (pg_strcasecmp(TextDatumGetCString(((const Const *) unit)->constvalue),
						  units[i].name) == 0)
			return units[i].seconds;
	return 0;
}

static Node *
widen(Spread *spread, int64 length, int64 slack, Node *argument)
{
	spread->before += slack;
	spread->after += length + slack;
	return argument;
}

/* The argument that the call rounds or shifts, or NULL if it does something else. */
static Node *
peel(const FuncExpr *call, Spread *spread)
{
	int64 length;

	switch (call->funcid)
	{
		case F_DATE_TRUNC_TEXT_TIMESTAMP:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
		case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
			length = unit_length(linitial(call->args));
			if (length == 0)
				return NULL;
			return widen(spread, length,
						 call->funcresulttype == TIMESTAMPOID ? 0
						 : length < SECONDS_PER_DAY			  ? length
						 : list_length(call->args) == 2		  ? mm_zone_spread()
															  : ZONE_SLACK,
						 lsecond(call->args));
		case F_DATE_TIMESTAMP:
			return widen(spread, SECONDS_PER_DAY, 0, linitial(call->args));
		case F_DATE_TIMESTAMPTZ:
			return widen(spread, SECONDS_PER_DAY, mm_zone_spread(), linitial(call->args));
		case F_TIMESTAMP_DATE:
		case F_TIMESTAMPTZ_DATE:
		case F_TIMESTAMP_TIMESTAMPTZ:
		case F_TIMESTAMPTZ_TIMESTAMP:
			return widen(spread, 0, mm_zone_spread(), linitial(call->args));
		case F_TIMEZONE_TEXT_TIMESTAMP:
		case F_TIMEZONE_TEXT_TIMESTAMPTZ:
			/* The zone named, and the session's when the bounds are compared */
			return widen(spread, 0, 2 * ZONE_SLACK, lsecond(call->args));
		default:
			return NULL;
	}
}

Range *
mm_key_range(Node *key)
{
	Spread spread = {0, 0};
	Range *range;

	if (!IsA(key, FuncExpr))
		return NULL;
	while (key != NULL && IsA(key, FuncExpr))
		key = peel((FuncExpr *) key, &spread);
	if (key == NULL || !IsA(key, Var))
		return NULL;
	range = palloc(sizeof(Range));
	*range = (Range){(Var *) key, spread.before, spread.after};
	return range;
}

static Node *
move(char *direction, Node *time, int64 seconds)
{
	return mm_apply(direction, time,
					mm_interval_constant((Interval){.time = seconds * USECS_PER_SEC}));
}

/* If only one of the key and the bounds has a zone, comparing them applied another. */
List *
mm_range_bounds(const Range *range, Node *key, Node *low, Node *high)
{
	bool crosses = (exprType(key) == TIMESTAMPTZOID) != (exprType(low) == TIMESTAMPTZOID);
	int64 slack = crosses && range->before == 0 ? mm_zone_spread() : 0;

	return list_make2(
		mm_apply(">=", (Node *) range->column, move("-", low, range->before + slack)),
		mm_apply("<=", (Node *) range->column, move("+", high, range->after + slack)));
}
