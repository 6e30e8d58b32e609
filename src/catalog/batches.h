/*
 * batches.h
 *		The table that holds the entries of all change logs.
 */
#ifndef MM_BATCHES_H
#define MM_BATCHES_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* The largest payload, with its length word, that shares a page with its row. */
#define INLINE_PAYLOAD_SIZE (BLCKSZ - 128)

/* Above every command id. */
#define ALL_COMMANDS PG_INT64_MAX

/* The entries of some transactions and commands; the ends are left out. */
typedef struct LogRange
{
	uint64 first_xid;
	uint64 end_xid;
	int64 first_command;
	int64 end_command;
} LogRange;

typedef struct StoredBatch
{
	TimestampTz written_at;
	int row_count;
	Datum payload; /* perhaps toasted */
} StoredBatch;

typedef struct BatchScan BatchScan;

/* Under the current command id.  Does nothing if the extension is gone. */
extern void mm_catalog_add_batch(int64 log, int row_count, const bytea *payload);

/* A batch lasts until the next call; false means that there are no more. */
extern BatchScan *mm_batch_scan_begin(int64 log, List *ranges, Snapshot snapshot);
extern bool mm_batch_scan_next(BatchScan *scan, StoredBatch *batch);
extern void mm_batch_scan_delete(BatchScan *scan);
extern void mm_batch_scan_end(BatchScan *scan);

/*
 * The least log from this one on that has an entry in the index, visible or not; false
 * if there is none.  One descent thus passes over any number of empty logs.
 */
extern bool mm_batch_scan_seek(BatchScan *scan, int64 *log);

/* Bytes on disk, which all logs together cannot exceed. */
extern int64 mm_catalog_batches_size(void);

#endif
