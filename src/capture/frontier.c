/*
 * frontier.c
 *		Which entries of a log an MVCC snapshot sees.
 *
 * A frontier covers the transactions below its xmax and none from there on, with
 * exceptions.  Each exception has a limit, and only its commands below that are
 * covered: zero for a transaction that was in progress, and the current command
 * id for the one that took the MVCC snapshot.  As text it is "xmax xid:limit
 * xid:limit ...".
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "lib/qunique.h"
#include "lib/stringinfo.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "capture/frontier.h"
#include "catalog/batches.h"

typedef struct Exception
{
	uint64 xid;
	int64 limit;
} Exception;

struct Frontier
{
	uint64 xmax;
	int count;
	Exception exceptions[FLEXIBLE_ARRAY_MEMBER]; /* by xid */
};

static Frontier *
new_frontier(uint64 xmax, size_t capacity)
{
	Frontier *frontier = palloc(sizeof(Frontier) + capacity * sizeof(Exception));

	frontier->xmax = xmax;
	frontier->count = 0;
	return frontier;
}

static int64
usual_limit(const Frontier *frontier, uint64 xid)
{
	return xid < frontier->xmax ? ALL_COMMANDS : 0;
}

static void
set_limit(Frontier *frontier, uint64 xid, int64 limit)
{
	if (limit != usual_limit(frontier, xid))
		frontier->exceptions[frontier->count++] = (Exception){xid, limit};
}

static int
compare_xids(const void *a, const void *b)
{
	uint64 left = ((const Exception *) a)->xid;
	uint64 right = ((const Exception *) b)->xid;

	return (left > right) - (left < right);
}

static int64
limit_of(const Frontier *frontier, uint64 xid)
{
	Exception key = {xid};
	const Exception *found = bsearch(&key, frontier->exceptions, frontier->count,
									 sizeof(Exception), compare_xids);

	return found ? found->limit : usual_limit(frontier, xid);
}

/* The transactions that are an exception to either, in order. */
static int
all_exceptions(const Frontier *a, const Frontier *b, Exception **result)
{
	int count = a->count + b->count;

	*result = palloc(count * sizeof(Exception));
	memcpy(*result, a->exceptions, a->count * sizeof(Exception));
	memcpy(*result + a->count, b->exceptions, b->count * sizeof(Exception));
	qsort(*result, count, sizeof(Exception), compare_xids);
	return (int) qunique(*result, count, sizeof(Exception), compare_xids);
}

Frontier *
mm_frontier_parse(const char *text)
{
	Frontier *frontier;
	char *rest;

	if (text == NULL)
		return new_frontier(0, 0);
	frontier = new_frontier(strtou64(text, &rest, 10), strlen(text) / 2);
	while (*rest == ' ')
	{
		uint64 xid = strtou64(rest + 1, &rest, 10);

		if (*rest != ':')
			break;
		set_limit(frontier, xid, strtoi64(rest + 1, &rest, 10));
	}
	if (*rest != '\0')
		elog(ERROR, "malformed frontier \"%s\"", text);
	return frontier;
}

char *
mm_frontier_text(const Frontier *frontier)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, UINT64_FORMAT, frontier->xmax);
	for (int i = 0; i < frontier->count; i++)
		appendStringInfo(&text, " " UINT64_FORMAT ":" INT64_FORMAT,
						 frontier->exceptions[i].xid, frontier->exceptions[i].limit);
	return text.data;
}

/* No xid of a live MVCC snapshot is above the next one, or an epoch below it. */
static uint64
widen_xid(TransactionId xid, FullTransactionId next)
{
	return U64FromFullTransactionId(next) -
		   (uint32) (XidFromFullTransactionId(next) - xid);
}

Frontier *
mm_frontier_of(Snapshot snapshot, CommandId own_commands)
{
	FullTransactionId next = ReadNextFullTransactionId();
	FullTransactionId own = GetTopFullTransactionIdIfAny();
	Frontier *frontier =
		new_frontier(widen_xid(snapshot->xmax, next), snapshot->xcnt + 1);

	for (uint32 i = 0; i < snapshot->xcnt; i++)
		set_limit(frontier, widen_xid(snapshot->xip[i], next), 0);
	if (FullTransactionIdIsValid(own))
		set_limit(frontier, U64FromFullTransactionId(own), own_commands);
	qsort(frontier->exceptions, frontier->count, sizeof(Exception), compare_xids);
	return frontier;
}

char *
mm_frontier_now(void)
{
	Snapshot snapshot = GetActiveSnapshot();

	return mm_frontier_text(mm_frontier_of(snapshot, snapshot->curcid));
}

Frontier *
mm_frontier_meet(const Frontier *a, const Frontier *b)
{
	Exception *exceptions;
	int count = all_exceptions(a, b, &exceptions);
	Frontier *meet = new_frontier(Min(a->xmax, b->xmax), count);

	for (int i = 0; i < count; i++)
	{
		uint64 xid = exceptions[i].xid;

		set_limit(meet, xid, Min(limit_of(a, xid), limit_of(b, xid)));
	}
	return meet;
}

static List *
add_range(List *ranges, LogRange range)
{
	if (range.first_xid >= range.end_xid || range.first_command >= range.end_command)
		return ranges;
	return lappend(ranges, memcpy(palloc(sizeof(LogRange)), &range, sizeof(LogRange)));
}

List *
mm_frontier_ranges(const Frontier *from, const Frontier *to)
{
	Exception *exceptions;
	int count = all_exceptions(from, to, &exceptions);
	uint64 next = from->xmax;
	List *ranges = NIL;

	for (int i = 0; i < count; i++)
	{
		uint64 xid = exceptions[i].xid;

		ranges = add_range(ranges, (LogRange){next, Min(xid, to->xmax), 0, ALL_COMMANDS});
		ranges = add_range(
			ranges, (LogRange){xid, xid + 1, limit_of(from, xid), limit_of(to, xid)});
		next = Max(next, xid + 1);
	}
	return add_range(ranges, (LogRange){next, to->xmax, 0, ALL_COMMANDS});
}
