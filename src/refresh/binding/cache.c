/*
 * cache.c
 *		Keeping bindings from one refresh to the next.
 *
 * Invalidations are counted, and each relation has a slot that says when it
 * last had one.  Relations share slots, which costs an occasional compilation,
 * but a callback takes constant time and needs no memory.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "common/lists.h"
#include "refresh/binding/cache.h"
#include "refresh/binding/members.h"

#define RELATION_SLOTS 4093
#define COMPILATIONS_PER_SWEEP 256

typedef struct CacheEntry
{
	int version_id;
	Binding *binding;
} CacheEntry;

static HTAB *entries;
static uint64 invalidations;
static uint64 all_invalid_at;
static uint64 types_invalid_at;
static uint64 relation_invalid_at[RELATION_SLOTS];

static void
invalidate_all(Datum arg, int cache, uint32 hash)
{
	all_invalid_at = ++invalidations;
}

/*
 * Creating or dropping any table, even a temporary one, invalidates its row type.  So
 * this is called often, and must not void every binding.
 */
static void
invalidate_types(Datum arg, int cache, uint32 hash)
{
	types_invalid_at = ++invalidations;
}

static void
invalidate_relation(Datum arg, Oid relid)
{
	if (OidIsValid(relid))
		relation_invalid_at[relid % RELATION_SLOTS] = ++invalidations;
	else
		all_invalid_at = ++invalidations;
}

static void
create_cache(void)
{
	static const int catalogs[] = {
		AGGFNOID,	 AUTHMEMROLEMEM, AUTHOID,  CASTSOURCETARGET, COLLOID,
		ENUMOID,	 NAMESPACEOID,	 OPEROID,  PROCOID,			 DATABASEOID,
		TSCONFIGMAP, TSCONFIGOID,	 TSDICTOID};
	HASHCTL control = {.keysize = sizeof(int), .entrysize = sizeof(CacheEntry)};

	for (size_t i = 0; i < lengthof(catalogs); i++)
		CacheRegisterSyscacheCallback(catalogs[i], invalidate_all, 0);
	CacheRegisterSyscacheCallback(TYPEOID, invalidate_types, 0);
	CacheRegisterRelcacheCallback(invalidate_relation, 0);
	entries =
		hash_create("managed_models bindings", 64, &control, HASH_ELEM | HASH_BLOBS);
}

static bool
is_untouched(const Binding *binding, Oid relid)
{
	return relation_invalid_at[relid % RELATION_SLOTS] <= binding->compiled_at;
}

static bool
is_valid(const Binding *binding)
{
	ListCell *cell;

	if (binding->is_outdated || all_invalid_at > binding->compiled_at ||
		(binding->survey->has_own_types && types_invalid_at > binding->compiled_at))
		return false;
	foreach(cell, binding->survey->relations)
		if (!is_untouched(binding, lfirst_oid(cell)))
			return false;
	foreach_item(Table, table, binding->tables)
		if (!is_untouched(binding, table->relid))
			return false;
	return true;
}

/* Nothing else removes the binding of a version that has been dropped. */
static void
sweep(void)
{
	HASH_SEQ_STATUS scan;
	CacheEntry *entry;

	hash_seq_init(&scan, entries);
	while ((entry = hash_seq_search(&scan)) != NULL)
		if (!is_valid(entry->binding))
		{
			MemoryContextDelete(entry->binding->memory);
			(void) hash_search(entries, &entry->version_id, HASH_REMOVE, NULL);
		}
}

static void
lock_relations(const Binding *binding, LOCKMODE mode)
{
	ListCell *cell;

	foreach(cell, binding->survey->relations)
		LockRelationOid(lfirst_oid(cell), mode);
	foreach_item(Table, table, binding->tables)
		if (OidIsValid(table->relid))
			LockRelationOid(table->relid, mode);
}

static bool
still_stands(const Binding *binding, const Version *version, const char *choices,
			 LOCKMODE mode)
{
	if (strcmp(binding->version, version->version) != 0 || !is_valid(binding) ||
		strcmp(binding->frozen_where, mm_frozen_where_of(version->definition)) != 0 ||
		(binding->program != NULL && choices != NULL &&
		 strcmp(binding->program->choices, choices) != 0) ||
		!mm_resolution_stands(binding->resolution, mode))
		return false;
	if (mode != NoLock)
		lock_relations(binding, mode);
	AcceptInvalidationMessages();
	return is_valid(binding);
}

static Binding *
take_entry(int version_id)
{
	CacheEntry *entry = hash_search(entries, &version_id, HASH_REMOVE, NULL);

	if (entry == NULL)
		return NULL;
	MemoryContextSetParent(entry->binding->memory, CurrentMemoryContext);
	return entry->binding;
}

/*
 * A partition that is being detached concurrently is still a member to an older
 * MVCC snapshot, although its invalidation has come and gone.
 */
static bool
has_latest_members(const Binding *binding)
{
	bool latest;

	PushActiveSnapshot(GetLatestSnapshot());
	latest = mm_members_stand(binding);
	PopActiveSnapshot();
	return latest;
}

Binding *
mm_cache_take(const Version *version, const char *choices, LOCKMODE mode)
{
	static unsigned compilations;
	Binding *binding;
	uint64 began;

	if (entries == NULL)
		create_cache();
	binding = take_entry(version->id);
	if (binding != NULL && still_stands(binding, version, choices, mode))
		return binding;
	if (binding != NULL)
		MemoryContextDelete(binding->memory);
	if (++compilations % COMPILATIONS_PER_SWEEP == 0)
		sweep();

	began = invalidations;
	binding = mm_binding_compile(version, choices, mode);
	binding->compiled_at = began;
	binding->is_outdated = !has_latest_members(binding);
	if (mode != NoLock)
		lock_relations(binding, mode);
	return binding;
}

/* A literal such as 'now' takes its value when the query is analysed. */
void
mm_cache_put_back(const Version *version, Binding *binding)
{
	Binding *other = take_entry(version->id);

	if (other != NULL)
		MemoryContextDelete(other->memory);
	if (binding->digest == NULL || binding->resolution->analysis->has_clock_literal)
	{
		MemoryContextDelete(binding->memory);
		return;
	}
	((CacheEntry *) hash_search(entries, &version->id, HASH_ENTER, NULL))->binding =
		binding;
	MemoryContextSetParent(binding->memory, CacheMemoryContext);
}
