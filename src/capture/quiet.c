/*
 * quiet.c
 *		Finding the logs with nothing pending, among very many.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "capture/triggers.h"
#include "catalog/batches.h"
#include "common/lists.h"

/* For fewer, one scan of all the triggers between them could be the slower way. */
#define MANY_LOGS 16

/* The positions of those whose triggers the active MVCC snapshot sees as inspected. */
static Bitmapset *
recording(List *subscriptions)
{
	int count = list_length(subscriptions);
	Oid *relids = palloc(sizeof(Oid) * count);
	uint64 *states = palloc(sizeof(uint64) * count);
	Bitmapset *positions = NULL;

	foreach_item(Subscription, subscription, subscriptions)
		relids[item_index(subscription)] = subscription->relid;
	qsort(relids, count, sizeof(Oid), oid_cmp);
	count = (int) qunique(relids, count, sizeof(Oid), oid_cmp);
	mm_triggers_states(relids, count, GetActiveSnapshot(), states);

	foreach_item(Subscription, subscription, subscriptions)
	{
		const Oid *table =
			bsearch(&subscription->relid, relids, count, sizeof(Oid), oid_cmp);

		if (states[table - relids] == subscription->triggers)
			positions = bms_add_member(positions, item_index(subscription));
	}
	return positions;
}

static int
compare_logs(const void *one, const void *other)
{
	return (*(const int64 *) one > *(const int64 *) other) -
		   (*(const int64 *) one < *(const int64 *) other);
}

/* Keeps those that may have entries, in order, and returns their number. */
static int
keep_logs_in_use(int64 *logs, int count)
{
	BatchScan *scan = mm_batch_scan_begin(0, NIL, GetActiveSnapshot());
	int64 found = PG_INT64_MIN;
	int kept = 0;

	qsort(logs, count, sizeof(int64), compare_logs);
	for (int i = 0; i < count; i++)
	{
		if (i == 0 || logs[i] > found)
		{
			found = logs[i];
			if (!mm_batch_scan_seek(scan, &found))
				break;
		}
		if (logs[i] == found)
			logs[kept++] = found;
	}
	mm_batch_scan_end(scan);
	return kept;
}

Bitmapset *
mm_quiet_logs(List *subscriptions)
{
	int count = list_length(subscriptions);
	Bitmapset *quiet;
	int64 *logs;

	if (count < MANY_LOGS)
		return NULL;
	quiet = recording(subscriptions);
	logs = palloc(sizeof(int64) * count);
	foreach_item(Subscription, subscription, subscriptions)
		logs[item_index(subscription)] = subscription->log;
	count = keep_logs_in_use(logs, count);
	foreach_item(Subscription, subscription, subscriptions)
		if (bsearch(&subscription->log, logs, count, sizeof(int64), compare_logs) != NULL)
			quiet = bms_del_member(quiet, item_index(subscription));
	return quiet;
}
