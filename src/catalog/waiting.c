/*
 * waiting.c
 *		What wait_for asks of the catalog when a model is behind.
 */
#include "postgres.h"

#include "catalog/statement.h"
#include "catalog/waiting.h"

char *
mm_catalog_version_state(int id)
{
	List *rows = mm_catalog_run(
		"SELECT state FROM managed_internal.version_status WHERE version_id = $1",
		mm_arg_int64(id));

	return rows == NIL ? "" : mm_row_text(linitial(rows), "state");
}

/* A launcher that is restarting, or a passing shortage of processes, does not count. */
char *
mm_catalog_why_no_worker(char **hint)
{
	List *rows = mm_catalog_run(
		"SELECT detail, hint FROM managed_internal.server_problems"
		" WHERE name IN ('preload', 'restore') OR name = 'worker' AND"
		"  (current_setting('max_worker_processes')::integer < 2 OR"
		"   (SELECT datistemplate OR NOT datallowconn FROM pg_database"
		"    WHERE datname = current_database()))"
		" UNION ALL SELECT 'this server is a standby', 'Wait on the primary.'"
		" WHERE pg_is_in_recovery()");

	if (rows == NIL)
		return NULL;
	*hint = mm_row_text(llast(rows), "hint");
	return mm_row_text(llast(rows), "detail");
}
