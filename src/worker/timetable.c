/*
 * timetable.c
 *		A shared hash table of the versions' standings, which grows as needed.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "lib/dshash.h"
#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/shmem.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/compat.h"
#include "common/identity.h"
#include "worker/timetable.h"

typedef struct Anchor
{
	LWLock *lock;
	bool created;
	dsa_handle area;
	dshash_table_handle table;

	pg_atomic_uint64 advances;
	ConditionVariable advanced;
} Anchor;

typedef struct TimetableKey
{
	Oid database;
	Oid installation; /* ids start again when the extension is created again */
	int id;			  /* of a version, or CHORE_ID */
} TimetableKey;

typedef struct TimetableEntry
{
	TimetableKey key;
	Standing standing;
	TimestampTz wanted_at;
} TimetableEntry;

#define CHORE_ID(chore) (-1 - (chore))

static Anchor *anchor;
static dshash_table *table;

Size
mm_timetable_size(void)
{
	return sizeof(Anchor);
}

void
mm_timetable_create(LWLock *lock)
{
	bool found;

	anchor = ShmemInitStruct("managed_models timetable", sizeof(Anchor), &found);
	if (found)
		return;
	*anchor = (Anchor){.lock = lock};
	pg_atomic_init_u64(&anchor->advances, 0);
	ConditionVariableInit(&anchor->advanced);
}

/* The first process to need the table creates it. */
static dshash_table *
attached_table(void)
{
	dshash_parameters parameters = {sizeof(TimetableKey), sizeof(TimetableEntry),
									DSHASH_PLAIN_KEYS};
	MemoryContext previous;
	dsa_area *area;

	if (table != NULL)
		return table;

	previous = MemoryContextSwitchTo(TopMemoryContext);
	LWLockAcquire(anchor->lock, LW_EXCLUSIVE);
	parameters.tranche_id = anchor->lock->tranche;
	if (anchor->created)
	{
		area = dsa_attach(anchor->area);
		dsa_pin_mapping(area);
		table = dshash_attach(area, &parameters, anchor->table, NULL);
	}
	else
	{
		area = dsa_create(parameters.tranche_id);
		dsa_pin(area);
		dsa_pin_mapping(area);
		table = dshash_create(area, &parameters, NULL);
		anchor->area = dsa_get_handle(area);
		anchor->table = dshash_get_hash_table_handle(table);
		anchor->created = true;
	}
	LWLockRelease(anchor->lock);
	MemoryContextSwitchTo(previous);
	return table;
}

/* The schema's OID is in a system cache, which the extension's own is not. */
static TimetableKey
make_key(int id)
{
	return (TimetableKey){MyDatabaseId, get_namespace_oid(INTERNAL_SCHEMA, false), id};
}

static Standing
just_refreshed(TimestampTz refreshed_at)
{
	return (Standing){.refreshed_at = refreshed_at, .current_at = refreshed_at};
}

Standing
mm_timetable_standing(int version_id, TimestampTz refreshed_at)
{
	Standing standing = just_refreshed(refreshed_at);
	TimetableKey key = make_key(version_id);
	TimetableEntry *entry;

	if (anchor == NULL)
		return standing;
	entry = dshash_find(attached_table(), &key, false);
	if (entry != NULL)
	{
		if (entry->standing.refreshed_at == refreshed_at)
			standing = entry->standing;
		standing.wanted_at = entry->wanted_at;
		dshash_release_lock(table, entry);
	}
	return standing;
}

TimestampTz
mm_timetable_news(int version_id, TimestampTz since)
{
	TimetableKey key = make_key(version_id);
	TimetableEntry *entry = dshash_find(attached_table(), &key, false);
	TimestampTz refreshed_at;

	if (entry == NULL)
		return 0;
	refreshed_at =
		entry->standing.announced_at > since ? entry->standing.refreshed_at : 0;
	dshash_release_lock(table, entry);
	return refreshed_at;
}

/* The caller of either releases the entry. */
static TimetableEntry *
enter(int id)
{
	TimetableKey key = make_key(id);
	bool found;
	TimetableEntry *entry = dshash_find_or_insert(attached_table(), &key, &found);

	if (!found)
		*entry = (TimetableEntry){key};
	return entry;
}

static TimetableEntry *
lock_entry(int id, TimestampTz refreshed_at)
{
	TimetableEntry *entry = enter(id);

	if (entry->standing.refreshed_at != refreshed_at)
		entry->standing = just_refreshed(refreshed_at);
	return entry;
}

/* It is counted even if nobody waits, for somebody who has looked and is about to ask. */
static void
note_advance(TimetableEntry *entry)
{
	pg_atomic_fetch_add_u64(&anchor->advances, 1);
	if (entry->wanted_at != 0)
		ConditionVariableBroadcast(&anchor->advanced);
	if (entry->wanted_at <= entry->standing.current_at)
		entry->wanted_at = 0;
}

