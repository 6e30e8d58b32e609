/*
 * status.c
 *		managed.remote_status: a target's dynamic tables, beside the ledger.
 *
 * It only reads, here and on Snowflake.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"

#include "common/attempt.h"
#include "common/call.h"
#include "common/lists.h"
#include "snowflake/client/client.h"
#include "snowflake/wanted.h"

#define LATEST_EPOCH_SECONDS 1e11

/* A dynamic table as Snowflake describes it. */
typedef struct Sighting
{
	const char *name; /* quoted, as in the ledger */
	const char *target_lag;
	const char *warehouse;
	const char *refresh_mode;
	const char *cluster_by; /* empty for none; NULL if SHOW does not say */
	bool suspended;
	TimestampTz data_timestamp;
	const char *last_error; /* since that timestamp */
	TimestampTz failed_at;
} Sighting;

/* A row of the result.  Any of the three may be missing. */
typedef struct StatusRow
{
	const char *name;
	const WantedTable *wanted;
	const RemoteObject *object;
	const Sighting *sighting;
} StatusRow;

/*
 * The API gives the time since 1970, and maybe an offset after a space.  Its
 * manual says seconds in one place and nanoseconds in another.
 */
static TimestampTz
read_timestamp(const char *text)
{
	char *end = NULL;
	double seconds = text ? strtod(text, &end) : 0;

	if (seconds >= LATEST_EPOCH_SECONDS)
		seconds /= 1e9;
	if (!(seconds > 0 && seconds < LATEST_EPOCH_SECONDS) || (*end != '\0' && *end != ' '))
		return 0;
	return time_t_to_timestamptz(0) + (int64) rint(seconds * USECS_PER_SEC);
}

static Sighting *
find_sighting(const List *sightings, const char *name)
{
	foreach_item(Sighting, sighting, sightings)
	{
		if (strcmp(sighting->name, name) == 0)
			return sighting;
	}
	return NULL;
}

/* A schema that is not there, or not visible, has no tables. */
static List *
show_tables(const Account *account, const RemoteName *schema)
{
	char *show =
		psprintf("SHOW DYNAMIC TABLES IN SCHEMA %s", mm_snowflake_quote_schema(schema));
	Answer answer = mm_client_query_if_exists(account, show);
	List *sightings = NIL;

	foreach_item(List, row, answer.rows)
	{
		RemoteName name = {schema->database, schema->schema,
						   mm_answer_value(&answer, row, "name")};
		const char *state = mm_answer_value(&answer, row, "scheduling_state");
		Sighting *sighting;

		if (name.table == NULL)
			continue;
		sighting = palloc(sizeof(Sighting));
		*sighting = (Sighting){
			.name = mm_snowflake_quote_name(&name),
			.target_lag = mm_answer_value(&answer, row, "target_lag"),
			.warehouse = mm_answer_value(&answer, row, "warehouse"),
			.refresh_mode = mm_answer_value(&answer, row, "refresh_mode"),
			.cluster_by = mm_answer_value(&answer, row, "cluster_by"),
			.suspended = state != NULL && pg_strcasecmp(state, "SUSPENDED") == 0,
			.data_timestamp =
				read_timestamp(mm_answer_value(&answer, row, "data_timestamp")),
		};
		sightings = lappend(sightings, sighting);
	}
	return sightings;
}

/* A failure counts until the table has been refreshed beyond it. */
static void
add_error(Sighting *sighting, const Answer *history, const List *row)
{
	const char *state = mm_answer_value(history, row, "state");
	const char *message = mm_answer_value(history, row, "state_message");
	TimestampTz when = read_timestamp(mm_answer_value(history, row, "data_timestamp"));

	if (when == 0)
		when = sighting->data_timestamp;
	if (when < Max(sighting->data_timestamp, sighting->failed_at))
		return;
	sighting->last_error = message != NULL && message[0] != '\0' ? message : state;
	if (state != NULL && strcmp(state, "SUCCEEDED") == 0)
		sighting->last_error = NULL;
	sighting->failed_at = when;
}

