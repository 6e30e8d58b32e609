/*
 * feeds.h
 *		Feeds and their cursors.
 */
#ifndef MM_CATALOG_FEEDS_H
#define MM_CATALOG_FEEDS_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* A row of managed_internal.feed_states. */
typedef struct Feed
{
	int id;
	char *name;
	char *model;
	char *environment;
	char *role;
	char *search_path;
	Oid destination;
	int version_id; /* zero while the environment has no table for the model */

	int64 position; /* of the latest rows */
	int64 queued_rows;
	int64 queued_bytes;

	int64 read_position;
	bool starts_over;
	int64 pending_rows;
	int64 pending_bytes;

	Oid storage;		  /* the destination's; InvalidOid if it has been dropped */
	Oid known_storage;	  /* that which the last delivery left at read_position */
	TimestampTz retry_at; /* zero unless that failed */
} Feed;

/* Each is NULL if there is none. */
extern Feed *mm_catalog_feed(const char *name);
extern Feed *mm_catalog_feed_into(Oid destination);

extern List *mm_catalog_version_feeds(int version_id);
extern List *mm_catalog_environment_feeds(const char *environment);

/* The feeds whose destinations are behind. */
extern List *mm_catalog_due_feeds(void);

/* Takes the fields up to version_id, but for the id. */
extern void mm_catalog_add_feed(const Feed *feed);
extern void mm_catalog_delete_feed(int id);

/* For these three, the caller holds LOCK_FEEDING on the versions concerned. */
extern void mm_catalog_move_feed(int id, int version_id);
extern void mm_catalog_advance_feed(int id, int64 rows, int64 bytes);
extern void mm_catalog_restart_feed(int id, bool has_overrun);

/* Keeps other readers out until commit.  False if the feed is gone, or is being read. */
extern bool mm_catalog_lock_cursor(int id, bool wait);

/* To the feed's latest position. */
extern void mm_catalog_move_cursor(const Feed *feed);

/* A delivery that failed. */
typedef struct Setback
{
	const char *error;
	TimestampTz failing_from; /* unless it is failing already */
	TimestampTz retry_at;
	bool distrusts_destination;
} Setback;

extern void mm_catalog_record_setback(int id, const Setback *setback);

#endif
