/*
 * triggers.c
 *		The triggers on a captured table.
 *
 * They are ordinary triggers, since an internal one would keep the table's owner
 * from disabling all triggers.  They name no column and take no argument, so
 * they stand in the way of no DDL and can be restored anywhere.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "capture/triggers.h"
#include "common/identity.h"

#define FUNCTION_NAME "capture"

static const struct
{
	const char *name;
	int16 type;
} triggers[] = {
	{"managed_models_capture",
	 TRIGGER_TYPE_ROW | TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE},
	{"managed_models_truncate", TRIGGER_TYPE_TRUNCATE},
};

Oid
mm_trigger_function(void)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
						   CStringGetDatum(FUNCTION_NAME),
						   PointerGetDatum(buildoidvector(NULL, 0)),
						   ObjectIdGetDatum(get_namespace_oid(INTERNAL_SCHEMA, false)));
}

static bool
is_ours(const char *name, int16 type)
{
	for (size_t i = 0; i < lengthof(triggers); i++)
	{
		if (type == triggers[i].type && strcmp(name, triggers[i].name) == 0)
			return true;
	}
	return false;
}

bool
mm_trigger_is_ours(const Trigger *trigger)
{
	return is_ours(trigger->tgname, trigger->tgtype);
}

/* Those of all the tables in a range of OIDs. */
static SysScanDesc
scan_triggers(Relation catalog, Oid first, Oid last, Snapshot snapshot)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_trigger_tgrelid, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(first));
	ScanKeyInit(&keys[1], Anum_pg_trigger_tgrelid, BTLessEqualStrategyNumber, F_OIDLE,
				ObjectIdGetDatum(last));
	return systable_beginscan(catalog, TriggerRelidNameIndexId, true, snapshot, 2, keys);
}

static bool
misses_nothing(HeapTuple tuple)
{
	Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);

	return trigger->tgenabled == TRIGGER_FIRES_ALWAYS && !trigger->tgdeferrable &&
		   trigger->tgattr.dim1 == 0 &&
		   heap_attisnull(tuple, Anum_pg_trigger_tgqual, NULL);
}

/*
 * Disabling a trigger and enabling it again leaves a new version of its row.
 * That has another xmin or, if the same transaction made both, another place.
 */
static uint64
row_version(HeapTuple tuple)
{
	uint32 parts[] = {HeapTupleHeaderGetRawXmin(tuple->t_data),
					  ItemPointerGetBlockNumber(&tuple->t_self),
					  ItemPointerGetOffsetNumber(&tuple->t_self)};

	return hash_bytes_extended((unsigned char *) parts, sizeof(parts), 0);
}

void
mm_triggers_states(const Oid *relids, int count, Snapshot snapshot, uint64 *states)
{
	Oid function = mm_trigger_function();
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	SysScanDesc scan = scan_triggers(catalog, relids[0], relids[count - 1], snapshot);
	size_t *found = palloc0(sizeof(size_t) * count);
	HeapTuple tuple;

	memset(states, 0, sizeof(uint64) * count);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);
		const Oid *table =
			bsearch(&trigger->tgrelid, relids, count, sizeof(Oid), oid_cmp);

		if (table == NULL || trigger->tgfoid != function ||
			!is_ours(NameStr(trigger->tgname), trigger->tgtype) || !misses_nothing(tuple))
			continue;
		states[table - relids] += row_version(tuple);
		found[table - relids]++;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	for (int i = 0; i < count; i++)
		if (found[i] != lengthof(triggers))
			states[i] = 0;
	pfree(found);
}

uint64
mm_triggers_state(Oid relid, Snapshot snapshot)
{
	uint64 state;

	mm_triggers_states(&relid, 1, snapshot, &state);
	return state;
}

static void
create_trigger(Oid relid, const char *name, int16 type)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	ObjectAddress extension;
	ObjectAddress trigger;

	statement->replace = true;
	statement->trigname = pstrdup(name);
	statement->funcname =
		list_make2(makeString(INTERNAL_SCHEMA), makeString(FUNCTION_NAME));
	statement->row = TRIGGER_FOR_ROW(type);
	statement->timing = TRIGGER_TYPE_AFTER;
	statement->events = (int16) (type & TRIGGER_TYPE_EVENT_MASK);
	trigger = CreateTriggerFiringOn(statement, NULL, relid, InvalidOid, InvalidOid,
									InvalidOid, mm_trigger_function(), InvalidOid, NULL,
									false, false, TRIGGER_FIRES_ALWAYS);

	ObjectAddressSet(extension, ExtensionRelationId,
					 get_extension_oid("managed_models", false));
	recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);
	CommandCounterIncrement();
}

void
mm_triggers_create(Oid relid)
{
	Identity previous = mm_become_extension_owner();

	for (size_t i = 0; i < lengthof(triggers); i++)
		create_trigger(relid, triggers[i].name, triggers[i].type);
	mm_identity_restore(previous);
}

/* Also those that have been renamed. */
void
mm_triggers_drop(Oid relid)
{
	Oid function = mm_trigger_function();
	ObjectAddresses *doomed = new_object_addresses();
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	SysScanDesc scan = scan_triggers(catalog, relid, relid, NULL);
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);
		ObjectAddress address;

		ObjectAddressSet(address, TriggerRelationId, trigger->oid);
		if (trigger->tgfoid == function && !OidIsValid(trigger->tgparentid))
			add_exact_object_address(&address, doomed);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	performMultipleDeletions(doomed, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}