/* Reading the history takes a warehouse and more privileges than SHOW. */
static void
add_errors(const Account *account, char *database, List *sightings)
{
	Answer answer = mm_client_try_query(
		account,
		psprintf(
			"SELECT * FROM TABLE(%s%sINFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY("
			"ERROR_ONLY => TRUE, RESULT_LIMIT => 10000))",
			database ? mm_snowflake_quote(database) : "", database ? "." : ""));

	if (answer.outcome != OUTCOME_SUCCEEDED)
		ereport(WARNING,
				(errmsg("could not read the refresh history of target \"%s\": %s",
						account->target, answer.error)));
	foreach_item(List, row, answer.rows)
	{
		RemoteName name = {database, mm_answer_value(&answer, row, "schema_name"),
						   mm_answer_value(&answer, row, "name")};
		Sighting *sighting =
			name.schema && name.table
				? find_sighting(sightings, mm_snowflake_quote_name(&name))
				: NULL;

		if (sighting != NULL)
			add_error(sighting, &answer, row);
	}
}

/* Adds it unless it is there. */
static bool
is_first(List **seen, const char *name)
{
	if (mm_names_contain(*seen, name))
		return false;
	*seen = lappend(*seen, pstrdup(name));
	return true;
}

/* Of every schema in which the target has ever had a table of ours. */
static List *
look(const Ledger *ledger)
{
	const Account *account = ledger->account;
	List *sightings = NIL;
	List *schemas = NIL;
	List *databases = NIL;

	foreach_item(RemoteObject, object, ledger->objects)
	{
		RemoteName *name;

		if (!mm_object_is_dynamic(object))
			continue;
		name = mm_snowflake_physical_name(object->model, object->creation->version, false,
										  account->database);
		if (is_first(&schemas, mm_snowflake_quote_schema(name)))
			sightings = list_concat(sightings, show_tables(account, name));
		(void) is_first(&databases, name->database ? name->database : "");
	}
	foreach_item(char, database, sightings ? databases : NIL)
		add_errors(account, database[0] ? database : NULL, sightings);
	return sightings;
}

typedef struct LagText
{
	const char *text;
	Datum interval;
} LagText;

