/*
 * snapshots.c
 *		Snapshots, and what the environments ask of their versions.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/snapshots.h"
#include "catalog/statement.h"
#include "common/lists.h"

#define SELECT_SNAPSHOTS(suspended)                                                      \
	"SELECT s.id, s.definition, s.fingerprint, s.version, s.preview, s.parents,"         \
	"       s.parent_versions, s.depth, " suspended " AS suspended"                      \
	" FROM managed_internal.snapshots s"
#define UPSTREAM_FIRST " ORDER BY s.depth, s.model COLLATE \"C\", s.id"

static List *
snapshots_from_rows(List *rows)
{
	List *snapshots = NIL;

	foreach_item(Row, row, rows)
	{
		ModelSnapshot *snapshot = palloc(sizeof(ModelSnapshot));

		CHECK_FOR_INTERRUPTS();
		snapshot->id = (int) mm_row_int64(row, "id");
		snapshot->model = mm_model_from_jsonb(mm_row_jsonb(row, "definition"));
		snapshot->fingerprint = mm_row_text(row, "fingerprint");
		snapshot->version = mm_row_text(row, "version");
		snapshot->preview = mm_row_bool(row, "preview");
		snapshot->parents = mm_row_texts(row, "parents");
		snapshot->parent_versions = mm_row_texts(row, "parent_versions");
		snapshot->depth = (int) mm_row_int64(row, "depth");
		snapshot->suspended = mm_row_bool(row, "suspended");
		snapshots = lappend(snapshots, snapshot);
	}
	return snapshots;
}

List *
mm_catalog_snapshots(List *ids)
{
	return snapshots_from_rows(
		mm_catalog_run(SELECT_SNAPSHOTS("false") " WHERE s.id = ANY ($1)" UPSTREAM_FIRST,
					   mm_arg_ids(ids)));
}

List *
mm_catalog_pointed_snapshots(const char *target, const char *environment)
{
	return snapshots_from_rows(mm_catalog_run(
		SELECT_SNAPSHOTS("p.suspended") " JOIN managed_internal.pointers p"
										" ON p.snapshot_id = s.id"
										" WHERE p.target = $1"
										" AND p.environment = $2" UPSTREAM_FIRST,
		mm_arg_text(target), mm_arg_text(environment)));
}

List *
mm_catalog_released_snapshots(const char *target, int64 ttl)
{
	return snapshots_from_rows(mm_catalog_run(
		SELECT_SNAPSHOTS(
			"false") " WHERE s.target = $1"
					 " AND s.released_at + $2 <= clock_timestamp()" UPSTREAM_FIRST,
		mm_arg_text(target), mm_arg_interval(ttl)));
}

bool
mm_catalog_version_is_known(const char *target, const ModelSnapshot *snapshot)
{
	return mm_catalog_run("SELECT FROM managed_internal.snapshots"
						  " WHERE target = $1 AND version = $2 AND id <> $3 LIMIT 1",
						  mm_arg_text(target), mm_arg_text(snapshot->version),
						  mm_arg_int64(snapshot->id)) != NIL;
}

char *
mm_catalog_version_reader(const char *target, const ModelSnapshot *snapshot)
{
	List *rows = mm_catalog_run("SELECT model FROM managed_internal.snapshots"
								" WHERE parent_versions @> ARRAY[$2] AND target = $1"
								" ORDER BY model",
								mm_arg_text(target), mm_arg_text(snapshot->version));

	return rows ? mm_row_text(linitial(rows), "model") : NULL;
}

void
mm_catalog_store_snapshot(const char *target, ModelSnapshot *snapshot)
{
	const Model *model = snapshot->model;
	List *rows = mm_catalog_run(
		"INSERT INTO managed_internal.snapshots (target, model, fingerprint, version,"
		"  preview, kind, definition, target_lag, parents, parent_versions, depth)"
		" VALUES ($1, $2, $3, $4, $5, $6, $7, nullif($8, '0'), $9, $10, $11)"
		" ON CONFLICT (target, version, preview, fingerprint)"
		" DO UPDATE SET released_at = NULL RETURNING id",
		mm_arg_text(target), mm_arg_text(model->name), mm_arg_text(snapshot->fingerprint),
		mm_arg_text(snapshot->version), mm_arg_bool(snapshot->preview),
		mm_arg_text(mm_model_kind_name(model->kind)), mm_arg_jsonb(model->row),
		mm_arg_interval(Max(model->target_lag, 0)), mm_arg_texts(snapshot->parents),
		mm_arg_texts(snapshot->parent_versions), mm_arg_int64(snapshot->depth));

	snapshot->id = (int) mm_row_int64(linitial(rows), "id");
}

void
mm_catalog_delete_snapshot(int id)
{
	mm_catalog_run("DELETE FROM managed_internal.snapshots WHERE id = $1",
				   mm_arg_int64(id));
}

void
mm_catalog_release_snapshots(const char *target)
{
	mm_catalog_run(
		"UPDATE managed_internal.snapshots s"
		" SET released_at = CASE WHEN released_at IS NULL THEN clock_timestamp() END"
		" WHERE target = $1 AND (released_at IS NOT NULL) ="
		"   EXISTS (SELECT FROM managed_internal.pointers p WHERE p.snapshot_id = s.id)",
		mm_arg_text(target));
}

List *
mm_catalog_demands(const char *target)
{
	List *rows =
		mm_catalog_run("SELECT version, preview, snapshot_id, target_lag, suspended"
					   " FROM managed_internal.demands WHERE target = $1",
					   mm_arg_text(target));
	List *demands = NIL;

	foreach_item(Row, row, rows)
	{
		Demand *demand = palloc(sizeof(Demand));

		demand->version = mm_row_text(row, "version");
		demand->preview = mm_row_bool(row, "preview");
		demand->snapshot_id = (int) mm_row_int64(row, "snapshot_id");
		demand->target_lag = mm_row_interval(row, "target_lag");
		demand->suspended = mm_row_bool(row, "suspended");
		demands = lappend(demands, demand);
	}
	return demands;
}

List *
mm_catalog_targets(void)
{
	return mm_row_texts(
		linitial(mm_catalog_run("SELECT array_agg(DISTINCT target) AS targets FROM ("
								"  SELECT target FROM managed_internal.snapshots UNION"
								"  SELECT target FROM managed_internal.environments) t")),
		"targets");
}
