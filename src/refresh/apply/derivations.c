/*
 * derivations.c
 *		Recursion with UNION: which round is the first to make each row.
 *
 * Counting the ways to make a row is not enough, since rows on a cycle would keep one
 * another after the way into it has gone.  So the ways are counted for each round, and
 * only the first round that makes a row passes it on.  When that round stops making it,
 * the next that does takes over, but only once the rounds before have been settled; by
 * then a round that owed the row to the row itself has lost it.
 *
 * A change thus costs the rows whose distance from the anchor it alters, not all that
 * they lead to.  The rows that it meets are kept in memory, as in PostgreSQL's own UNION.
 */
#include "postgres.h"

#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/lists.h"
#include "refresh/apply/derivations.h"

/* The ways in which one round makes one spelling of a row: a row of the table. */
typedef struct Derivation
{
	pairingheap_node node; /* while it is due */
	bool is_due;
	bool is_changed;
	ItemPointerData place; /* invalid if it is not stored */
	struct Bucket *bucket;
	struct Derivation *next; /* in that */
	Datum *values;
	bool *nulls;
} Derivation;

typedef struct Bucket
{
	int64 key;
	Derivation *first;
} Bucket;

struct Derivations
{
	MemoryContext memory;
	const Output *output;
	bool from_table;
	FmgrInfo *equalities;
	HTAB *buckets;
	Bucket *bucket; /* the one being added to */
	pairingheap *due;
};

#define round_of(derivation) DatumGetInt64((derivation)->values[STORED_ROUND])
#define ways_of(derivation) DatumGetInt64((derivation)->values[STORED_WAYS])
#define is_first(derivation) DatumGetBool((derivation)->values[STORED_IS_FIRST])

static int
earliest_first(const pairingheap_node *one, const pairingheap_node *other, void *arg)
{
	int64 first = round_of((const Derivation *) one);
	int64 second = round_of((const Derivation *) other);

	return (first < second) - (first > second);
}

Derivations *
mm_derivations_begin(const Output *output, bool from_table)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "derivations",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Derivations *derivations = palloc(sizeof(Derivations));
	HASHCTL layout = {
		.keysize = sizeof(int64), .entrysize = sizeof(Bucket), .hcxt = memory};

	*derivations = (Derivations){
		memory,
		output,
		from_table,
		palloc(sizeof(FmgrInfo) * list_length(output->stage->keys)),
		hash_create("derivations", 256, &layout, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		NULL,
		pairingheap_allocate(earliest_first, NULL)};
	foreach_item(Key, key, output->stage->keys)
		fmgr_info(get_opcode(key->equality), &derivations->equalities[item_index(key)]);
	MemoryContextSwitchTo(caller);
	return derivations;
}

static Derivation *
remember(Derivations *derivations, const Datum *values, const bool *nulls)
{
	const Output *output = derivations->output;
	MemoryContext caller = MemoryContextSwitchTo(derivations->memory);
	Derivation *derivation = palloc0(sizeof(Derivation));

	derivation->values = palloc(sizeof(Datum) * output->columns);
	derivation->nulls = memcpy(palloc(output->columns), nulls, output->columns);
	for (int i = 0; i < output->columns; i++)
		derivation->values[i] =
			nulls[i] ? (Datum) 0
					 : datumCopy(values[i], TupleDescAttr(output->desc, i)->attbyval,
								 TupleDescAttr(output->desc, i)->attlen);
	ItemPointerSetInvalid(&derivation->place);
	derivation->bucket = derivations->bucket;
	derivation->next = derivations->bucket->first;
	derivations->bucket->first = derivation;
	MemoryContextSwitchTo(caller);
	return derivation;
}

static bool
remember_stored(TupleTableSlot *row, void *derivations)
{
	remember(derivations, row->tts_values, row->tts_isnull)->place = row->tts_tid;
	return true;
}

static bool
is_spelled_as(const Derivations *derivations, const Derivation *derivation,
			  const NetRow *row)
{
	const Output *output = derivations->output;
	Datum values[MaxTupleAttributeNumber];

	memcpy(values, derivation->values, sizeof(Datum) * output->columns);
	values[STORED_WAYS] = row->values[STORED_WAYS];
	values[STORED_IS_FIRST] = row->values[STORED_IS_FIRST];
	return mm_images_equal(output->desc, output->columns, values, derivation->nulls,
						   row->values, row->nulls);
}

static Derivation *
find_derivation(Derivations *derivations, const NetRow *row)
{
	int64 key = mm_output_key(derivations->output, row->values, row->nulls);
	Derivation *derivation;
	bool is_known;

	derivations->bucket = hash_search(derivations->buckets, &key, HASH_ENTER, &is_known);
	if (!is_known)
		derivations->bucket->first = NULL;
	if (!is_known && derivations->from_table)
		mm_writer_find(derivations->output->writer, key, remember_stored, derivations);
	for (derivation = derivations->bucket->first; derivation;
		 derivation = derivation->next)
		if (is_spelled_as(derivations, derivation, row))
			return derivation;

	derivation = remember(derivations, row->values, row->nulls);
	derivation->values[STORED_WAYS] = Int64GetDatum(0);
	derivation->values[STORED_IS_FIRST] = BoolGetDatum(false);
	return derivation;
}

