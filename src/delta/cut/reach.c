/*
 * reach.c
 *		Which rows of its partition a window function looks at.
 *
 * lag(x, 2) looks two rows back.  A running sum looks back to the start, but the total
 * at the row before says all that it needs of them.  ntile() looks at every row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "pgtime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "delta/cut/ordered.h"
#include "delta/lookup/lookups.h"

#define LONGEST_MONTH 31
#define MAX_UNITS 100000

/* NULL unless it is a constant that is not NULL. */
static Const *
known_value(Node *expression)
{
	Node *value = eval_const_expressions(NULL, expression);

	return IsA(value, Const) && !((Const *) value)->constisnull ? (Const *) value : NULL;
}

static bool
is_named(const WindowFunc *call, const char *name)
{
	return call->winfnoid < FirstNormalObjectId &&
		   strcmp(get_func_name(call->winfnoid), name) == 0;
}

bool
mm_is_rank(const WindowFunc *call)
{
	return call->winfnoid == F_ROW_NUMBER || call->winfnoid == F_RANK_ ||
		   call->winfnoid == F_DENSE_RANK_;
}

bool
mm_ignores_frame(const WindowFunc *call)
{
	return mm_is_rank(call) || is_named(call, "lag") || is_named(call, "lead");
}

Oid
mm_running_merge(const WindowFunc *call)
{
	HeapTuple tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(call->winfnoid));
	Form_pg_aggregate aggregate;

	if (is_named(call, "count") || (is_named(call, "sum") && call->wintype == INT8OID))
		return F_INT8PL;
	if (is_named(call, "sum") && call->wintype == NUMERICOID)
		return F_NUMERIC_ADD;
	if (call->winfnoid == F_SUM_INTERVAL)
		return F_INTERVAL_PL;
	if (!HeapTupleIsValid(tuple) || call->winfnoid >= FirstNormalObjectId)
		return InvalidOid;
	aggregate = (Form_pg_aggregate) GETSTRUCT(tuple);
	return aggregate->aggtransfn == aggregate->aggcombinefn &&
				   !OidIsValid(aggregate->aggfinalfn)
			   ? aggregate->aggtransfn
			   : InvalidOid;
}

bool
mm_is_average(const WindowFunc *call)
{
	return is_named(call, "avg") && call->wintype != INTERVALOID;
}

static bool
add_shift(Slide *slide, const WindowFunc *call)
{
	Const *offset = list_length(call->args) > 1 ? known_value(lsecond(call->args)) : NULL;
	int64 rows = offset ? DatumGetInt32(offset->constvalue) : 1;
	Reach *reach = is_named(call, "lag") == (rows > 0) ? &slide->before : &slide->after;

	reach->groups = Max(reach->groups, Max(rows, -rows));
	return offset != NULL || list_length(call->args) == 1;
}

/*
 * A month before 31 March 01:00 is earlier than a month before 30 March 23:00, and a
 * change of zone does the same to days.  The longest that such an interval can be has
 * no such turns.  Returns NULL if the interval is negative in part, or absurd.
 */
static Const *
longest_span(Const *offset, Oid sorted_type)
{
	Interval *span = memcpy(palloc(sizeof(Interval)), DatumGetPointer(offset->constvalue),
							sizeof(Interval));
	long zone_offset;
	bool zone_changes = sorted_type == TIMESTAMPTZOID &&
						!pg_get_timezone_offset(session_timezone, &zone_offset);

	if (span->month < 0 || span->day < 0 || span->time < 0 || span->month > MAX_UNITS ||
		span->day > MAX_UNITS || span->time > PG_INT64_MAX / 2)
		return NULL;
	if (span->month == 0 && (span->day == 0 || !zone_changes))
		return offset;
	span->time += (span->month * (int64) LONGEST_MONTH + span->day) * USECS_PER_DAY +
				  (zone_changes ? ZONE_SLACK * USECS_PER_SEC : 0);
	span->month = span->day = 0;
	return makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval),
					 IntervalPGetDatum(span), false, false);
}

