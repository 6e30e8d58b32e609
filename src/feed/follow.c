/*
 * follow.c
 *		Taking feeds along when a deployment moves a model to another version.
 *
 * The difference is worked out now, and not by the next read, so that a read costs what
 * it returns and the janitor may drop the old version whenever it likes.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "catalog/pointers.h"
#include "common/lists.h"
#include "common/locks.h"
#include "feed/follow.h"
#include "refresh/apply/queue.h"
#include "refresh/binding/storage.h"
#include "refresh/rows/rowset.h"
#include "refresh/rows/writer.h"
#include "store/store.h"
#include "store/swap.h"

/* The feeds of one model, and where they are going. */
typedef struct Move
{
	List *feeds;
	int from; /* ids of versions; zero for no table */
	int to;
} Move;

typedef struct TableSide
{
	Netting *netting;
	int weight;
} TableSide;

static int
pointed_table(const Feed *feed)
{
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(feed->model))
		if (strcmp(pointer->environment, feed->environment) == 0 &&
			pointer->model->kind != KIND_VIEW)
			return pointer->version_id;
	return 0;
}

static List *
add_to_move(List *moves, Feed *feed, int to)
{
	Move *move;

	foreach_item(Move, known, moves)
		if (known->from == feed->version_id && known->to == to)
		{
			known->feeds = lappend(known->feeds, feed);
			return moves;
		}
	move = palloc(sizeof(Move));
	*move = (Move){list_make1(feed), feed->version_id, to};
	return lappend(moves, move);
}

static List *
list_moves(const char *environment)
{
	List *moves = NIL;

	foreach_item(Feed, feed, mm_catalog_environment_feeds(environment))
	{
		int to = pointed_table(feed);

		if (to != feed->version_id)
			moves = add_to_move(moves, feed, to);
	}
	return moves;
}

/* In the order in which a refresh takes them. */
static void
hold_tables_still(List *moves)
{
	Bitmapset *ids = NULL;
	int id = 0;

	foreach_item(Move, move, moves)
		ids = bms_add_member(bms_add_member(ids, move->from), move->to);
	while ((id = bms_next_member(ids, id)) >= 0)
		mm_lock(LOCK_FEEDING, id, ExclusiveLock);
}

/* InvalidOid if the version has no rows to show. */
static Oid
filled_table(const Version *version)
{
	if (version == NULL || version->data_timestamp == 0)
		return InvalidOid;
	return mm_store_hold(DATA_SCHEMA, version->relation);
}

static bool
net_row(TupleTableSlot *row, void *arg)
{
	const TableSide *side = arg;

	mm_netting_add(side->netting, NULL, row->tts_values, row->tts_isnull, side->weight,
				   NULL);
	return true;
}

static void
queue_row(const NetRow *row, void *queues)
{
	for (int64 copies = row->weight > 0 ? row->weight : -row->weight; copies > 0;
		 copies--)
	{
		CHECK_FOR_INTERRUPTS();
		mm_queues_add(queues, row->values, row->nulls, row->weight > 0 ? 1 : -1);
	}
}

static void
queue_difference(List *feeds, const Model *model, Oid old, Oid new)
{
	List *columns = mm_store_visible_columns(new);
	Netting *netting =
		mm_netting_begin(mm_describe_columns(columns), list_length(columns));
	Identity previous = mm_become_model(model);
	List *queues;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	mm_scan_table(old, net_row, &(TableSide){netting, -1});
	mm_scan_table(new, net_row, &(TableSide){netting, 1});
	queues = mm_queues_open(feeds, model, columns);
	mm_netting_finish(netting, queue_row, queues);
	mm_queues_close(queues);
	PopActiveSnapshot();
	mm_identity_restore(previous);
}

/* The old role may have put triggers and grants on the queues, so another gets new ones.
 */
static bool
follow(const Move *move)
{
	Version *from = mm_catalog_version(move->from);
	Version *to = mm_catalog_version(move->to);
	Oid old = filled_table(from);
	Oid new = filled_table(to);
	Model *model;

	if (!OidIsValid(old) || !OidIsValid(new) ||
		!mm_same_columns(mm_store_visible_columns(old), mm_store_visible_columns(new)))
		return false;
	model = mm_model_from_jsonb(to->definition);
	if (strcmp(model->role, mm_model_from_jsonb(from->definition)->role) != 0)
		return false;
	queue_difference(move->feeds, model, old, new);
	return true;
}

List *
mm_feeds_follow(const char *environment)
{
	List *moves = list_moves(environment);
	List *strays = NIL;

	if (moves == NIL)
		return NIL;
	hold_tables_still(moves);

	/* A refresh that we waited for will have moved the positions. */
	foreach_item(Move, move, list_moves(environment))
	{
		bool follows = follow(move);

		foreach_item(Feed, feed, move->feeds)
		{
			feed->version_id = move->to;
			mm_catalog_move_feed(feed->id, move->to);
			if (!follows)
				strays = lappend(strays, feed);
		}
	}
	return strays;
}

static void
drop_queue(const Feed *feed)
{
	Oid relid = mm_store_relation(mm_queue_name(feed));

	if (OidIsValid(relid))
		mm_swap_lock(list_make1_oid(relid), mm_swap_timeout());
	mm_storage_drop(mm_queue_name(feed));
}

void
mm_feeds_start_over(List *strays)
{
	foreach_item(Feed, feed, strays)
	{
		Version *version = mm_catalog_version(feed->version_id);

		drop_queue(feed);
		if (version == NULL)
			mm_catalog_restart_feed(feed->id, false);
		else
			mm_queue_restart(feed, mm_model_from_jsonb(version->definition),
							 mm_store_visible_columns(mm_store_open(version)));
	}
}

void
mm_feed_drop(const Feed *feed)
{
	mm_lock(LOCK_FEEDING, feed->version_id, ExclusiveLock);
	drop_queue(feed);
	mm_catalog_delete_feed(feed->id);
}

void
mm_feeds_drop_all(const char *environment)
{
	foreach_item(Feed, feed, mm_catalog_environment_feeds(environment))
	{
		if (!mm_catalog_lock_cursor(feed->id, false))
			ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
							errmsg("its feed \"%s\" is in use", feed->name)));
		mm_feed_drop(feed);
	}
}
