/*
 * retention.c
 *		Keeping a version's own changes, for time travel.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "catalog/progress.h"
#include "common/command.h"
#include "refresh/apply/retention.h"
#include "refresh/binding/storage.h"
#include "refresh/rows/execute.h"
#include "store/store.h"

#define AT_COLUMN HIDDEN_PREFIX "at"

static bool
retains(const Job *job)
{
	return job->model->retention_days > 0 && !job->version->preview;
}

static List *
entry_columns(List *columns)
{
	static Column at = {AT_COLUMN, TIMESTAMPTZOID, -1, InvalidOid};
	static Column weight = {WEIGHT_COLUMN, INT4OID, -1, InvalidOid};

	return list_concat_copy(columns, list_make2(&at, &weight));
}

Oid
mm_retention_table(const Version *version, List *columns)
{
	Oid relid = mm_store_relation(mm_retention_table_name(version));

	if (version->preview || !OidIsValid(relid) ||
		!mm_same_columns(mm_store_columns(relid), entry_columns(columns)))
		return InvalidOid;
	return relid;
}

TimestampTz
mm_retention_limit(const Model *model, TimestampTz now)
{
	return now - Min(model->retention_days, now / USECS_PER_DAY) * USECS_PER_DAY;
}

static void
create_table(const Job *job, const char *name, List *columns)
{
	Oid relid = mm_store_create_table(name, entry_columns(columns),
									  get_role_oid(job->model->role, false), 100);

	mm_command_as_extension_owner("CREATE INDEX ON %s (" AT_COLUMN ")",
								  mm_relation_name(relid));
}

/* No refresh waits for a reader or a dump, so the table may be left to a later one. */
static void
stop_retaining(const Version *version, const char *name)
{
	Oid relid = mm_store_relation(name);

	if (!OidIsValid(relid))
		return;
	mm_catalog_set_retained_since(version->id, 0);
	if (ConditionalLockRelationOid(relid, AccessExclusiveLock))
		mm_storage_drop(name);
}

/*
 * A table is replaced when its visible columns change, and its past goes with it. Entries
 * from before a pause can stay, since they are older than any instant that may be asked
 * for.
 */
static void
keep_retaining(const Job *job, const char *name, List *columns)
{
	const Version *version = job->version;
	bool suits = !job->is_new && OidIsValid(mm_retention_table(version, columns));

	if (!suits)
	{
		mm_storage_drop(name);
		create_table(job, name, columns);
	}
	if (!suits || mm_catalog_retained_since(version->id) == 0)
		mm_catalog_set_retained_since(version->id, version->data_timestamp);
}

void
mm_retention_provide(Job *job, List *columns)
{
	char *name = mm_retention_table_name(job->version);

	if (retains(job))
		keep_retaining(job, name, columns);
	else if (!job->version->preview)
		stop_retaining(job->version, name);
}

static Writer *
open_table(const Job *job)
{
	List *columns = job->binding->resolution->analysis->columns;
	int width = list_length(entry_columns(columns));

	return mm_writer_open(mm_retention_table(job->version, columns), width, width);
}

/* The first rows are where the past begins, and need no entries. */
Writer *
mm_retention_open(const Job *job)
{
	return retains(job) && !job->is_new ? open_table(job) : NULL;
}

void
mm_retention_add(Writer *retained, TupleTableSlot *row, int weight, TimestampTz at)
{
	int visible = mm_writer_desc(retained)->natts - 2;
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	memcpy(values, row->tts_values, sizeof(Datum) * visible);
	memcpy(nulls, row->tts_isnull, visible);
	values[visible] = TimestampTzGetDatum(at);
	values[visible + 1] = Int32GetDatum(weight);
	nulls[visible] = nulls[visible + 1] = false;
	mm_writer_insert(retained, 0, values, nulls);
}

static void
delete_entry(Datum *values, bool *nulls, void *retained)
{
	mm_writer_delete(retained, (ItemPointer) DatumGetPointer(values[0]));
}

static void
delete_until(const Job *job, TimestampTz limit)
{
	Identity previous = mm_become_model(job->model);
	Writer *retained = open_table(job);
	char *table =
		quote_qualified_identifier(DATA_SCHEMA, mm_retention_table_name(job->version));

	mm_identity_set("enable_seqscan", "off");
	mm_execute_sql(
		psprintf("SELECT ctid FROM %s WHERE " AT_COLUMN " OPERATOR(pg_catalog.<) %s",
				 table,
				 quote_literal_cstr(JsonEncodeDateTime(NULL, TimestampTzGetDatum(limit),
													   TIMESTAMPTZOID, NULL))),
		create_queryEnv(), &(Consumer){NULL, 0, delete_entry, retained});
	mm_writer_close(retained);
	mm_identity_restore(previous);
}

void
mm_retention_trim(const Job *job)
{
	TimestampTz now = job->outcome->data_timestamp;
	TimestampTz limit = mm_retention_limit(job->model, now);

	if (!retains(job))
		return;
	if (job->is_new)
		mm_catalog_set_retained_since(job->version->id, now);
	else if (limit > mm_catalog_retained_since(job->version->id))
	{
		delete_until(job, limit);
		mm_catalog_set_retained_since(job->version->id, limit);
	}
}
