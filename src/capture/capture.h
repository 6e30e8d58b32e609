/*
 * capture.h
 *		Recording the changes to sources, and reading them back.
 *
 * Capture is per table that holds rows: a partitioned or inherited source is
 * captured member by member, each in a log of its own.
 */
#ifndef MM_CAPTURE_H
#define MM_CAPTURE_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"

/* What one version needs from one table. */
typedef struct Subscription
{
	Oid relid;
	List *columns; /* attribute numbers in that table, in the order to read them */

	/* Set by mm_capture_inspect */
	int64 log;
	uint64 triggers; /* see mm_triggers_state */
	char *state;	 /* differs whenever changes may have gone unrecorded since */
} Subscription;

/*
 * Fills in log and state, or returns false if capture on that table is missing,
 * switched off or too narrow.  Read-only.  The answer stands until the table's
 * relcache entry is invalidated.
 */
extern bool mm_capture_inspect(Subscription *subscription);

/*
 * Installs, repairs or widens capture until mm_capture_inspect is true for each
 * Subscription, with every writer that it would miss waited out.  Then makes
 * them the version's only subscriptions, and keeps their logs from being trimmed
 * until commit.  Call it before taking the MVCC snapshot of any refresh that does not
 * start from a frontier; rights have been checked.
 */
extern void mm_capture_subscribe(int version_id, List *subscriptions);

/*
 * Makes all of this transaction's changes readable by an MVCC snapshot whose command
 * id is taken afterwards.  Cheap when there are none.
 */
extern void mm_capture_flush(void);

/* Refuses if a statement of this backend is still writing the table. */
extern void mm_capture_require_settled(Oid relid, const char *model);

/* The frontier that the active MVCC snapshot is, this transaction's rows included. */
extern char *mm_frontier_now(void);

/* Pending changes are those that the active MVCC snapshot sees and the frontier did not.
 */
typedef struct Pending
{
	int64 rows; /* an updated row counts twice */
	bool reset; /* they cannot be trusted: a TRUNCATE, or rows in another layout */
} Pending;

/* Stops counting at "limit" rows, so 1 makes it a probe.  Read-only. */
extern Pending mm_log_pending(const Subscription *subscription, const char *frontier,
							  int64 limit);

/*
 * The positions of those Subscriptions that surely have nothing pending.  With a
 * thousand partitions, this is far quicker than asking about each.  Read-only.
 */
extern Bitmapset *mm_quiet_logs(List *subscriptions);

/* The values are the subscription's columns, and last only for the call. */
typedef void (*ChangeCallback)(Datum *values, bool *nulls, int weight, void *arg);

/* Returns false, perhaps after some calls, on meeting a reset. */
extern bool mm_log_read(const Subscription *subscription, const char *frontier,
						ChangeCallback callback, void *arg);

/*
 * Housekeeping, which skips whatever is locked.  Trimming deletes what every
 * subscriber has applied, after unsubscribing those that hold too much or are
 * retired.  Collecting narrows or removes capture that nothing needs, and
 * returns the names of the tables that are no longer captured.
 */
extern void mm_capture_trim(void);
extern List *mm_capture_collect(bool dry_run);

/* Trims the logs of these tables or, given NIL, all that the version reads. */
extern void mm_capture_trim_version(int version_id, List *tables);

/* Differs after a restore, a copy of the database or an upgrade. */
extern char *mm_database_identity(void);

/* False while a restore is still bringing objects back. */
extern bool mm_database_is_whole(void);

/* Every deployment calls this, which is how its work is told from a restore's. */
extern void mm_database_mark_whole(void);

extern void mm_capture_init(void);

#endif
