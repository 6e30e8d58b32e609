/*
 * pending.c
 *		The changes to a job's sources since its frontier.
 *
 * A row that came and went must not be evaluated, but sorting the whole change
 * to find those few is slow, and parts the two halves of each update, which
 * look up the same things.  So a first reading notes which hashes occur with
 * either sign, and the second sorts only the rows whose hash has both.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "common/lists.h"
#include "refresh/apply/pending.h"
#include "refresh/rows/image.h"
#include "refresh/rows/netting.h"

/* A slot is two bits, one for each sign. */
#define SLOTS_PER_BYTE 4
#define BYTES_PER_ROW 4
#define MAX_SLOT_BYTES (64 * 1024 * 1024)

typedef struct Reading
{
	RowSet *changes;
	uint8 *slots;
	uint64 slot_mask;
	Netting *netting;
} Reading;

/* A table whose rows are all to be read as changes */
typedef struct MemberScan
{
	const Subscription *subscription;
	int weight;
	ChangeCallback callback;
	Reading *reading;
} MemberScan;

static uint64
slot_of(const Reading *reading, const Datum *values, const bool *nulls)
{
	TupleDesc desc = reading->changes->desc;

	return mm_image_hash(desc, desc->natts - 1, values, nulls) & reading->slot_mask;
}

static uint8
sign_bit(uint64 slot, int weight)
{
	return (weight > 0 ? 1 : 2) << (2 * (slot % SLOTS_PER_BYTE));
}

static void
note_sign(Datum *values, bool *nulls, int weight, void *arg)
{
	Reading *reading = arg;
	uint64 slot = slot_of(reading, values, nulls);

	reading->slots[slot / SLOTS_PER_BYTE] |= sign_bit(slot, weight);
}

static void
route_row(Datum *values, bool *nulls, int weight, void *arg)
{
	Reading *reading = arg;
	uint64 slot = slot_of(reading, values, nulls);

	if (reading->slots[slot / SLOTS_PER_BYTE] & sign_bit(slot, -weight))
		mm_netting_add(reading->netting, NULL, values, nulls, weight, NULL);
	else
		mm_changes_add(reading->changes, values, nulls, weight);
}

static void
add_net_row(const NetRow *row, void *changes)
{
	for (int64 copies = row->weight > 0 ? row->weight : -row->weight; copies > 0;
		 copies--)
		mm_changes_add(changes, row->values, row->nulls, row->weight > 0 ? 1 : -1);
}

static void
add_row(Datum *values, bool *nulls, int weight, void *reading)
{
	mm_changes_add(((Reading *) reading)->changes, values, nulls, weight);
}

static bool
read_member_row(TupleTableSlot *row, void *arg)
{
	const MemberScan *scan = arg;
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];
	ListCell *cell;

	foreach(cell, scan->subscription->columns)
	{
		values[foreach_current_index(cell)] = row->tts_values[lfirst_int(cell) - 1];
		nulls[foreach_current_index(cell)] = row->tts_isnull[lfirst_int(cell) - 1];
	}
	scan->callback(values, nulls, scan->weight, scan->reading);
	return true;
}

static void
read_members(const Job *job, List *reads, ChangeCallback callback, Reading *reading)
{
	foreach_item(MemberRead, read, reads)
	{
		const Subscription *subscription = &read->log->subscription;
		MemberScan scan = {subscription, read->membership == MEMBER_LEFT ? -1 : 1,
						   callback, reading};

		if (read->membership != MEMBER_STAYED)
			mm_scan_table(subscription->relid, read_member_row, &scan);
		if (read->membership != MEMBER_JOINED &&
			!mm_log_read(subscription, job->version->frontier, callback, reading))
			elog(ERROR, "change log of %s was reset after it was counted",
				 read->log->input->table);
	}
}

static void
add_netted_rows(const Job *job, List *reads, int64 rows, Reading *reading)
{
	TupleDesc desc = reading->changes->desc;
	int64 allowed = Min(work_mem * INT64CONST(1024), MAX_SLOT_BYTES);
	uint64 bytes = pg_prevpower2_64(Min(rows * BYTES_PER_ROW, allowed));

	reading->slots = palloc0(bytes);
	reading->slot_mask = bytes * SLOTS_PER_BYTE - 1;
	reading->netting = mm_netting_begin(desc, desc->natts - 1);
	read_members(job, reads, note_sign, reading);
	read_members(job, reads, route_row, reading);
	pfree(reading->slots);
	mm_netting_finish(reading->netting, add_net_row, reading->changes);
}

/* The rows of a member that has joined all exist, and so need no netting. */
RowSet *
mm_pending_changes(const Job *job, const Input *input)
{
	Reading reading = {mm_changes_create(input)};
	List *joined = NIL;
	List *others = NIL;
	int64 rows = 0;

	foreach_item(MemberRead, read, job->reads)
	{
		if (read->log->input != input || read->rows == 0)
			continue;
		if (read->membership == MEMBER_JOINED)
			joined = lappend(joined, read);
		else
		{
			others = lappend(others, read);
			rows += read->rows;
		}
	}
	read_members(job, joined, add_row, &reading);
	if (rows > 0)
		add_netted_rows(job, others, rows, &reading);
	return reading.changes;
}
