/*
 * travel.c
 *		managed.at and managed.changes.
 *
 * Both read the tables directly, under the statement's MVCC snapshot, for anybody
 * who may read the model's view.  They lock that view as its readers do.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/dependents.h"
#include "catalog/pointers.h"
#include "catalog/progress.h"
#include "common/call.h"
#include "common/lists.h"
#include "refresh/apply/retention.h"
#include "refresh/rows/json.h"
#include "refresh/rows/rowset.h"
#include "refresh/rows/tail.h"
#include "store/access.h"
#include "store/pointer.h"
#include "store/store.h"

typedef struct PastRead
{
	FunctionCallInfo fcinfo;
	TimestampTz instant;
	Oid table;
	Oid retained; /* InvalidOid if no refresh has had anything to retain yet */
	TupleDesc visible;
	Netting *netting;
	JsonShape *json;
	MemoryContext row_memory;
} PastRead;

static void
require_retained(const Version *version, const Model *model, TimestampTz instant)
{
	TimestampTz now = GetCurrentTransactionStartTimestamp();
	TimestampTz since = mm_catalog_retained_since(version->id);
	TimestampTz earliest =
		Max(since ? since : version->data_timestamp, mm_retention_limit(model, now));

	if (version->data_timestamp == 0)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("model \"%s\" has not been refreshed yet", model->name)));
	if (instant < earliest)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("model \"%s\" is retained only back to %s", model->name,
							   timestamptz_to_str(earliest)),
						errhint("Its data_retention_time_in_days is %d.",
								model->retention_days)));
}

static void
report_overtaken(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			 errmsg("could not read the past of a model that changed concurrently"),
			 errdetail("Its view or one of its tables was replaced meanwhile."),
			 errhint("Run the transaction again.")));
}

/*
 * Under REPEATABLE READ we read the version's row as of an older MVCC snapshot, but
 * find relations by name as they are now.  If one has been replaced or its columns
 * have changed since, the two do not fit together.
 */
static Oid
hold(const char *schema, const char *name)
{
	Oid relid = mm_store_hold(schema, name);
	int columns;

	if (IsolationUsesXactSnapshot() &&
		(mm_catalog_relation_in_snapshot(schema, name, &columns) != relid ||
		 columns != list_length(mm_store_columns(relid))))
		report_overtaken();
	return relid;
}

/* Each lock keeps still what is read after it: first the pointer, then the progress. */
static Version *
hold_version(const Model *model, const char *environment)
{
	Version *version;

	(void) hold(mm_pointer_schema(model, environment), model->table);
	version = mm_require_version(mm_catalog_pointed_version(model->name, environment));
	(void) hold(DATA_SCHEMA, version->relation);
	(void) hold(DATA_SCHEMA, mm_retention_table_name(version));
	return mm_require_version(version->id);
}

static PastRead
open_retained(FunctionCallInfo fcinfo, const Model *model, const char *environment)
{
	Version *version = hold_version(model, environment);
	Oid view = mm_pointer_find(model, environment);
	PastRead past = {fcinfo, PG_GETARG_TIMESTAMPTZ(1),
					 mm_store_relation(version->relation), InvalidOid};
	List *columns;

	mm_access_require_view(model, environment);
	if (version->kind == KIND_VIEW || !OidIsValid(past.table))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("model \"%s\" has no table, and so no past", version->model)));
	require_retained(version, mm_model_from_jsonb(version->definition), past.instant);

	columns = mm_store_visible_columns(past.table);
	if (!mm_same_columns(columns, mm_store_columns(view)) ||
		!mm_same_columns(
			columns, list_truncate(mm_store_columns(past.table), list_length(columns))))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the table or view of model \"%s\" has been altered",
							   version->model),
						errhint("Refresh the model to restore it.")));
	past.visible = mm_describe_columns(columns);
	past.row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
	past.retained = mm_retention_table(version, columns);
	return past;
}

