/*
 * sharing.c
 *		What one role has of another's models.
 */
#include "postgres.h"

#include "catalog/sharing.h"
#include "catalog/statement.h"
#include "common/lists.h"

bool
mm_catalog_was_in_prod(const char *target, int snapshot_id)
{
	return mm_catalog_run("SELECT FROM managed_internal.deployments"
						  " WHERE target = $1 AND environment = 'prod'"
						  "   AND $2 = ANY (snapshots) ORDER BY id DESC LIMIT 1",
						  mm_arg_text(target), mm_arg_int64(snapshot_id)) != NIL;
}

List *
mm_catalog_deployers(const char *target, const char *environment)
{
	List *rows = mm_catalog_run(
		"SELECT array_agg(DISTINCT deployed_by) AS roles FROM managed_internal.deployers"
		" WHERE target = $1 AND environment = $2",
		mm_arg_text(target), mm_arg_text(environment));

	return mm_row_texts(linitial(rows), "roles");
}

bool
mm_catalog_version_is_suspended(int id)
{
	return mm_catalog_run(
			   "SELECT FROM managed_internal.versions WHERE id = $1 AND suspended",
			   mm_arg_int64(id)) != NIL;
}

List *
mm_catalog_live_children(int id)
{
	List *versions = NIL;

	foreach_item(Row, row,
				 mm_catalog_run("SELECT id FROM managed_internal.versions"
								" WHERE retired_at IS NULL AND $1 = ANY (parents)"
								" ORDER BY id",
								mm_arg_int64(id)))
		versions = lappend(versions, mm_catalog_version((int) mm_row_int64(row, "id")));
	return versions;
}

bool
mm_catalog_is_model_role(Oid role)
{
	return mm_catalog_run("SELECT FROM managed_internal.versions"
						  " WHERE definition ->> 'role' = pg_get_userbyid($1) LIMIT 1",
						  mm_arg_oid(role)) != NIL;
}

List *
mm_catalog_lenses(void)
{
	List *rows = mm_catalog_run("SELECT array_agg(relname::text) AS names FROM pg_class"
								" WHERE relname ~ '^lens_[0-9a-f]+_[0-9a-f]+$'"
								"   AND relnamespace = 'managed_data'::regnamespace");

	return mm_row_texts(linitial(rows), "names");
}

Version *
mm_catalog_version_named(const char *version)
{
	List *rows =
		mm_catalog_run("SELECT id FROM managed_internal.versions WHERE version = $1",
					   mm_arg_text(version));

	return rows ? mm_catalog_version((int) mm_row_int64(linitial(rows), "id")) : NULL;
}

/* The arguments of a view's trigger name its model and its environment. */
List *
mm_catalog_unguarded_views(void)
{
	List *rows = mm_catalog_run(
		"SELECT t.tgrelid FROM managed_internal.local_pointers p"
		" JOIN pg_trigger t ON t.tgargs ="
		"   convert_to(p.model, getdatabaseencoding()) || decode('00', 'hex') ||"
		"   convert_to(p.environment, getdatabaseencoding()) || decode('00', 'hex')"
		" WHERE p.environment <> 'prod' AND p.definition -> 'grants' <> 'null'"
		"   AND t.tgfoid = 'managed_internal.pointer_is_read_only'::regproc"
		"   AND NOT EXISTS (SELECT FROM pg_rewrite r JOIN pg_depend d"
		"     ON (d.classid, d.objid) = (r.tableoid, r.oid) WHERE r.ev_class = t.tgrelid"
		"     AND d.refobjid = 'managed_internal.require_prod_reader'::regproc)");

	return mm_rows_oids(rows, "tgrelid");
}
