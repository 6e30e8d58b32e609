/*
 * schedule.c
 *		What the workers read and write in the catalog.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/schedule.h"
#include "catalog/statement.h"
#include "common/lists.h"

#define LIVE_VERSIONS(join)                                                               \
	"SELECT v.id, v.model, v.kind, v.parents, v.target_lag, v.created_at,"                \
	"       to_regrole(quote_ident(v.definition ->> 'role'))::oid AS role,"               \
	"       v.suspended OR managed_internal.too_many_failures(p.failures) AS suspended,"  \
	"       CASE WHEN v.kind = 'FULL' THEN v.definition END AS definition,"               \
	"       p.data_timestamp, p.last_duration, p.reads_sources, p.last_error, p.failures" \
	" FROM managed_internal.versions v"                                                   \
	" JOIN managed_internal.progress p ON " join                                          \
	" WHERE v.retired_at IS NULL AND NOT v.preview"

#define LIVE_VERSION                                                                     \
	LIVE_VERSIONS("p.ctid = (SELECT managed_internal.progress_place($1))")               \
	" AND v.id = $1"

static LiveVersion *
live_version(const Row *row)
{
	LiveVersion *version = palloc0(sizeof(LiveVersion));

	version->id = (int) mm_row_int64(row, "id");
	version->model = mm_row_text(row, "model");
	version->kind = mm_model_kind_from_name(mm_row_text(row, "kind"));
	version->role = (Oid) mm_row_int64(row, "role");
	version->parents = mm_row_ids(row, "parents");
	version->definition = mm_row_jsonb(row, "definition");
	version->target_lag = mm_row_interval(row, "target_lag");
	version->created_at = mm_row_timestamp(row, "created_at");
	version->refreshed_at = mm_row_timestamp(row, "data_timestamp");
	version->last_duration = mm_row_interval(row, "last_duration");
	version->reads_sources = mm_row_bool(row, "reads_sources");
	version->last_error = mm_row_text(row, "last_error");
	version->failures = (int) mm_row_int64(row, "failures");
	version->suspended = mm_row_bool(row, "suspended");
	return version;
}

List *
mm_catalog_live_versions(void)
{
	List *rows = mm_catalog_run(LIVE_VERSIONS("p.version_id = v.id") " ORDER BY v.id");
	List *versions = NIL;

	foreach_item(Row, row, rows)
		versions = lappend(versions, live_version(row));
	return versions;
}

/* $2 is this database. */
#define ROLE_TIMEOUT(role)                                                               \
	"(SELECT split_part(setting, '=', 2)"                                                \
	" FROM pg_db_role_setting, unnest(setconfig) AS setting"                             \
	" WHERE setrole = " role " AND setdatabase IN (0, $2)"                               \
	"   AND starts_with(setting, 'managed_models.refresh_timeout=')"                     \
	" ORDER BY setdatabase DESC LIMIT 1) AS role_timeout"

LiveVersion *
mm_catalog_live_version(int id)
{
	List *rows =
		mm_catalog_run("SELECT *, " ROLE_TIMEOUT("role") " FROM (" LIVE_VERSION ") v",
					   mm_arg_int64(id), mm_arg_oid(MyDatabaseId));
	LiveVersion *version;

	if (rows == NIL)
		return NULL;
	version = live_version(linitial(rows));
	version->role_timeout = mm_row_text(linitial(rows), "role_timeout");
	return version;
}

char *
mm_catalog_role_timeout(Oid role)
{
	List *rows = mm_catalog_run("SELECT " ROLE_TIMEOUT("$1"), mm_arg_oid(role),
								mm_arg_oid(MyDatabaseId));

	return mm_row_text(linitial(rows), "role_timeout");
}

List *
mm_catalog_version_ids(void)
{
	List *rows =
		mm_catalog_run("SELECT array_agg(id) AS ids FROM managed_internal.versions");

	return mm_row_ids(linitial(rows), "ids");
}

bool
mm_catalog_set_failure(int id, const char *error, int failures)
{
	List *rows = mm_catalog_run(
		"UPDATE managed_internal.progress SET last_error = $2, failures = $3,"
		"  failed_refreshes = failed_refreshes + ($2 IS NOT NULL)::int"
		" WHERE version_id = $1"
		" RETURNING managed_internal.too_many_failures(failures) AS suspended",
		mm_arg_int64(id), mm_arg_text(error), mm_arg_int64(failures));

	return rows != NIL && mm_row_bool(linitial(rows), "suspended");
}

List *
mm_catalog_bloated_tables(void)
{
	List *rows = mm_catalog_run(
		"SELECT oid FROM pg_class"
		" WHERE relnamespace = 'managed_internal'::regnamespace AND relkind = 'r'"
		"   AND pg_stat_get_dead_tuples(oid) > 1000 + pg_stat_get_live_tuples(oid) / 5");

	return mm_rows_oids(rows, "oid");
}

bool
mm_catalog_has_prepared(void)
{
	return mm_catalog_run("SELECT 1 FROM pg_prepared_xact() WHERE dbid = $1",
						  mm_arg_oid(MyDatabaseId)) != NIL;
}

char *
mm_catalog_stored_settings(void)
{
	List *rows = mm_catalog_run(
		"SELECT ARRAY(SELECT unnest(setconfig) FROM pg_db_role_setting"
		"             WHERE setdatabase IN (0, $1) AND setrole IN (0, $2)) AS settings",
		mm_arg_oid(MyDatabaseId), mm_arg_oid(GetSessionUserId()));

	return mm_row_text(linitial(rows), "settings");
}
