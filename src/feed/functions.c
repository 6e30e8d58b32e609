/*
 * functions.c
 *		managed.create_feed, drop_feed and read_feed.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "catalog/pointers.h"
#include "common/call.h"
#include "common/compat.h"
#include "common/locks.h"
#include "feed/destination.h"
#include "feed/follow.h"
#include "feed/read.h"
#include "refresh/apply/queue.h"
#include "refresh/refresh.h"
#include "refresh/rows/json.h"
#include "store/store.h"

PG_FUNCTION_INFO_V1(mm_sql_create_feed);
PG_FUNCTION_INFO_V1(mm_sql_drop_feed);
PG_FUNCTION_INFO_V1(mm_sql_read_feed);

static void
require_new_name(const char *name)
{
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_NAME),
				 errmsg("the name of a feed must have 1 to %d bytes", NAMEDATALEN - 1)));
	if (mm_catalog_feed(name) != NULL)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_OBJECT),
						errmsg("feed \"%s\" already exists", name)));
}

Datum
mm_sql_create_feed(PG_FUNCTION_ARGS)
{
	Feed *feed = &(Feed){
		.name = mm_required_text(fcinfo, 0, "name"),
		.environment = mm_environment_name(mm_required_text(fcinfo, 2, "environment")),
		.role = GetUserNameFromId(GetUserId(), false),
		.search_path = pstrdup(GetConfigOption("search_path", false, false)),
		.destination = PG_ARGISNULL(3) ? InvalidOid : PG_GETARG_OID(3)};
	Version *version;
	List *columns;

	PreventCommandIfReadOnly("managed.create_feed()");
	mm_require_read_committed("create a feed");
	mm_lock(LOCK_DEPLOYMENT, 0, ExclusiveLock);
	require_new_name(feed->name);
	version =
		mm_feed_hold_version(mm_required_text(fcinfo, 1, "model"), feed->environment);
	feed->model = version->model;
	feed->version_id = version->id;
	columns = mm_store_visible_columns(mm_store_open(version));
	if (!PG_ARGISNULL(3))
		mm_destination_check(feed->destination, columns);

	/* A refresh that is under way has not seen the feed, and must end before it begins.
	 */
	mm_lock(LOCK_FEEDING, version->id, ExclusiveLock);
	mm_catalog_add_feed(feed);
	feed = mm_catalog_feed(feed->name);
	mm_queue_create(feed, mm_model_from_jsonb(version->definition), columns);
	mm_queue_announce(feed);
	PG_RETURN_VOID();
}

/* Reading takes rows away, so it is for the feed's role alone. */
static void
require_feed_role(const Feed *feed)
{
	Oid role = get_role_oid(feed->role, true);

	if (!superuser() && !(OidIsValid(role) && member_can_set_role(GetUserId(), role)))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for feed \"%s\"", feed->name),
				 errdetail("Only members of its role \"%s\" may do this.", feed->role)));
}

/* Waits for any other reader.  Returns NULL if there is no such feed. */
static Feed *
lock_feed(const char *name, bool missing_ok)
{
	Feed *feed = mm_catalog_feed(name);

	if (feed != NULL)
		require_feed_role(feed);
	if (feed != NULL && mm_catalog_lock_cursor(feed->id, true))
		return feed;
	ereport(
		missing_ok ? NOTICE : ERROR,
		(errcode(missing_ok ? ERRCODE_SUCCESSFUL_COMPLETION : ERRCODE_UNDEFINED_OBJECT),
		 errmsg(missing_ok ? "feed \"%s\" does not exist, skipping"
						   : "feed \"%s\" does not exist",
				name)));
	return NULL;
}

Datum
mm_sql_drop_feed(PG_FUNCTION_ARGS)
{
	char *name = mm_required_text(fcinfo, 0, "name");

	mm_require_argument(fcinfo, 1, "if_exists");
	PreventCommandIfReadOnly("managed.drop_feed()");
	mm_require_read_committed("drop a feed");
	if (lock_feed(name, PG_GETARG_BOOL(1)) == NULL)
		PG_RETURN_VOID();
	mm_lock(LOCK_DEPLOYMENT, 0, ExclusiveLock);
	mm_feed_drop(mm_catalog_feed(name));
	PG_RETURN_VOID();
}

/*
 * A consumer finds the row to remove by comparing it with one that came earlier, perhaps
 * in a session with other settings.  So a value is always spelled the same way.
 */
static void
fix_formats(void)
{
	mm_identity_set("TimeZone", "UTC");
	mm_identity_set("DateStyle", "ISO, MDY");
	mm_identity_set("IntervalStyle", "postgres");
	mm_identity_set("extra_float_digits", "1");
	mm_identity_set("bytea_output", "hex");
}

static void
return_entries(FunctionCallInfo fcinfo, const FeedRead *read)
{
	int visible = list_length(read->columns);
	JsonShape *shape = mm_json_shape(mm_describe_columns(read->columns));
	TupleTableSlot *entry =
		MakeSingleTupleTableSlot(read->entries->desc, &TTSOpsMinimalTuple);
	MemoryContext row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
	int level = NewGUCNestLevel();

	fix_formats();
	while (tuplestore_gettupleslot(read->entries->rows, true, false, entry))
	{
		MemoryContext previous = MemoryContextSwitchTo(row_memory);

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(entry);
		mm_return_row(
			fcinfo, (Argument){INT8OID, entry->tts_values[visible]},
			(Argument){INT4OID, entry->tts_values[visible + 1]},
			mm_arg_jsonb(mm_row_as_jsonb(shape, entry->tts_values, entry->tts_isnull)));
		MemoryContextSwitchTo(previous);
		MemoryContextReset(row_memory);
	}
	AtEOXact_GUC(false, level);
	ExecDropSingleTupleTableSlot(entry);
}

Datum
mm_sql_read_feed(PG_FUNCTION_ARGS)
{
	Feed *feed;
	FeedRead *read;

	PreventCommandIfReadOnly("managed.read_feed()");
	feed = lock_feed(mm_required_text(fcinfo, 0, "name"), false);
	if (OidIsValid(feed->destination))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot read feed \"%s\", which has a destination", feed->name),
				 errhint("Read the destination, or create another feed.")));
	InitMaterializedSRF(fcinfo, 0);
	read = mm_feed_take(feed);
	if (read == NULL)
		return (Datum) 0;
	if (read->starts_over)
		mm_return_row(fcinfo, mm_arg_int64(read->feed->position),
					  (Argument){INT4OID, Int32GetDatum(0)}, mm_arg_jsonb(NULL));
	return_entries(fcinfo, read);
	mm_rows_free(read->entries);
	return (Datum) 0;
}