static void
make_due(Derivations *derivations, Derivation *derivation)
{
	if (!derivation->is_due)
		pairingheap_add(derivations->due, &derivation->node);
	derivation->is_due = true;
}

void
mm_derivations_add(Derivations *derivations, const NetRow *row)
{
	Derivation *derivation = find_derivation(derivations, row);

	derivation->values[STORED_WAYS] = Int64GetDatum(ways_of(derivation) + row->weight);
	derivation->is_changed = true;
	if (ways_of(derivation) < 0)
		ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
						errmsg("table \"%s\" lacks a row that its changes delete",
							   get_rel_name(derivations->output->relid))));
	make_due(derivations, derivation);
}

static bool
are_equal(const Derivations *derivations, const Derivation *one, const Derivation *other)
{
	foreach_item(Key, key, derivations->output->stage->keys)
	{
		int column = key->column - 1;

		if (one->nulls[column] != other->nulls[column] ||
			(!one->nulls[column] &&
			 !DatumGetBool(FunctionCall2Coll(
				 &derivations->equalities[item_index(key)],
				 TupleDescAttr(derivations->output->desc, column)->attcollation,
				 one->values[column], other->values[column]))))
			return false;
	}
	return true;
}

/* The step takes only first rows, so that is how either change is reported. */
static void
set_first(Derivation *derivation, bool first, NetCallback callback, void *arg)
{
	if (derivation == NULL)
		return;
	derivation->values[STORED_IS_FIRST] = BoolGetDatum(true);
	callback(&(NetRow){.values = derivation->values,
					   .nulls = derivation->nulls,
					   .weight = first ? 1 : -1},
			 arg);
	derivation->values[STORED_IS_FIRST] = BoolGetDatum(first);
	derivation->is_changed = true;
}

/* Of 1.0 and 1.00 in one round, the one that was first stays so while it can. */
static void
settle(Derivations *derivations, const Derivation *due, NetCallback callback, void *arg)
{
	Derivation *before = NULL;
	Derivation *after = NULL;
	bool is_made_earlier = false;
	List *later = NIL;

	for (Derivation *other = due->bucket->first; other; other = other->next)
	{
		if (other != due && !are_equal(derivations, due, other))
			continue;
		if (round_of(other) < round_of(due))
			is_made_earlier |= is_first(other);
		else if (round_of(other) > round_of(due))
			later = lappend(later, other);
		else
		{
			before = is_first(other) ? other : before;
			if (ways_of(other) > 0 && (after == NULL || is_first(other)))
				after = other;
		}
	}
	after = is_made_earlier ? NULL : after;
	if (before == after)
		return;
	set_first(before, false, callback, arg);
	set_first(after, true, callback, arg);
	foreach_item(Derivation, other, later)
		make_due(derivations, other);
}

int64
mm_derivations_next_round(const Derivations *derivations)
{
	return pairingheap_is_empty(derivations->due)
			   ? NO_ROUND
			   : round_of((Derivation *) pairingheap_first(derivations->due));
}

void
mm_derivations_settle(Derivations *derivations, int64 round, NetCallback callback,
					  void *arg)
{
	while (mm_derivations_next_round(derivations) == round)
	{
		Derivation *due = (Derivation *) pairingheap_remove_first(derivations->due);

		CHECK_FOR_INTERRUPTS();
		due->is_due = false;
		settle(derivations, due, callback, arg);
	}
}

static void
write_derivation(Writer *writer, Derivation *derivation)
{
	bool is_stored = ItemPointerIsValid(&derivation->place);

	if (is_stored && ways_of(derivation) > 0)
		mm_writer_update(writer, &derivation->place, derivation->values,
						 derivation->nulls);
	else if (is_stored)
		mm_writer_delete(writer, &derivation->place);
	else if (ways_of(derivation) > 0)
		mm_writer_insert(writer, derivation->bucket->key, derivation->values,
						 derivation->nulls);
}

void
mm_derivations_finish(Derivations *derivations, const Consumer *consumer)
{
	MemoryContext row_memory =
		AllocSetContextCreate(derivations->memory, "row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(row_memory);
	HASH_SEQ_STATUS scan;
	Bucket *bucket;

	hash_seq_init(&scan, derivations->buckets);
	while ((bucket = hash_seq_search(&scan)) != NULL)
		for (Derivation *row = bucket->first; row; row = row->next)
		{
			CHECK_FOR_INTERRUPTS();
			if (consumer != NULL)
				consumer->callback(row->values, row->nulls, consumer->arg);
			else if (row->is_changed)
				write_derivation(derivations->output->writer, row);
			MemoryContextReset(row_memory);
		}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(derivations->memory);
}
