/*
 * drift.c
 *		A target's dynamic tables as they are, beside what they should be.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/attempt.h"
#include "common/lists.h"
#include "snowflake/clauses.h"
#include "snowflake/drift.h"

typedef struct LagText
{
	const char *text;
	int64 microseconds;
} LagText;

static void
parse_lag(void *arg)
{
	LagText *lag = arg;
	Datum interval = DirectFunctionCall3(interval_in, CStringGetDatum(lag->text),
										 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	double seconds = DatumGetFloat8(
		DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval));

	lag->microseconds = (int64) Min(Max(seconds, 0), PG_INT32_MAX) * USECS_PER_SEC;
}

/* Snowflake reports '90 minutes' as '1 hour 30 minutes'.  Zero if it cannot be read. */
static int64
read_lag(const char *reported)
{
	LagText lag = {reported};

	if (pg_strcasecmp(reported, "DOWNSTREAM") == 0)
		return LAG_DOWNSTREAM;
	return mm_attempt(parse_lag, &lag) == NULL ? lag.microseconds : 0;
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

/* Either may be in double quotes.  Nothing is expected of CURRENT_WAREHOUSE(). */
static bool
is_same_warehouse(const char *reported, const char *set)
{
	return pg_strcasecmp(set, "CURRENT_WAREHOUSE()") == 0 ||
		   pg_strcasecmp(reported, set) == 0 ||
		   pg_strcasecmp(mm_snowflake_quote(reported), set) == 0 ||
		   pg_strcasecmp(reported, mm_snowflake_quote(set)) == 0;
}

static Deviation *
note(Finding *finding, const char *description, const char *remedy)
{
	Deviation *deviation = palloc(sizeof(Deviation));

	*deviation = (Deviation){description, remedy};
	finding->deviations = lappend(finding->deviations, deviation);
	return deviation;
}

static const char *
clause(const Finding *finding, const char *key)
{
	return mm_snowflake_find_clause(mm_snowflake_clauses(&finding->table), key)->text;
}

static void
compare_lag(Finding *finding, const char *reported)
{
	int64 wanted = finding->table.model->target_lag;
	int64 actual = read_lag(reported);
	Deviation *deviation;

	if (actual == (wanted == LAG_DOWNSTREAM ? wanted : wanted - wanted % USECS_PER_SEC))
		return;
	deviation = note(
		finding, psprintf("target_lag is %s, not %s", reported, mm_snowflake_lag(wanted)),
		psprintf("SET %s", clause(finding, "TARGET_LAG")));
	deviation->loosens_lag = wanted == LAG_DOWNSTREAM || (actual > 0 && actual < wanted);
}

/* Snowflake rewrites the keys, so only their presence can be compared. */
static void
compare_clustering(Finding *finding, const char *reported)
{
	bool wanted = finding->table.model->clustered_by != NIL;

	if (wanted && reported[0] == '\0')
		note(finding, "not clustered, but should be", clause(finding, CLUSTER_BY_KEY));
	else if (!wanted && reported[0] != '\0')
		note(finding, psprintf("clustered by %s, but should not be", reported),
			 "DROP CLUSTERING KEY");
}

static void
compare(const Account *account, Finding *finding)
{
	const Sighting *sighting = finding->sighting;
	const Property *property = mm_model_property(finding->table.model, "warehouse");
	const char *warehouse = property ? property->value : account->warehouse;

	if (sighting->target_lag != NULL)
		compare_lag(finding, sighting->target_lag);
	if (sighting->warehouse != NULL && warehouse != NULL &&
		!is_same_warehouse(sighting->warehouse, warehouse))
		note(finding, psprintf("warehouse is %s, not %s", sighting->warehouse, warehouse),
			 psprintf("SET %s", clause(finding, "WAREHOUSE")));
	if (sighting->cluster_by != NULL)
		compare_clustering(finding, sighting->cluster_by);
	if (finding->suspended && !sighting->suspended)
		note(finding, "running, but should be suspended", "SUSPEND");
	else if (!finding->suspended && sighting->suspended)
		note(finding, "suspended, but should be running", "RESUME");
}

/* The RemoteNames of all dynamic tables that the target should have, or has ever had. */
static List *
places(const List *wanted_tables, const Ledger *ledger)
{
	List *names = NIL;

	foreach_item(WantedTable, wanted, wanted_tables)
	{
		if (wanted->table.model->kind == KIND_MANAGED && !wanted->table.preview)
			names = lappend(names, wanted->table.name);
	}
	foreach_item(RemoteObject, object, ledger->objects)
	{
		if (mm_object_is_dynamic(object))
			names = lappend(names, mm_object_table(ledger, object).name);
	}
	return names;
}

static List *
table_names(const List *wanted_tables, const Ledger *ledger, const List *sightings)
{
	List *names = NIL;

	foreach_item(WantedTable, wanted, wanted_tables)
	{
		if (wanted->table.model->kind == KIND_MANAGED && !wanted->table.preview)
			names = lappend(names, pstrdup(wanted->name));
	}
	foreach_item(RemoteObject, object, ledger->objects)
	{
		if (object->exists && mm_object_is_dynamic(object) &&
			!mm_names_contain(names, object->name))
			names = lappend(names, pstrdup(object->name));
	}
	foreach_item(Sighting, sighting, sightings)
	{
		if (!mm_names_contain(names, sighting->name))
			names = lappend(names, pstrdup(sighting->name));
	}
	return names;
}

List *
mm_findings(Account *account)
{
	const Ledger *ledger = mm_ledger_confirmed(account);
	const List *wanted_tables = mm_wanted_tables(account);
	const List *sightings;
	List *findings = NIL;

	mm_account_log_in(account, GetUserId());
	sightings = mm_sightings(account, places(wanted_tables, ledger));
	foreach_item(char, name, table_names(wanted_tables, ledger, sightings))
	{
		const WantedTable *wanted = mm_wanted_table(wanted_tables, name);
		Finding *finding = palloc(sizeof(Finding));

		*finding = (Finding){name, wanted, mm_ledger_find(ledger, name),
							 mm_find_sighting(sightings, name)};
		findings = lappend(findings, finding);
		if (finding->object == NULL)
			continue;
		finding->table =
			wanted ? wanted->table : mm_object_table(ledger, finding->object);

		/* A view stays on a superseded table if the deployment that was to move it
		 * failed. */
		finding->suspended =
			(wanted ? wanted->suspended : !mm_ledger_viewer(finding->object)) ||
			is_meant_to_be_suspended(ledger, finding->object);
		if (finding->sighting != NULL)
			compare(account, finding);
	}
	return findings;
}
