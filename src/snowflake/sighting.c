/*
 * sighting.c
 *		What an account says of its dynamic tables.  It only reads.
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "common/lists.h"
#include "common/names.h"
#include "snowflake/client/client.h"
#include "snowflake/sighting.h"

#define LATEST_EPOCH_SECONDS 1e11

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

Sighting *
mm_find_sighting(const List *sightings, const char *name)
{
	foreach_item(Sighting, sighting, sightings)
	{
		if (strcmp(sighting->name, name) == 0)
			return sighting;
	}
	return NULL;
}

static List *
show_tables(const Account *account, const RemoteName *schema,
			Answer (*ask)(const Account *, const char *))
{
	char *show =
		psprintf("SHOW DYNAMIC TABLES IN SCHEMA %s", mm_snowflake_quote_schema(schema));
	Answer answer = ask(account, show);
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

/*
 * One page of Snowflake's manual has the history cover the account, and another only
 * the database.  So each database is asked, and each row says whose it is.  It takes a
 * warehouse, and more privileges than SHOW.
 */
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
		RemoteName name = {database ? mm_answer_value(&answer, row, "database_name")
									: NULL,
						   mm_answer_value(&answer, row, "schema_name"),
						   mm_answer_value(&answer, row, "name")};
		Sighting *sighting =
			name.schema && name.table
				? mm_find_sighting(sightings, mm_snowflake_quote_name(&name))
				: NULL;

		if (sighting != NULL)
			add_error(sighting, &answer, row);
	}
}

/* A schema that is not there, or not visible, has no tables. */
List *
mm_sightings(const Account *account, const List *names)
{
	List *sightings = NIL;
	List *schemas = NIL;
	List *databases = NIL;

	foreach_item(RemoteName, name, names)
	{
		List *found;

		if (mm_names_contain(schemas, mm_snowflake_quote_schema(name)))
			continue;
		schemas = lappend(schemas, mm_snowflake_quote_schema(name));
		found = show_tables(account, name, mm_client_query_if_exists);
		sightings = list_concat(sightings, found);
		if (found != NIL)
			databases = list_append_unique(
				databases, makeString(name->database ? name->database : ""));
	}
	foreach_item(String, database, databases)
		add_errors(account, database->sval[0] ? database->sval : NULL, sightings);
	return sightings;
}

bool
mm_table_is_absent(const Account *account, const RemoteName *name)
{
	return mm_find_sighting(show_tables(account, name, mm_client_query),
							mm_snowflake_quote_name(name)) == NULL;
}
