/*
 * progress.c
 *		Recording how far a version has been refreshed.
 */
#include "postgres.h"

#include "catalog/progress.h"
#include "catalog/statement.h"

/*
 * A version that its failures have suspended stays so until it is resumed.  The
 * binding has a mark for each partition, and is stored anew only if it differs.
 */
void
mm_catalog_record_progress(const Progress *progress, const HistoryEntry *outcome)
{
	bool changed = outcome->rows_inserted > 0 || outcome->rows_deleted > 0;
	bool counts =
		outcome->action != ACTION_NO_DATA || outcome->trigger != REFRESH_ON_SCHEDULE;
	bool full = outcome->action == ACTION_FULL || outcome->action == ACTION_REINITIALIZE;
	Argument duration = mm_arg_interval(outcome->duration);

	/* The scheduler wants to know how long a refresh with work to do takes. */
	duration.isnull = outcome->action == ACTION_NO_DATA;

	mm_catalog_run(
		"UPDATE managed_internal.progress SET frontier = $2,"
		"  binding = CASE WHEN binding = $3 THEN binding ELSE $3 END,"
		"  data_timestamp = $4,"
		"  last_changed_at = CASE WHEN $5 OR last_changed_at IS NULL THEN $4"
		"                         ELSE last_changed_at END,"
		"  last_duration = coalesce($6, last_duration), refresh_mode = $7, refresh_mode_reason = $8,"
		"  reads_sources = cardinality($9) > 0, sources = $9,"
		"  refreshes = refreshes + $10::int,"
		"  full_refreshes = full_refreshes + $11::int, refresh_time = refresh_time + $12,"
		"  rows_inserted = rows_inserted + $13, rows_deleted = rows_deleted + $14,"
		"  last_error = CASE WHEN managed_internal.too_many_failures(failures)"
		"                    THEN last_error END,"
		"  failures = CASE WHEN managed_internal.too_many_failures(failures)"
		"                  THEN failures ELSE 0 END"
		" WHERE version_id = $1",
		mm_arg_int64(outcome->version_id), mm_arg_text(progress->frontier),
		mm_arg_text(progress->binding), mm_arg_timestamp(outcome->data_timestamp),
		mm_arg_bool(changed), duration,
		mm_arg_text(progress->refusal ? "FULL" : "INCREMENTAL"),
		mm_arg_text(progress->refusal), mm_arg_oids(progress->sources),
		mm_arg_bool(counts), mm_arg_bool(full),
		mm_arg_interval(counts ? outcome->duration : 0),
		mm_arg_int64(outcome->rows_inserted), mm_arg_int64(outcome->rows_deleted));
}

void
mm_catalog_record_deferral(int version_id, const char *refusal)
{
	mm_catalog_run("UPDATE managed_internal.progress SET began_empty = true,"
				   " refresh_mode = $2, refresh_mode_reason = $3 WHERE version_id = $1",
				   mm_arg_int64(version_id),
				   mm_arg_text(refusal ? "FULL" : "INCREMENTAL"), mm_arg_text(refusal));
}

TimestampTz
mm_catalog_retained_since(int version_id)
{
	List *rows = mm_catalog_run(
		"SELECT retained_since FROM managed_internal.progress WHERE version_id = $1",
		mm_arg_int64(version_id));

	return rows == NIL ? 0 : mm_row_timestamp(linitial(rows), "retained_since");
}

void
mm_catalog_set_retained_since(int version_id, TimestampTz since)
{
	mm_catalog_run(
		"UPDATE managed_internal.progress SET retained_since = $2 WHERE version_id = $1",
		mm_arg_int64(version_id), mm_arg_timestamp(since));
}
