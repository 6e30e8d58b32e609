/*
 * queue.c
 *		Putting a model's changes where its feeds will find them.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "commands/async.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "common/command.h"
#include "common/lists.h"
#include "common/locks.h"
#include "delta/program.h"
#include "refresh/apply/queue.h"
#include "refresh/binding/storage.h"
#include "refresh/rows/tail.h"
#include "store/store.h"

#define CHANNEL "managed_models"
#define POSITION_COLUMN HIDDEN_PREFIX "position"

/* A row's header, and its entry in the index */
#define BYTES_PER_ROW 40

struct Queue
{
	const Feed *feed;
	const Model *model;
	List *columns;
	Oid relid;
	Writer *writer;

	int64 rows; /* added so far */
	int64 bytes;
	int64 room; /* in bytes, before the feed overruns */
};

char *
mm_queue_name(const Feed *feed)
{
	return psprintf("feed_%d", feed->id);
}

List *
mm_queue_columns(List *columns)
{
	static Column position = {POSITION_COLUMN, INT8OID, -1, InvalidOid};
	static Column weight = {WEIGHT_COLUMN, INT4OID, -1, InvalidOid};

	return list_concat_copy(columns, list_make2(&position, &weight));
}

Oid
mm_queue_find(const Feed *feed, List *columns)
{
	Oid relid = mm_store_hold(DATA_SCHEMA, mm_queue_name(feed));

	if (!OidIsValid(relid) ||
		!mm_same_columns(mm_store_columns(relid), mm_queue_columns(columns)) ||
		!OidIsValid(mm_tail_index(relid, (AttrNumber) (list_length(columns) + 1))))
		return InvalidOid;
	return relid;
}

/* The index gives a reader each position's removals first. */
void
mm_queue_create(const Feed *feed, const Model *model, List *columns)
{
	Oid relid;

	mm_storage_drop(mm_queue_name(feed));
	relid = mm_store_create_table(mm_queue_name(feed), mm_queue_columns(columns),
								  get_role_oid(model->role, false), 100);
	mm_command_as_extension_owner("CREATE INDEX ON %s (" POSITION_COLUMN
								  ", " WEIGHT_COLUMN ")",
								  mm_relation_name(relid));
}

void
mm_queue_announce(const Feed *feed)
{
	Async_Notify(CHANNEL, feed->name);
}

void
mm_queue_restart(const Feed *feed, const Model *model, List *columns)
{
	if (!OidIsValid(mm_queue_find(feed, columns)))
		mm_queue_create(feed, model, columns);
	mm_catalog_restart_feed(feed->id, false);
	mm_queue_announce(feed);
}

static int64
limit_in_bytes(void)
{
	return pg_strtoint64(GetConfigOption("managed_models.max_log_size", false, false)) *
		   1024;
}

static Queue *
open_queue(const Feed *feed, const Model *model, List *columns, Oid relid)
{
	Queue *queue = palloc(sizeof(Queue));
	int width = list_length(mm_queue_columns(columns));

	mm_store_hand_to_role(relid, model);
	*queue = (Queue){feed,
					 model,
					 columns,
					 relid,
					 mm_writer_open(relid, width, width),
					 .room = limit_in_bytes() - feed->pending_bytes};
	return queue;
}

/* They are listed last first, which is the order in which writers must be closed. */
List *
mm_queues_open(List *feeds, const Model *model, List *columns)
{
	List *queues = NIL;

	foreach_item(Feed, feed, feeds)
	{
		Oid relid = mm_queue_find(feed, columns);

		if (OidIsValid(relid))
			queues = lcons(open_queue(feed, model, columns, relid), queues);
		else
			mm_queue_restart(feed, model, columns);
	}
	return queues;
}

List *
mm_queues_open_for_refresh(const Version *version, const Model *model, List *columns,
						   bool is_new)
{
	List *feeds;

	mm_lock(LOCK_FEEDING, version->id, ExclusiveLock);
	feeds = mm_catalog_version_feeds(version->id);
	if (!is_new)
		return mm_queues_open(feeds, model, columns);
	foreach_item(Feed, feed, feeds)
		mm_queue_restart(feed, model, columns);
	return NIL;
}

static int64
stored_size(TupleDesc desc, const Datum *values, const bool *nulls)
{
	int64 bytes = BYTES_PER_ROW;

	for (int i = 0; i < desc->natts; i++)
	{
		int length = TupleDescAttr(desc, i)->attlen;

		if (!nulls[i])
			bytes += length > 0 ? length : (int64) toast_datum_size(values[i]);
	}
	return bytes;
}

static void
add_row(Queue *queue, const Datum *row_values, const bool *row_nulls, int weight)
{
	int visible = list_length(queue->columns);
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	memcpy(values, row_values, sizeof(Datum) * visible);
	memcpy(nulls, row_nulls, visible);
	values[visible] = Int64GetDatum(queue->feed->position + 1);
	values[visible + 1] = Int32GetDatum(weight);
	nulls[visible] = nulls[visible + 1] = false;
	queue->rows++;
	queue->bytes += stored_size(mm_writer_desc(queue->writer), values, nulls);
	if (queue->bytes <= queue->room)
		mm_writer_insert(queue->writer, 0, values, nulls);
}

void
mm_queues_add(List *queues, const Datum *values, const bool *nulls, int weight)
{
	foreach_item(Queue, queue, queues)
		add_row(queue, values, nulls, weight);
}

/*
 * No refresh waits for a reader or a dump.  If one has the queue, its rows stay until
 * the next read or the next overrun.
 */
static void
overrun(const Queue *queue)
{
	if (ConditionalLockRelationOid(queue->relid, AccessExclusiveLock))
		mm_queue_create(queue->feed, queue->model, queue->columns);
	mm_catalog_restart_feed(queue->feed->id, true);
}

void
mm_queues_close(List *queues)
{
	foreach_item(Queue, queue, queues)
	{
		mm_writer_close(queue->writer);
		if (queue->rows == 0)
			continue;
		if (queue->bytes > queue->room)
			overrun(queue);
		else
			mm_catalog_advance_feed(queue->feed->id, queue->rows, queue->bytes);
		mm_queue_announce(queue->feed);
	}
}
