/*
 * dependents.c
 *		What the system catalogs say of a relation, and of what would be lost with it.
 */
#include "postgres.h"

#include "catalog/dependents.h"
#include "catalog/statement.h"
#include "common/lists.h"

List *
mm_catalog_reading_views(Oid relid)
{
	List *rows = mm_catalog_run(
		"SELECT DISTINCT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid"
		" WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1"
		"   AND d.classid = 'pg_rewrite'::regclass AND r.ev_class <> $1 ORDER BY 1",
		mm_arg_oid(relid));

	return mm_rows_oids(rows, "ev_class");
}

List *
mm_catalog_view_dependents(Oid view)
{
	List *rows = mm_catalog_run(
		"SELECT DISTINCT CASE WHEN r.ev_class IS NULL"
		"   THEN pg_describe_object(d.classid, d.objid, d.objsubid)"
		"   ELSE pg_describe_object('pg_class'::regclass, r.ev_class, 0) END AS object"
		" FROM pg_class c JOIN pg_type t ON t.oid = c.reltype"
		" CROSS JOIN LATERAL (VALUES (c.tableoid, c.oid), (t.tableoid, t.oid),"
		"                            (t.tableoid, t.typarray)) AS part (class, id)"
		" JOIN pg_depend d ON (d.refclassid, d.refobjid) = (part.class, part.id)"
		" LEFT JOIN pg_rewrite r"
		"   ON (r.tableoid, r.oid, r.rulename) = (d.classid, d.objid, '_RETURN')"
		" LEFT JOIN pg_trigger g ON (g.tableoid, g.oid) = (d.classid, d.objid)"
		" WHERE c.oid = $1 AND d.deptype IN ('n', 'a') AND r.ev_class IS DISTINCT FROM $1"
		"   AND g.tgfoid IS DISTINCT FROM 'managed_internal.pointer_is_read_only'::regproc"
		" ORDER BY object",
		mm_arg_oid(view));
	List *descriptions = NIL;

	foreach_item(Row, row, rows)
		descriptions = lappend(descriptions, mm_row_text(row, "object"));
	return descriptions;
}

Oid
mm_catalog_relation_in_snapshot(const char *schema, const char *name, int *columns)
{
	List *rows = mm_catalog_run("SELECT c.oid, c.relnatts::int FROM pg_class c"
								" JOIN pg_namespace n ON n.oid = c.relnamespace"
								" WHERE n.nspname = $1::name AND c.relname = $2::name",
								mm_arg_text(schema), mm_arg_text(name));

	*columns = rows ? (int) mm_row_int64(linitial(rows), "relnatts") : 0;
	return rows ? (Oid) mm_row_int64(linitial(rows), "oid") : InvalidOid;
}
