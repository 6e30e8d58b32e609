/*
 * logs.h
 *		Change logs, and the versions that subscribe to them.
 */
#ifndef MM_LOGS_H
#define MM_LOGS_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

typedef struct Log
{
	int64 id; /* zero for a table that has our triggers but no log */
	Oid relid;
	Bitmapset *columns; /* attribute numbers */
	char *trimmed_to;	/* a frontier, or NULL; only in lists */
} Log;

/* A version that has a frontier in a log. */
typedef struct Subscriber
{
	int version_id;
	char *frontier;
	int64 patience; /* microseconds for which a change is kept for it */
} Subscriber;

/* A relation in the internal schema, or InvalidOid.  Takes no lock. */
extern Oid mm_catalog_relation(const char *name);

/* The latest committed, whatever the isolation level; NULL if there is none. */
extern Log *mm_catalog_table_log(Oid relid);

/* The Logs of a version, or all of them if its id is zero. */
extern List *mm_catalog_logs(int version_id);
extern List *mm_catalog_logs_of(List *tables);

/* All Logs, and one for each other table with a trigger on that function. */
extern List *mm_catalog_captured_tables(Oid function);

extern void mm_catalog_store_log(const Log *log);
extern void mm_catalog_delete_log(int64 log);
extern void mm_catalog_set_trim_mark(int64 log, const char *frontier);

extern void mm_catalog_add_subscription(int version_id, int64 log,
										const Bitmapset *columns);
extern void mm_catalog_delete_subscriptions(int version_id);

/* Also makes it reinitialize.  The caller holds the version's lock. */
extern void mm_catalog_unsubscribe(int version_id);

/* A patience of "age" microseconds or more may be understated, down to that. */
extern List *mm_catalog_subscribers(int64 log, int64 age);

/* False if nothing subscribes; otherwise sets the columns that anything needs. */
extern bool mm_catalog_subscribed_columns(int64 log, Bitmapset **columns);

/*
 * Whether it is a partition of a source whose changes some version takes, and so will be
 * subscribed to.  If so, sets the names of the columns that will be needed.
 */
extern bool mm_catalog_partition_is_awaited(Oid relid, List **columns);

/* Ids of versions that still subscribe, long after they were retired. */
extern List *mm_catalog_retired_subscribers(void);

/* Zero from a crash until it is started again. */
extern int64 mm_catalog_crash_epoch(void);
extern void mm_catalog_start_crash_epoch(int64 epoch);

/* Whether any table that deployments write has rows. */
extern bool mm_catalog_has_deployed(void);

#endif
