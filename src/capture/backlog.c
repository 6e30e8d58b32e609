/*
 * backlog.c
 *		How much of the change logs a version has yet to apply.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "fmgr.h"
#include "utils/snapmgr.h"

#include "capture/backlog.h"
#include "capture/frontier.h"
#include "catalog/batches.h"
#include "catalog/logs.h"
#include "catalog/versions.h"
#include "common/lists.h"

/* What a batch takes up besides its payload: its other columns and its index entry. */
#define BATCH_OVERHEAD 100

LogBacklog
mm_log_backlog(int64 log, const char *frontier, int64 limit)
{
	Snapshot snapshot = GetActiveSnapshot();
	List *ranges = mm_frontier_ranges(mm_frontier_parse(frontier),
									  mm_frontier_of(snapshot, FirstCommandId));
	BatchScan *scan = mm_batch_scan_begin(log, ranges, snapshot);
	LogBacklog backlog = {0, DT_NOEND};
	StoredBatch batch;

	while (backlog.bytes <= limit && mm_batch_scan_next(scan, &batch))
	{
		backlog.bytes += BATCH_OVERHEAD + (int64) toast_datum_size(batch.payload);
		backlog.oldest = Min(backlog.oldest, batch.written_at);
	}
	mm_batch_scan_end(scan);
	return backlog;
}

PG_FUNCTION_INFO_V1(mm_sql_pending_bytes);

Datum
mm_sql_pending_bytes(PG_FUNCTION_ARGS)
{
	int64 id = PG_GETARG_INT64(0);
	Version *version = id > 0 && id <= PG_INT32_MAX ? mm_catalog_version((int) id) : NULL;
	int64 bytes = 0;

	if (version != NULL && version->frontier != NULL)
		foreach_item(Log, log, mm_catalog_logs(version->id))
			bytes += mm_log_backlog(log->id, version->frontier, PG_INT64_MAX).bytes;
	PG_RETURN_INT64(bytes);
}