static void
parse_lag(void *arg)
{
	LagText *lag = arg;

	lag->interval = DirectFunctionCall3(interval_in, CStringGetDatum(lag->text),
										ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

/* Snowflake reports '90 minutes' as '1 hour 30 minutes'. */
static bool
is_same_lag(const char *reported, const char *set)
{
	LagText a = {reported};
	LagText b = {set};

	return pg_strcasecmp(reported, set) == 0 ||
		   (mm_attempt(parse_lag, &a) == NULL && mm_attempt(parse_lag, &b) == NULL &&
			DatumGetBool(DirectFunctionCall2(interval_eq, a.interval, b.interval)));
}

/* Suspension spreads downstream. */
static bool
is_meant_to_be_suspended(const Ledger *ledger, const RemoteObject *object)
{
	foreach_item(RemoteObject, other, ledger->objects)
	{
		if (other->exists && other->suspended &&
			(other == object || list_member_ptr(mm_ledger_readers(other), object)))
			return true;
	}
	return false;
}

static void
note(StringInfo drift, const char *difference)
{
	appendStringInfo(drift, "%s%s", drift->len > 0 ? "; " : "", difference);
}

/* Either may be in double quotes.  Nothing is expected of CURRENT_WAREHOUSE(). */
static bool
is_same_warehouse(const char *reported, const char *set)
{
	return pg_strcasecmp(set, "CURRENT_WAREHOUSE()") == 0 ||
		   pg_strcasecmp(reported, set) == 0 ||
		   pg_strcasecmp(mm_snowflake_quote(reported), set) == 0 ||
		   pg_strcasecmp(reported, mm_snowflake_quote(set)) == 0;
}

/* Snowflake rewrites the keys, so only their presence can be compared. */
static void
compare_clustering(StringInfo drift, const Model *model, const char *reported)
{
	if (reported == NULL || (reported[0] == '\0') == (model->clustered_by == NIL))
		return;
	note(drift, reported[0] == '\0'
					? "not clustered, but should be"
					: psprintf("clustered by %s, but should not be", reported));
}

static void
compare_properties(StringInfo drift, const Account *account, const Model *model,
				   const Sighting *sighting)
{
	const Property *property = mm_model_property(model, "warehouse");
	const char *warehouse = property ? property->value : account->warehouse;
	const char *lag = mm_snowflake_lag(model->target_lag);

	if (sighting->target_lag != NULL && !is_same_lag(sighting->target_lag, lag))
		note(drift, psprintf("target_lag is %s, not %s", sighting->target_lag, lag));
	if (sighting->warehouse != NULL && warehouse != NULL &&
		!is_same_warehouse(sighting->warehouse, warehouse))
		note(drift, psprintf("warehouse is %s, not %s", sighting->warehouse, warehouse));
	compare_clustering(drift, model, sighting->cluster_by);
}

static char *
describe_drift(const Ledger *ledger, const StatusRow *row)
{
	bool suspended;
	StringInfoData drift;

	if (row->sighting == NULL)
		return row->object ? "missing from the account" : "not pushed yet";
	if (row->object == NULL)
		return "not in the catalog";

	initStringInfo(&drift);
	compare_properties(&drift, ledger->account,
					   row->wanted ? row->wanted->table.model : row->object->model,
					   row->sighting);
	suspended = row->wanted == NULL || row->wanted->suspended ||
				is_meant_to_be_suspended(ledger, row->object);
	if (row->sighting->suspended != suspended)
		note(&drift, suspended ? "running, but should be suspended"
							   : "suspended, but should be running");
	return drift.len > 0 ? drift.data : NULL;
}

static const char *
state_of(const Sighting *sighting)
{
	if (sighting == NULL)
		return "missing";
	if (sighting->suspended)
		return "suspended";
	if (sighting->last_error != NULL)
		return "failing";
	return sighting->data_timestamp ? "active" : "uninitialized";
}

static void
put_row(FunctionCallInfo fcinfo, const Ledger *ledger, const StatusRow *row)
{
	const Sighting *seen = row->sighting ? row->sighting : &(Sighting){0};
	const OutboxEntry *creation = row->object ? row->object->creation : &(OutboxEntry){0};
	Argument lag = mm_arg_interval(GetCurrentTimestamp() - seen->data_timestamp);

	lag.isnull = seen->data_timestamp == 0;
	mm_return_row(
		fcinfo,
		mm_arg_text(row->wanted ? row->wanted->table.model->name : creation->model),
		mm_arg_text(row->wanted ? row->wanted->version : creation->version),
		mm_arg_text(state_of(row->sighting)), mm_arg_text(seen->target_lag), lag,
		mm_arg_timestamp(seen->data_timestamp), mm_arg_text(seen->refresh_mode),
		mm_arg_text(seen->last_error), mm_arg_text(describe_drift(ledger, row)),
		mm_arg_text(row->name));
}

/* Wanted tables come first, then superseded ones, then those of nobody we know. */
static List *
table_names(const List *wanted_tables, const Ledger *ledger, const List *sightings)
{
	List *names = NIL;

	foreach_item(WantedTable, wanted, wanted_tables)
	{
		if (wanted->table.model->kind == KIND_MANAGED && !wanted->table.preview)
			(void) is_first(&names, wanted->name);
	}
	foreach_item(RemoteObject, object, ledger->objects)
	{
		if (object->exists && mm_object_is_dynamic(object))
			(void) is_first(&names, object->name);
	}
	foreach_item(Sighting, sighting, sightings)
		(void) is_first(&names, sighting->name);
	return names;
}

PG_FUNCTION_INFO_V1(mm_sql_remote_status);

Datum
mm_sql_remote_status(PG_FUNCTION_ARGS)
{
	Account *account = mm_account(text_to_cstring(PG_GETARG_TEXT_PP(0)), GetUserId());
	const Ledger *ledger = mm_ledger_confirmed(account);
	const List *wanted_tables = mm_wanted_tables(account);
	const List *sightings;

	InitMaterializedSRF(fcinfo, 0);
	mm_account_log_in(account, GetUserId());
	sightings = look(ledger);
	foreach_item(char, name, table_names(wanted_tables, ledger, sightings))
	{
		StatusRow row = {name, mm_wanted_table(wanted_tables, name),
						 mm_ledger_find(ledger, name), find_sighting(sightings, name)};

		put_row(fcinfo, ledger, &row);
	}
	return (Datum) 0;
}
