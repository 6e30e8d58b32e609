/*
 * buffer.c
 *		The changes that this transaction has yet to write to their logs.
 *
 * Rows gather in a batch for each log, which is written when it fills a page,
 * before a refresh, and before the transaction commits or prepares.
 *
 * Subtransaction ids rise, so while subtransaction S is open, its rows are those
 * marked with S or above, and are at the end of their batch.  Aborting S cuts
 * them off.  It also undoes the writing of any batch in S, so a batch that holds
 * rows from outside S is kept until that can no longer happen to it alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "lib/stringinfo.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "capture/buffer.h"
#include "catalog/batches.h"
#include "common/compat.h"

/*
 * Logging a row larger than this could fail or hog memory, so such a row resets its
 * log instead, and the models that read the log reinitialize.
 */
#define MAX_ROW_SIZE ((Size) 64 * 1024 * 1024)

/* Where the rows of a subtransaction begin. */
typedef struct Savepoint
{
	SubTransactionId subtransaction;
	int length;
	int row_count;
	struct Savepoint *previous;
} Savepoint;

typedef struct Batch
{
	dlist_node node; /* in "unwritten" or "revocable" */
	int64 log;
	uint64 serial; /* of its layout */
	StringInfoData payload;
	int row_count;
	Savepoint first_mark;
	Savepoint *last_mark;
	SubTransactionId written_in;
} Batch;

typedef struct OpenBatch
{
	int64 log;
	Batch *batch;
} OpenBatch;

static MemoryContext batch_memory;
static dlist_head unwritten = DLIST_STATIC_INIT(unwritten);
static dlist_head revocable = DLIST_STATIC_INIT(revocable);

/* The unwritten batch to which each log's next row goes, and the one used last. */
static HTAB *open_batches;
static Batch *current;

/* Another extension's callback may write to a source after ours has run. */
static bool committing;

static Batch *
open_batch(int64 log, const Layout *layout, uint64 serial)
{
	MemoryContext previous = MemoryContextSwitchTo(batch_memory);
	Batch *batch = palloc0(sizeof(Batch));
	OpenBatch *entry;

	batch->log = log;
	batch->serial = serial;
	initStringInfo(&batch->payload);
	appendStringInfoSpaces(&batch->payload, VARHDRSZ);
	appendBinaryStringInfo(&batch->payload, (const char *) layout,
						   LAYOUT_SIZE(layout->count));
	batch->first_mark.subtransaction = GetCurrentSubTransactionId();
	batch->last_mark = &batch->first_mark;
	MemoryContextSwitchTo(previous);

	entry = hash_search(open_batches, &log, HASH_ENTER, NULL);
	entry->batch = batch;
	dlist_push_tail(&unwritten, &batch->node);
	return batch;
}

static Batch *
find_open_batch(int64 log)
{
	OpenBatch *entry;

	if (current != NULL && current->log == log)
		return current;
	entry = hash_search(open_batches, &log, HASH_FIND, NULL);
	return entry ? entry->batch : NULL;
}

/* Takes a batch off its list, and lets no more rows into it. */
static void
close_batch(Batch *batch)
{
	if (find_open_batch(batch->log) == batch)
		hash_search(open_batches, &batch->log, HASH_REMOVE, NULL);
	current = NULL;
	dlist_delete(&batch->node);
}

/* Cuts off the rows of this subtransaction; the first mark stays. */
static void
cut_batch(Batch *batch, SubTransactionId subtransaction)
{
	while (batch->last_mark->previous &&
		   batch->last_mark->subtransaction >= subtransaction)
	{
		Savepoint *mark = batch->last_mark;

		batch->payload.len = mark->length;
		batch->row_count = mark->row_count;
		batch->last_mark = mark->previous;
		pfree(mark);
	}
}

static void
discard_batch(Batch *batch)
{
	close_batch(batch);
	cut_batch(batch, InvalidSubTransactionId);
	pfree(batch->payload.data);
	pfree(batch);
}

static void
set_written_in(Batch *batch, SubTransactionId subtransaction)
{
	if (batch->first_mark.subtransaction >= subtransaction)
	{
		discard_batch(batch);
		return;
	}
	close_batch(batch);
	batch->written_in = subtransaction;
	dlist_push_head(&revocable, &batch->node);
}

