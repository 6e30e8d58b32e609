/*
 * restore.c
 *		How far a restore has come, and what removing the extension would leave.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "utils/syscache.h"

#include "catalog/logs.h"
#include "catalog/restore.h"
#include "catalog/statement.h"

bool
mm_catalog_sentinel_is_empty(void)
{
	HeapTuple tuple =
		SearchSysCache1(RELOID, ObjectIdGetDatum(mm_catalog_relation(SENTINEL_NAME)));
	bool populated;

	if (!HeapTupleIsValid(tuple))
		return false;
	populated = ((Form_pg_class) GETSTRUCT(tuple))->relispopulated;
	ReleaseSysCache(tuple);
	return !populated;
}

/*
 * A whole dump creates triggers after the rows, so here the triggers of the views are
 * older than the versions.  And sequences are set after every table's rows.
 */
bool
mm_catalog_rows_came_last(void)
{
	List *rows = mm_catalog_run(
		"SELECT min(age(xmin)) >= (SELECT min(age(xmin)) FROM managed_internal.versions)"
		"   AND (SELECT is_called FROM managed_internal.version_ids) AS last"
		" FROM pg_trigger WHERE tgfoid = 'managed_internal.pointer_is_read_only'::regproc");

	return mm_row_bool(linitial(rows), "last");
}

/* The table's trigger wakes a worker, even if no row changes. */
void
mm_catalog_announce_restore(void)
{
	mm_catalog_run("UPDATE managed_internal.versions SET id = id WHERE false");
}

List *
mm_catalog_vacated_schemas(Oid extension)
{
	List *rows = mm_catalog_run(
		"SELECT n.oid FROM pg_namespace n"
		" WHERE nspname IN (SELECT name::name FROM managed_internal.schemas"
		"                   UNION SELECT 'managed')"
		"   AND NOT EXISTS (SELECT FROM pg_depend d"
		"     WHERE (d.refclassid, d.refobjid) = (n.tableoid, n.oid)"
		"       AND (d.classid, d.objid) <> ('pg_extension'::regclass, $1)"
		"       AND NOT EXISTS (SELECT FROM pg_depend m WHERE m.deptype = 'e'"
		"         AND (m.classid, m.objid, m.refobjid) = (d.classid, d.objid, $1))"
		"       AND NOT EXISTS (SELECT FROM pg_trigger t"
		"         WHERE (d.classid, d.objid) = ('pg_class'::regclass, t.tgrelid)"
		"           AND t.tgfoid = 'managed_internal.pointer_is_read_only'::regproc))",
		mm_arg_oid(extension));

	return mm_rows_oids(rows, "oid");
}
