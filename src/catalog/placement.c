/*
 * placement.c
 *		Versions in this database, as deployments add, change and remove them.
 */
#include "postgres.h"

#include "catalog/placement.h"
#include "catalog/statement.h"
#include "common/lists.h"

int
mm_catalog_version_id(const ModelSnapshot *snapshot)
{
	List *rows =
		mm_catalog_run("SELECT id FROM managed_internal.versions WHERE version = $1",
					   mm_arg_text(snapshot->version));

	return rows ? (int) mm_row_int64(linitial(rows), "id") : 0;
}

int
mm_catalog_add_version(const ModelSnapshot *snapshot, const char *relation, List *parents)
{
	const Model *model = snapshot->model;
	List *rows = mm_catalog_run(
		"WITH added AS ("
		"  INSERT INTO managed_internal.versions"
		"    (model, version, preview, kind, relation, parents, definition)"
		"  VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id)"
		" INSERT INTO managed_internal.progress (version_id)"
		" SELECT id FROM added RETURNING version_id",
		mm_arg_text(model->name), mm_arg_text(snapshot->version),
		mm_arg_bool(snapshot->preview), mm_arg_text(mm_model_kind_name(model->kind)),
		mm_arg_text(relation), mm_arg_ids(parents), mm_arg_jsonb(model->row));

	return (int) mm_row_int64(linitial(rows), "version_id");
}

void
mm_catalog_set_demand(int id, const Demand *demand)
{
	if (demand == NULL)
		mm_catalog_run("UPDATE managed_internal.versions"
					   " SET retired_at = clock_timestamp() WHERE id = $1",
					   mm_arg_int64(id));
	else
		mm_catalog_run(
			"UPDATE managed_internal.versions"
			" SET definition ="
			"       (SELECT definition FROM managed_internal.snapshots WHERE id = $2),"
			"     target_lag = nullif($3, '0'), suspended = $4, retired_at = NULL"
			" WHERE id = $1",
			mm_arg_int64(id), mm_arg_int64(demand->snapshot_id),
			mm_arg_interval(demand->target_lag), mm_arg_bool(demand->suspended));
}

void
mm_catalog_delete_version(int id)
{
	mm_catalog_run("WITH history AS"
				   "  (DELETE FROM managed_internal.history WHERE version_id = $1),"
				   " progress AS"
				   "  (DELETE FROM managed_internal.progress WHERE version_id = $1)"
				   " DELETE FROM managed_internal.versions WHERE id = $1",
				   mm_arg_int64(id));
}

bool
mm_catalog_version_is_retired(int id)
{
	return mm_catalog_run("SELECT FROM managed_internal.versions"
						  " WHERE id = $1 AND retired_at IS NOT NULL",
						  mm_arg_int64(id)) != NIL;
}

List *
mm_catalog_views_over(int id)
{
	List *rows = mm_catalog_run("SELECT id FROM managed_internal.versions"
								" WHERE kind = 'VIEW' AND $1 = ANY (parents) ORDER BY id",
								mm_arg_int64(id));
	List *versions = NIL;

	foreach_item(Row, row, rows)
		versions = lappend(versions, mm_catalog_version((int) mm_row_int64(row, "id")));
	return versions;
}

List *
mm_catalog_shared_versions(void)
{
	List *rows = mm_catalog_run(
		"SELECT array_agg(v.id ORDER BY v.id) AS ids"
		" FROM managed_internal.versions v JOIN pg_class c ON c.relname = v.relation"
		" WHERE c.relnamespace = 'managed_data'::regnamespace"
		"   AND EXISTS (SELECT FROM aclexplode(c.relacl) WHERE grantee <> c.relowner)");

	return mm_row_ids(linitial(rows), "ids");
}

List *
mm_catalog_undriven_models(List *ids)
{
	List *rows = mm_catalog_run("SELECT array_agg(model ORDER BY model) AS models"
								" FROM managed_internal.undriven_versions"
								" WHERE version_id = ANY ($1)",
								mm_arg_ids(ids));

	return mm_row_texts(linitial(rows), "models");
}

char *
mm_catalog_refresh_mode(int id, char **reason)
{
	List *rows = mm_catalog_run("SELECT refresh_mode, refresh_mode_reason"
								" FROM managed_internal.progress WHERE version_id = $1",
								mm_arg_int64(id));

	*reason = rows ? mm_row_text(linitial(rows), "refresh_mode_reason") : NULL;
	return rows ? mm_row_text(linitial(rows), "refresh_mode") : NULL;
}

bool
mm_catalog_has_failures(int id)
{
	return mm_catalog_run("SELECT FROM managed_internal.progress"
						  " WHERE version_id = $1 AND failures > 0",
						  mm_arg_int64(id)) != NIL;
}

void
mm_catalog_clear_failures(int id)
{
	/* The scheduler wakes on writes to versions only, hence the idle update. */
	mm_catalog_run(
		"WITH woken AS"
		"  (UPDATE managed_internal.versions SET suspended = suspended WHERE id = $1)"
		" UPDATE managed_internal.progress SET failures = 0, last_error = NULL"
		" WHERE version_id = $1",
		mm_arg_int64(id));
}
