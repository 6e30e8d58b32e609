/*
 * quiet.c
 *		Finding the logs with nothing pending, among very many.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "capture/capture.h"
#include "capture/frontier.h"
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

Bitmapset *
mm_quiet_logs(List *subscriptions, const char *frontier)
{
	Snapshot snapshot = GetActiveSnapshot();
	Bitmapset *quiet;
	BatchScan *scan;
	StoredBatch batch;

	if (list_length(subscriptions) < MANY_LOGS)
		return NULL;
	quiet = recording(subscriptions);
	scan = mm_batch_scan_begin(
		0,
		mm_frontier_ranges(mm_frontier_parse(frontier),
						   mm_frontier_of(snapshot, snapshot->curcid)),
		snapshot);
	foreach_item(Subscription, subscription, subscriptions)
	{
		mm_batch_scan_restart(scan, subscription->log);
		if (mm_batch_scan_next(scan, &batch))
			quiet = bms_del_member(quiet, item_index(subscription));
	}
	mm_batch_scan_end(scan);
	return quiet;
}
