/*
 * versions.c
 *		Reading versions, and recording their refreshes.
 */
#include "postgres.h"

#include "catalog/history.h"
#include "catalog/statement.h"
#include "catalog/versions.h"

Version *
mm_catalog_version(int id)
{
	List *rows = mm_catalog_run(
		"SELECT v.model, v.version, v.preview, v.kind, v.relation, v.parents,"
		"       v.definition, p.frontier, p.binding, p.data_timestamp, p.began_empty"
		" FROM managed_internal.versions v"
		" JOIN managed_internal.progress p"
		"   ON p.ctid = (SELECT managed_internal.progress_place($1)) WHERE v.id = $1",
		mm_arg_int64(id));
	Version *version;
	Row *row;

	if (rows == NIL)
		return NULL;
	row = linitial(rows);
	version = palloc(sizeof(Version));
	version->id = id;
	version->model = mm_row_text(row, "model");
	version->version = mm_row_text(row, "version");
	version->preview = mm_row_bool(row, "preview");
	version->kind = mm_model_kind_from_name(mm_row_text(row, "kind"));
	version->relation = mm_row_text(row, "relation");
	version->parents = mm_row_ids(row, "parents");
	version->definition = mm_row_jsonb(row, "definition");
	version->frontier = mm_row_text(row, "frontier");
	version->binding = mm_row_text(row, "binding");
	version->data_timestamp = mm_row_timestamp(row, "data_timestamp");
	version->began_empty = mm_row_bool(row, "began_empty");
	return version;
}

const char *
mm_action_name(RefreshAction action)
{
	static const char *const names[] = {
		[ACTION_NO_DATA] = "NO_DATA",
		[ACTION_INCREMENTAL] = "INCREMENTAL",
		[ACTION_FULL] = "FULL",
		[ACTION_REINITIALIZE] = "REINITIALIZE",
	};

	return names[action];
}

void
mm_catalog_add_history(const HistoryEntry *entry)
{
	static const char *const triggers[] = {[REFRESH_ON_CREATION] = "CREATION",
										   [REFRESH_ON_SCHEDULE] = "SCHEDULED",
										   [REFRESH_ON_DEMAND] = "MANUAL"};

	mm_catalog_run(
		"INSERT INTO managed_internal.history (version_id, trigger, action, state, reason,"
		"  data_timestamp, started_at, duration, rows_inserted, rows_deleted, error)"
		" VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
		mm_arg_int64(entry->version_id), mm_arg_text(triggers[entry->trigger]),
		mm_arg_text(mm_action_name(entry->action)), mm_arg_text(entry->state),
		mm_arg_text(entry->reason), mm_arg_timestamp(entry->data_timestamp),
		mm_arg_timestamp(entry->started_at), mm_arg_interval(entry->duration),
		mm_arg_int64(entry->rows_inserted), mm_arg_int64(entry->rows_deleted),
		mm_arg_text(entry->error));
	mm_catalog_prune_history(entry->version_id);
}