static TimestampTz
entry_time(const PastRead *past, const TupleTableSlot *entry)
{
	return DatumGetTimestampTz(entry->tts_values[past->visible->natts]);
}

static int
entry_weight(const PastRead *past, const TupleTableSlot *entry)
{
	return DatumGetInt32(entry->tts_values[past->visible->natts + 1]);
}

static void
scan_later_entries(PastRead *past, StoredCallback callback)
{
	if (OidIsValid(past->retained))
		mm_scan_tail(past->retained, (AttrNumber) (past->visible->natts + 1),
					 past->instant, callback, past);
}

static bool
add_current_row(TupleTableSlot *row, void *arg)
{
	mm_netting_add(((PastRead *) arg)->netting, NULL, row->tts_values, row->tts_isnull, 1,
				   NULL);
	return true;
}

static bool
undo_later_entry(TupleTableSlot *entry, void *arg)
{
	PastRead *past = arg;

	mm_netting_add(past->netting, NULL, entry->tts_values, entry->tts_isnull,
				   -entry_weight(past, entry), NULL);
	return true;
}

static void
return_copies(const NetRow *row, void *arg)
{
	ReturnSetInfo *result = arg;

	for (int64 copy = 0; copy < row->weight; copy++)
		tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

/* Naming a view's type takes no lock, so a deployment may have dropped it since. */
static Oid
hold_relation_of_type(Oid type)
{
	Oid relid = get_typ_typrelid(type);

	if (OidIsValid(relid))
		LockRelationOid(relid, AccessShareLock);
	if (!SearchSysCacheExists1(TYPEOID, ObjectIdGetDatum(type)))
		report_overtaken();
	return relid;
}

static LocalPointer *
pointer_of_type(Oid type)
{
	LocalPointer *pointer = mm_pointer_of_view(hold_relation_of_type(type));

	if (pointer != NULL)
		return pointer;
	ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("%s is not a deployed model", format_type_be(type)),
					errhint("Pass the model as in NULL::sales.by_customer.")));
}

PG_FUNCTION_INFO_V1(mm_sql_at);

Datum
mm_sql_at(PG_FUNCTION_ARGS)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	LocalPointer *pointer;
	PastRead past;

	mm_require_argument(fcinfo, 1, "instant");
	pointer = pointer_of_type(type);
	past = open_retained(fcinfo, pointer->model, pointer->environment);
	InitMaterializedSRF(fcinfo, 0);
	past.netting = mm_netting_begin(past.visible, past.visible->natts);
	mm_scan_table(past.table, add_current_row, &past);
	scan_later_entries(&past, undo_later_entry);
	mm_netting_finish(past.netting, return_copies, fcinfo->resultinfo);
	return (Datum) 0;
}

static bool
return_later_entry(TupleTableSlot *entry, void *arg)
{
	PastRead *past = arg;
	MemoryContext previous = MemoryContextSwitchTo(past->row_memory);

	mm_return_row(
		past->fcinfo, mm_arg_timestamp(entry_time(past, entry)),
		(Argument){INT4OID, Int32GetDatum(entry_weight(past, entry)), false},
		mm_arg_jsonb(mm_row_as_jsonb(past->json, entry->tts_values, entry->tts_isnull)));
	MemoryContextSwitchTo(previous);
	MemoryContextReset(past->row_memory);
	return true;
}

PG_FUNCTION_INFO_V1(mm_sql_changes);

Datum
mm_sql_changes(PG_FUNCTION_ARGS)
{
	char *environment = mm_environment_name(mm_required_text(fcinfo, 2, "environment"));
	int id =
		mm_catalog_pointed_version(mm_required_text(fcinfo, 0, "model"), environment);
	Model *model = mm_model_from_jsonb(mm_require_version(id)->definition);
	PastRead past;

	mm_require_argument(fcinfo, 1, "since");
	past = open_retained(fcinfo, model, environment);
	InitMaterializedSRF(fcinfo, 0);
	past.json = mm_json_shape(past.visible);
	scan_later_entries(&past, return_later_entry);
	return (Datum) 0;
}
