/*
 * discarded.c
 *		The values that were out of line, and that pending changes have discarded.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "capture/buffer.h"
#include "capture/discarded.h"
#include "catalog/batches.h"

/* Where a copy is in the file. */
typedef struct ValueCopy
{
	Oid value;
	int file;
	off_t offset;
	Size size;
} ValueCopy;

static void
keep_copy(Oid value, const char *bytes, Size size, void *arg)
{
	Discarded *discarded = arg;
	ValueCopy *copy = hash_search(discarded->index, &value, HASH_ENTER, NULL);

	if (discarded->copies == NULL)
		discarded->copies = BufFileCreateTemp(false);
	BufFileTell(discarded->copies, &copy->file, &copy->offset);
	BufFileWrite(discarded->copies, unconstify(char *, bytes), size);
	copy->size = size;
}

static void
gather_copies(Discarded *discarded)
{
	const Subscription *subscription = discarded->subscription;
	MemoryContext previous = MemoryContextSwitchTo(discarded->memory);
	HASHCTL control = {.keysize = sizeof(Oid),
					   .entrysize = sizeof(ValueCopy),
					   .hcxt = discarded->memory};
	PayloadReader *reader =
		mm_payload_reader(subscription->relid, subscription->columns, NULL, NULL);
	BatchScan *scan =
		mm_batch_scan_begin(subscription->log, discarded->ranges, GetActiveSnapshot());
	StoredBatch batch;

	discarded->index = hash_create("discarded values", 16, &control,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	while (mm_batch_scan_next(scan, &batch))
		if (batch.row_count != RESET_BATCH && mm_payload_open(reader, batch.payload))
			mm_payload_list_copies(reader, batch.row_count, keep_copy, discarded);
	mm_batch_scan_end(scan);
	mm_payload_reader_free(reader);
	MemoryContextSwitchTo(previous);
}

void *
mm_discarded_value(Oid value, MemoryContext memory, void *arg)
{
	Discarded *discarded = arg;
	const ValueCopy *copy;
	void *bytes;

	if (discarded->index == NULL)
		gather_copies(discarded);
	copy = hash_search(discarded->index, &value, HASH_FIND, NULL);
	if (copy == NULL)
		return NULL;
	bytes = MemoryContextAlloc(memory, copy->size);
	if (BufFileSeek(discarded->copies, copy->file, copy->offset, SEEK_SET) != 0 ||
		BufFileRead(discarded->copies, bytes, copy->size) != copy->size)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not read a logged value from a temporary file")));
	return bytes;
}

void
mm_discarded_free(Discarded *discarded)
{
	if (discarded->copies != NULL)
		BufFileClose(discarded->copies);
	hash_destroy(discarded->index);
}