/* A frame's end never moves back, so at such a turn it depends on the rows before. */
static bool
add_range(Slide *slide, Reach *reach, Oid in_range, Const *offset)
{
	RangeReach *range = palloc(sizeof(RangeReach));
	Oid *types;
	int count;

	(void) get_func_signature(in_range, &types, &count);
	*range = (RangeReach){in_range, offset->consttype == INTERVALOID
										? longest_span(offset, types[0])
										: offset};
	reach->ranges = lappend(reach->ranges, range);
	if (range->offset != offset && reach != &slide->before)
		slide->before.ranges = lappend(slide->before.ranges, range);
	return range->offset != NULL;
}

static bool
add_frame_end(Slide *slide, const Atom *atom, const WindowFunc *call, bool is_end)
{
	const Window *window = list_nth(atom->windows, (int) call->winref);
	Node *bound = list_nth(atom->bounds, 2 * (int) call->winref + is_end);
	Const *offset = bound ? known_value(bound) : NULL;
	Reach *reach = window->frame & (is_end ? FRAMEOPTION_END_OFFSET_PRECEDING
										   : FRAMEOPTION_START_OFFSET_PRECEDING)
					   ? &slide->before
					   : &slide->after;

	if (offset == NULL)
		return bound == NULL;
	if (window->frame & FRAMEOPTION_RANGE)
		return add_range(slide, reach, window->in_range[is_end], offset);
	reach->groups = Max(reach->groups, DatumGetInt64(offset->constvalue));
	return true;
}

/* Its frame starts with the partition, and always has the current row. */
static bool
spans_start(int frame)
{
	return (frame & FRAMEOPTION_START_UNBOUNDED_PRECEDING) &&
		   !(frame & (FRAMEOPTION_END_OFFSET_PRECEDING | FRAMEOPTION_EXCLUSION));
}

bool
mm_is_first_of_partition(const Atom *atom, const WindowFunc *call)
{
	return is_named(call, "first_value") &&
		   spans_start(((Window *) list_nth(atom->windows, (int) call->winref))->frame);
}

bool
mm_add_reach(Slide *slide, const Atom *atom, const WindowFunc *call)
{
	const Window *window = list_nth(atom->windows, (int) call->winref);
	int frame = window->frame;

	if (window->order == NIL)
		return false;
	if (mm_is_rank(call) || mm_is_first_of_partition(atom, call))
		return true;
	if (mm_ignores_frame(call))
		return add_shift(slide, call);

	/* A frame of ROWS needs ties kept in one order, and these need them left as ties. */
	if ((frame & FRAMEOPTION_ROWS) &&
		(frame & (FRAMEOPTION_EXCLUDE_GROUP | FRAMEOPTION_EXCLUDE_TIES)))
		return false;
	if ((frame & FRAMEOPTION_END_UNBOUNDED_FOLLOWING) ||
		!(call->winagg || is_named(call, "first_value") || is_named(call, "last_value") ||
		  is_named(call, "nth_value")))
		return false;
	if ((frame & FRAMEOPTION_START_UNBOUNDED_PRECEDING) &&
		!OidIsValid(mm_running_merge(call)) && !mm_is_average(call) &&
		!(is_named(call, "last_value") && spans_start(frame)))
		return false;
	return add_frame_end(slide, atom, call, false) &&
		   add_frame_end(slide, atom, call, true);
}

bool
mm_same_order(List *one, List *other)
{
	if (list_length(one) != list_length(other))
		return false;
	foreach_item(Key, key, one)
	{
		const Key *counterpart = list_nth(other, item_index(key));

		if (key->column != counterpart->column || key->order != counterpart->order ||
			key->nulls_first != counterpart->nulls_first)
			return false;
	}
	return true;
}

List *
mm_call_order(const Atom *atom, const WindowFunc *call)
{
	return ((Window *) list_nth(atom->windows, (int) call->winref))->order;
}

WindowFunc *
mm_lens_call(Oid aggregate, Node *argument, Index window)
{
	WindowFunc *call = makeNode(WindowFunc);

	call->winfnoid = aggregate;
	call->wintype = get_func_rettype(aggregate);
	call->args = argument ? list_make1(argument) : NIL;
	call->winref = window;
	call->winstar = argument == NULL;
	call->winagg = true;
	return call;
}

List *
mm_lens_calls(const Atom *atom)
{
	List *calls = NIL;

	foreach_item(Node, value, atom->values)
		if (IsA(value, WindowFunc))
			calls = lappend(calls, value);
	return calls;
}
