/*
 * environments.c
 *		Environments, their pointers and their deployments, on any target.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/environments.h"
#include "catalog/statement.h"
#include "common/lists.h"

static List *
names_from_rows(List *rows)
{
	List *names = NIL;

	foreach_item(Row, row, rows)
		names = lappend(names, mm_row_text(row, "name"));
	return names;
}

Environment *
mm_catalog_environment(const char *target, const char *name)
{
	List *rows = mm_catalog_run(
		"SELECT FROM managed_internal.environments WHERE target = $1 AND name = $2",
		mm_arg_text(target), mm_arg_text(name));
	Environment *environment;

	if (rows == NIL)
		return NULL;
	environment = palloc(sizeof(Environment));
	environment->name = pstrdup(name);
	return environment;
}

Environment *
mm_catalog_require_environment(const char *target, const char *name)
{
	Environment *environment = mm_catalog_environment(target, name);

	if (environment == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("environment \"%s\" does not exist", name),
				 errhint("The view managed.environments lists the environments.")));
	return environment;
}

List *
mm_catalog_expired_environments(const char *target, int64 ttl)
{
	return names_from_rows(mm_catalog_run(
		"SELECT name FROM managed_internal.environments"
		" WHERE target = $1 AND name <> 'prod'"
		"   AND (invalidated_at IS NOT NULL OR deployed_at + $2 <= clock_timestamp())"
		" ORDER BY name",
		mm_arg_text(target), mm_arg_interval(ttl)));
}

void
mm_catalog_renew_environment(const char *target, const char *name)
{
	mm_catalog_run("INSERT INTO managed_internal.environments (target, name)"
				   " VALUES ($1, $2) ON CONFLICT (target, name)"
				   " DO UPDATE SET deployed_at = DEFAULT, invalidated_at = NULL",
				   mm_arg_text(target), mm_arg_text(name));
}

void
mm_catalog_invalidate_environment(const char *target, const char *name)
{
	mm_catalog_run("UPDATE managed_internal.environments SET invalidated_at = now()"
				   " WHERE target = $1 AND name = $2 AND invalidated_at IS NULL",
				   mm_arg_text(target), mm_arg_text(name));
}

void
mm_catalog_delete_environment(const char *target, const char *name)
{
	mm_catalog_run(
		"DELETE FROM managed_internal.environments WHERE target = $1 AND name = $2",
		mm_arg_text(target), mm_arg_text(name));
}

void
mm_catalog_set_pointers(const char *target, const char *environment, List *snapshots)
{
	List *models = NIL;
	List *ids = NIL;
	List *suspensions = NIL;

	foreach_item(ModelSnapshot, snapshot, snapshots)
	{
		models = lappend(models, snapshot->model->name);
		ids = lappend_int(ids, snapshot->id);
		suspensions = lappend_int(suspensions, snapshot->suspended);
	}

	/*
	 * The kept plan may have been made for a few models, and now get thousands.  So
	 * this uses EXCEPT, which is never planned as a nested loop.
	 */
	mm_catalog_run("DELETE FROM managed_internal.pointers"
				   " WHERE target = $1 AND environment = $2 AND model = ANY (ARRAY("
				   "   SELECT model FROM managed_internal.pointers"
				   "   WHERE target = $1 AND environment = $2 EXCEPT SELECT unnest($3)))",
				   mm_arg_text(target), mm_arg_text(environment), mm_arg_texts(models));
	mm_catalog_run(
		"INSERT INTO managed_internal.pointers"
		" SELECT $1, $2, model, id, suspended <> 0"
		" FROM unnest($3, $4, $5) AS wanted (model, id, suspended)"
		" EXCEPT SELECT * FROM managed_internal.pointers"
		" WHERE target = $1 AND environment = $2"
		" ON CONFLICT (target, environment, model) DO UPDATE"
		" SET snapshot_id = excluded.snapshot_id, suspended = excluded.suspended",
		mm_arg_text(target), mm_arg_text(environment), mm_arg_texts(models),
		mm_arg_ids(ids), mm_arg_ids(suspensions));
}

void
mm_catalog_add_deployment(const char *target, const char *environment,
						  Deployment *deployment)
{
	List *rows = mm_catalog_run(
		"INSERT INTO managed_internal.deployments"
		"  (target, environment, operation, deployed_by, plan_id, models, snapshots,"
		"   edits, from_archive)"
		" VALUES ($1, $2, $3, $4, $5, $6, $7, jsonb_object($8, $9), $10) RETURNING id",
		mm_arg_text(target), mm_arg_text(environment), mm_arg_text(deployment->operation),
		mm_arg_text(GetUserNameFromId(GetUserId(), false)),
		mm_arg_text(deployment->plan_id), mm_arg_texts(deployment->models),
		mm_arg_ids(deployment->snapshots), mm_arg_texts(deployment->edited),
		mm_arg_texts(deployment->digests), mm_arg_bool(deployment->from_archive));

	deployment->id = mm_row_int64(linitial(rows), "id");
}

static Deployment *
deployment_from_rows(List *rows)
{
	Deployment *deployment;

	if (rows == NIL)
		return NULL;
	deployment = palloc0(sizeof(Deployment));
	deployment->id = mm_row_int64(linitial(rows), "id");
	deployment->snapshots = mm_row_ids(linitial(rows), "snapshots");
	return deployment;
}

Deployment *
mm_catalog_deployment(const char *target, const char *environment, int64 id)
{
	return deployment_from_rows(
		mm_catalog_run("SELECT id, snapshots FROM managed_internal.deployments"
					   " WHERE target = $1 AND environment = $2 AND id = $3",
					   mm_arg_text(target), mm_arg_text(environment), mm_arg_int64(id)));
}

/*
 * An environment may have expired and been created again.  The deployments of the
 * earlier one do not count.
 */
Deployment *
mm_catalog_previous_deployment(const char *target, const char *environment)
{
	return deployment_from_rows(mm_catalog_run(
		"SELECT d.id, d.snapshots FROM managed_internal.deployments d"
		" JOIN managed_internal.environments e"
		"   ON (e.target, e.name) = (d.target, d.environment)"
		" WHERE e.target = $1 AND e.name = $2 AND d.deployed_at >= e.created_at"
		" ORDER BY d.id DESC OFFSET 1 LIMIT 1",
		mm_arg_text(target), mm_arg_text(environment)));
}

char *
mm_catalog_generation(void)
{
	List *rows = mm_catalog_run(
		"SELECT ROW((SELECT max(id) FROM managed_internal.deployments),"
		"           (SELECT count(*) FROM managed_internal.environments),"
		"           (SELECT count(*) FROM managed_internal.snapshots))::text AS generation");

	return mm_row_text(linitial(rows), "generation");
}

void
mm_catalog_add_schema(const char *name, const char *environment)
{
	mm_catalog_run("INSERT INTO managed_internal.schemas VALUES ($1, $2)"
				   " ON CONFLICT (name) DO UPDATE SET environment = $2",
				   mm_arg_text(name), mm_arg_text(environment));
}

bool
mm_catalog_schema_is_ours(const char *name)
{
	return mm_catalog_run("SELECT FROM managed_internal.schemas WHERE name = $1",
						  mm_arg_text(name)) != NIL;
}

List *
mm_catalog_delete_schemas(const char *environment)
{
	return names_from_rows(mm_catalog_run(
		"DELETE FROM managed_internal.schemas WHERE environment = $1 RETURNING name",
		mm_arg_text(environment)));
}
