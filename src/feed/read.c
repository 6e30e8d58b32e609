/*
 * read.c
 *		Taking what a feed has, for read_feed or for a destination.
 *
 * A queue can lose rows to a partial restore, or to DROP ... CASCADE.  The catalog says
 * how many it should have, and with any other number the feed starts over.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "feed/read.h"
#include "refresh/apply/queue.h"
#include "refresh/binding/resolve.h"
#include "refresh/rows/tail.h"
#include "store/access.h"
#include "store/pointer.h"
#include "store/store.h"

typedef struct Draining
{
	FeedRead *read;
	Relation queue;
} Draining;

Version *
mm_feed_hold_version(const char *model, const char *environment)
{
	Version *version = mm_require_version(mm_catalog_pointed_version(model, environment));
	Oid view = mm_pointer_hold(mm_model_from_jsonb(version->definition), environment);

	/* A deployment that we waited for may have moved the view. */
	version = mm_require_version(mm_catalog_pointed_version(model, environment));
	mm_access_require_view(mm_model_from_jsonb(version->definition), environment);
	if (version->kind == KIND_VIEW)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("model \"%s\" has no table, and so no changes to feed",
							   version->model),
						errhint("Give it the kind MANAGED.")));
	if (version->data_timestamp != 0 &&
		!mm_same_columns(mm_store_visible_columns(mm_store_open(version)),
						 mm_store_columns(view)))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the table or view of model \"%s\" has been altered",
							   version->model),
						errhint("Refresh the model to restore it.")));
	return version;
}

/*
 * Pushes an MVCC snapshot, and returns the feed as that sees it.  A catalog statement
 * takes a snapshot of its own, so the feed is read before and after, until they agree.
 */
static Feed *
push_snapshot(const char *name)
{
	Feed *before = mm_catalog_feed(name);

	for (;;)
	{
		Feed *after;

		CommandCounterIncrement();
		PushCopiedSnapshot(GetTransactionSnapshot());
		after = mm_catalog_feed(name);
		if (after->position == before->position)
			return after;
		PopActiveSnapshot();
		before = after;
	}
}

static bool
take_entry(TupleTableSlot *entry, void *arg)
{
	const Draining *draining = arg;

	if (!draining->read->starts_over)
		mm_rows_add(draining->read->entries, entry->tts_values, entry->tts_isnull);
	simple_table_tuple_delete(draining->queue, &entry->tts_tid, GetActiveSnapshot());
	return true;
}

/* It deletes below the executor, so no trigger of the model's role fires as the reader.
 */
static void
drain(FeedRead *read, Oid queue)
{
	Draining draining = {read, table_open(queue, RowExclusiveLock)};

	mm_scan_tail(queue, (AttrNumber) (list_length(read->columns) + 1),
				 read->feed->read_position, take_entry, &draining);
	table_close(draining.queue, NoLock);
}

static bool
add_stored_row(TupleTableSlot *row, void *arg)
{
	const FeedRead *read = arg;
	int visible = list_length(read->columns);
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	memcpy(values, row->tts_values, sizeof(Datum) * visible);
	memcpy(nulls, row->tts_isnull, visible);
	values[visible] = Int64GetDatum(read->feed->position);
	values[visible + 1] = Int32GetDatum(1);
	nulls[visible] = nulls[visible + 1] = false;
	mm_rows_add(read->entries, values, nulls);
	return true;
}

static void
take_entries(FeedRead *read, Oid table, Oid queue)
{
	const Feed *feed = read->feed;

	read->entries = mm_rows_create(mm_queue_columns(read->columns));
	read->starts_over = feed->starts_over || feed->storage != feed->known_storage;
	if (OidIsValid(queue))
		drain(read, queue);
	if (!read->starts_over && mm_rows_count(read->entries) == feed->pending_rows)
		return;
	read->starts_over = true;
	mm_rows_free(read->entries);
	read->entries = mm_rows_create(mm_queue_columns(read->columns));
	mm_scan_table(table, add_stored_row, read);
}

FeedRead *
mm_feed_take(const Feed *feed)
{
	Version *version = mm_feed_hold_version(feed->model, feed->environment);
	FeedRead *read = palloc(sizeof(FeedRead));
	Oid table;
	Oid queue;

	if (version->data_timestamp == 0)
		return NULL;
	table = mm_store_open(version);
	read->columns = mm_store_visible_columns(table);
	queue = mm_queue_find(feed, read->columns);
	read->feed = push_snapshot(feed->name);
	take_entries(read, table, queue);
	PopActiveSnapshot();
	mm_catalog_move_cursor(read->feed);
	return read;
}