static void
write_batch(Batch *batch)
{
	SET_VARSIZE(batch->payload.data, batch->payload.len);
	mm_catalog_add_batch(batch->log, batch->row_count, (bytea *) batch->payload.data);
	set_written_in(batch, GetCurrentSubTransactionId());
}

static void
write_all(void)
{
	/* Writing to a table with TOAST needs an MVCC snapshot, and a commit has none. */
	bool needs_snapshot = !ActiveSnapshotSet();

	if (needs_snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	while (!dlist_is_empty(&unwritten))
		write_batch(dlist_head_element(Batch, node, &unwritten));
	if (needs_snapshot)
		PopActiveSnapshot();
}

static void
mark_subtransaction(Batch *batch)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();
	Savepoint *mark;

	if (batch->last_mark->subtransaction == subtransaction)
		return;
	mark = MemoryContextAlloc(batch_memory, sizeof(Savepoint));
	*mark = (Savepoint){subtransaction, batch->payload.len, batch->row_count,
						batch->last_mark};
	batch->last_mark = mark;
}

void
mm_buffer_row(int64 log, const Layout *layout, uint64 serial, const LoggedRow *row)
{
	Size size = mm_payload_row_size(layout, row);
	Batch *batch = find_open_batch(log);

	if (size > MAX_ROW_SIZE)
	{
		mm_buffer_reset(log);
		return;
	}
	if (batch &&
		(batch->serial != serial || batch->payload.len + size > INLINE_PAYLOAD_SIZE))
	{
		write_batch(batch);
		batch = NULL;
	}
	current = batch = batch ? batch : open_batch(log, layout, serial);

	mark_subtransaction(batch);
	enlargeStringInfo(&batch->payload, (int) size);
	mm_payload_write_row(layout, row, batch->payload.data + batch->payload.len);
	batch->payload.len += (int) size;
	batch->row_count++;
	if (committing || batch->payload.len > INLINE_PAYLOAD_SIZE)
		write_batch(batch);
}

void
mm_buffer_reset(int64 log)
{
	varattrib_4b empty;

	SET_VARSIZE(&empty, VARHDRSZ);
	mm_catalog_add_batch(log, RESET_BATCH, (bytea *) &empty);
}

void
mm_capture_flush(void)
{
	if (!dlist_is_empty(&unwritten))
		write_all();
	CommandCounterIncrement();
}

static void
abort_subtransaction(SubTransactionId subtransaction)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &revocable)
	{
		Batch *batch = dlist_container(Batch, node, iter.cur);

		if (batch->written_in == subtransaction)
		{
			dlist_delete(&batch->node);
			dlist_push_tail(&unwritten, &batch->node);
		}
	}
	dlist_foreach_modify(iter, &unwritten)
	{
		Batch *batch = dlist_container(Batch, node, iter.cur);

		if (batch->first_mark.subtransaction >= subtransaction)
			discard_batch(batch);
		else
			cut_batch(batch, subtransaction);
	}
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
				  SubTransactionId parent, void *arg)
{
	dlist_mutable_iter iter;

	if (event == SUBXACT_EVENT_ABORT_SUB)
		abort_subtransaction(subtransaction);
	if (event != SUBXACT_EVENT_COMMIT_SUB)
		return;
	dlist_foreach_modify(iter, &revocable)
	{
		Batch *batch = dlist_container(Batch, node, iter.cur);

		if (batch->written_in == subtransaction)
			set_written_in(batch, parent);
	}
}

static void
on_transaction(XactEvent event, void *arg)
{
	committing = event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (committing && !dlist_is_empty(&unwritten))
		write_all();
	if (event == XACT_EVENT_ABORT)
		abort_subtransaction(TopSubTransactionId);
}

void
mm_buffer_init(void)
{
	HASHCTL control = {.keysize = sizeof(int64), .entrysize = sizeof(OpenBatch)};

	batch_memory = AllocSetContextCreate(TopMemoryContext, "managed_models batches",
										 ALLOCSET_DEFAULT_SIZES);
	open_batches =
		hash_create("managed_models open batches", 16, &control, HASH_ELEM | HASH_BLOBS);
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}