bool
mm_timetable_ask(int version_id, TimestampTz instant)
{
	TimetableEntry *entry = enter(version_id);
	bool is_news = instant > entry->wanted_at;

	entry->wanted_at = Max(entry->wanted_at, instant);
	dshash_release_lock(table, entry);
	return is_news;
}

uint64
mm_timetable_advances(void)
{
	return anchor == NULL ? 0 : pg_atomic_read_u64(&anchor->advances);
}

void
mm_timetable_await_advance(uint64 counted, TimestampTz until)
{
	ConditionVariablePrepareToSleep(&anchor->advanced);
	if (mm_timetable_advances() == counted)
		(void) ConditionVariableTimedSleep(
			&anchor->advanced,
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), until),
			PG_WAIT_EXTENSION);
	ConditionVariableCancelSleep();
}

void
mm_timetable_announce(int version_id, TimestampTz refreshed_at)
{
	TimetableEntry *entry = lock_entry(version_id, refreshed_at);

	entry->standing = just_refreshed(refreshed_at);
	entry->standing.announced_at = GetCurrentTimestamp();
	note_advance(entry);
	dshash_release_lock(table, entry);
}

void
mm_timetable_confirm(int version_id, TimestampTz refreshed_at, TimestampTz current_at,
					 CommitMark quiet_mark)
{
	TimetableEntry *entry = lock_entry(version_id, refreshed_at);

	if (current_at > entry->standing.current_at)
		entry->standing = (Standing){.refreshed_at = refreshed_at,
									 .current_at = current_at,
									 .quiet_mark = quiet_mark,
									 .announced_at = entry->standing.announced_at};
	note_advance(entry);
	dshash_release_lock(table, entry);
}

void
mm_timetable_confirm_quiet(Oid database, CommitMark mark, TimestampTz current_at)
{
	dshash_seq_status scan;
	TimetableEntry *entry;

	dshash_seq_init(&scan, attached_table(), true);
	while ((entry = dshash_seq_next(&scan)) != NULL)
	{
		if (entry->key.database != database || entry->standing.quiet_mark != mark)
			continue;
		entry->standing.current_at = Max(entry->standing.current_at, current_at);
		note_advance(entry);
	}
	dshash_seq_term(&scan);
}

void
mm_timetable_note_slow(int version_id, TimestampTz refreshed_at, bool is_slow)
{
	TimetableEntry *entry = lock_entry(version_id, refreshed_at);

	entry->standing.is_slow = is_slow;
	dshash_release_lock(table, entry);
}

void
mm_timetable_note_changes(int version_id, TimestampTz refreshed_at)
{
	TimetableEntry *entry = lock_entry(version_id, refreshed_at);

	entry->standing.has_changes = true;
	dshash_release_lock(table, entry);
}

void
mm_timetable_postpone(int version_id, TimestampTz refreshed_at, TimestampTz retry_at,
					  int failures)
{
	TimetableEntry *entry = lock_entry(version_id, refreshed_at);

	entry->standing.postponed_at = GetCurrentTimestamp();
	entry->standing.retry_at = retry_at;
	entry->standing.attempts++;
	entry->standing.failures = failures;
	entry->wanted_at = 0;
	dshash_release_lock(table, entry);
}

bool
mm_timetable_claim_chore(int chore, int64 interval)
{
	TimestampTz now = GetCurrentTimestamp();
	TimetableEntry *entry = lock_entry(CHORE_ID(chore), 0);
	bool claimed = entry->standing.current_at + interval <= now;

	if (claimed)
		entry->standing.current_at = now;
	dshash_release_lock(table, entry);
	return claimed;
}

void
mm_timetable_delay_chore(int chore, TimestampTz begun_at)
{
	mm_timetable_confirm(CHORE_ID(chore), 0, begun_at, NO_MARK);
}

/* Deletes a database's entries, except an installation's chores and these versions. */
static void
forget(Oid database, Oid installation, const List *ids)
{
	dshash_seq_status scan;
	TimetableEntry *entry;

	dshash_seq_init(&scan, attached_table(), true);
	while ((entry = dshash_seq_next(&scan)) != NULL)
	{
		const TimetableKey *key = &entry->key;
		bool needed = key->installation == installation &&
					  (key->id < 0 || list_member_int(ids, key->id));

		if (key->database == database && !needed)
			dshash_delete_current(&scan);
	}
	dshash_seq_term(&scan);
}

void
mm_timetable_keep_versions(const List *ids)
{
	forget(MyDatabaseId, make_key(0).installation, ids);
}

void
mm_timetable_forget_database(Oid database)
{
	forget(database, InvalidOid, NIL);
}
