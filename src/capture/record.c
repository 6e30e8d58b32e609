/*
 * record.c
 *		The trigger function, which runs in every writer to a source.
 *
 * It depends on nothing but the table's row in managed_internal.logs.  That is
 * changed only with writers locked out and the table's relcache entry
 * invalidated, so each backend keeps it.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "capture/buffer.h"
#include "capture/triggers.h"
#include "catalog/logs.h"

typedef struct Recorder
{
	Oid relid;
	bool valid;
	int64 log; /* zero if there is none, as after a restore */
	Layout *layout;
	uint64 serial;
} Recorder;

static HTAB *recorders;
static Recorder *last_used;
static bool any_invalid;

PG_FUNCTION_INFO_V1(mm_capture_trigger);

/* An invalidation can come while a recorder is in use, so it is marked, not freed. */
static void
invalidate_recorders(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS status;
	Recorder *recorder;

	if (OidIsValid(relid))
	{
		recorder = hash_search(recorders, &relid, HASH_FIND, NULL);
		if (recorder == NULL)
			return;
		recorder->valid = false;
	}
	else
	{
		hash_seq_init(&status, recorders);
		while ((recorder = hash_seq_search(&status)) != NULL)
			recorder->valid = false;
	}
	any_invalid = true;
}

static void
forget_invalid_recorders(void)
{
	HASH_SEQ_STATUS status;
	Recorder *recorder;

	any_invalid = false;
	last_used = NULL;
	hash_seq_init(&status, recorders);
	while ((recorder = hash_seq_search(&status)) != NULL)
	{
		if (recorder->valid)
			continue;
		pfree(recorder->layout);
		hash_search(recorders, &recorder->relid, HASH_REMOVE, NULL);
	}
}

static Recorder *
add_recorder(Relation table)
{
	static uint64 serial;
	Oid relid = RelationGetRelid(table);
	Log *log = mm_catalog_table_log(relid);
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	Layout *layout = mm_layout(RelationGetDescr(table), log ? log->columns : NULL);
	Recorder *recorder = hash_search(recorders, &relid, HASH_ENTER, NULL);

	MemoryContextSwitchTo(previous);
	*recorder = (Recorder){relid, true, log ? log->id : 0, layout, ++serial};
	return recorder;
}

static const Recorder *
recorder_of(Relation table)
{
	Oid relid = RelationGetRelid(table);

	if (recorders == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Recorder)};

		recorders =
			hash_create("managed_models recorders", 16, &control, HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(invalidate_recorders, 0);
	}
	if (any_invalid)
		forget_invalid_recorders();
	if (last_used == NULL || last_used->relid != relid)
		last_used = hash_search(recorders, &relid, HASH_FIND, NULL);
	if (last_used == NULL)
		last_used = add_recorder(table);
	return last_used;
}

static void
record_change(const Recorder *recorder, TupleTableSlot *old, TupleTableSlot *new)
{
	const Layout *layout = recorder->layout;
	int last_column = layout->count > 0 ? layout->columns[layout->count - 1].number : 0;

	if (old)
		slot_getsomeattrs(old, last_column);
	if (new)
		slot_getsomeattrs(new, last_column);
	if (old && new && !mm_payload_rows_differ(layout, old, new))
		return;
	if (old)
		mm_buffer_row(recorder->log, layout, recorder->serial,
					  &(LoggedRow){old, -1, new});
	if (new)
		mm_buffer_row(recorder->log, layout, recorder->serial,
					  &(LoggedRow){new, +1, NULL});
}

/* What a trigger returns to have no effect, even if it fires before a row. */
static HeapTuple
row_unchanged(const TriggerData *call)
{
	return call->tg_newtuple ? call->tg_newtuple : call->tg_trigtuple;
}

Datum
mm_capture_trigger(PG_FUNCTION_ARGS)
{
	TriggerData *call = (TriggerData *) fcinfo->context;
	const Recorder *recorder;

	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "capture() was not called as a trigger");

	/* A user's trigger on this function would log each change a second time. */
	if (!mm_trigger_is_ours(call->tg_trigger))
		return PointerGetDatum(row_unchanged(call));

	recorder = recorder_of(call->tg_relation);
	if (recorder->log == 0)
		return PointerGetDatum(NULL);

	if (TRIGGER_FIRED_BY_INSERT(call->tg_event))
		record_change(recorder, NULL, call->tg_trigslot);
	else if (TRIGGER_FIRED_BY_UPDATE(call->tg_event))
		record_change(recorder, call->tg_trigslot, call->tg_newslot);
	else if (TRIGGER_FIRED_BY_DELETE(call->tg_event))
		record_change(recorder, call->tg_trigslot, NULL);
	else
		mm_buffer_reset(recorder->log);
	return PointerGetDatum(NULL);
}
