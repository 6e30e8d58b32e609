/*
 * obstacles.c
 *		What the extension keeps that would stand in the way of a user's DDL.
 *
 * Every migration asks, so each search starts from an index of pg_depend.
 */
#include "postgres.h"

#include "catalog/obstacles.h"
#include "catalog/statement.h"
#include "common/lists.h"

/*
 * It is the rule of a view that depends on things, so the search goes on from a rule
 * to its view.  It ends at our relations: what is over those is ours to look after.
 */
List *
mm_catalog_obstacles(const ObjectAddress *object)
{
	List *rows = mm_catalog_run(
		"WITH RECURSIVE reached (class, id, part, ours) AS ("
		"  SELECT $1, $2, $3::int, NULL::name COLLATE \"C\" WHERE NOT EXISTS ("
		"    SELECT FROM pg_class WHERE (tableoid, oid) = ($1, $2)"
		"      AND relnamespace = 'managed_data'::regnamespace)"
		" UNION"
		"  SELECT n.*, (SELECT relname FROM pg_class"
		"               WHERE (tableoid, oid) = (n.classid, n.objid)"
		"                 AND relnamespace = 'managed_data'::regnamespace)"
		"  FROM reached r, LATERAL ("
		"    SELECT classid, objid, objsubid FROM pg_depend"
		"    WHERE (refclassid, refobjid) = (r.class, r.id) AND r.part IN (0, refobjsubid)"
		"   UNION ALL"
		"    SELECT 'pg_class'::regclass::oid, ev_class, 0 FROM pg_rewrite"
		"    WHERE (tableoid, oid, rulename) = (r.class, r.id, '_RETURN') OFFSET 0) n"
		"  WHERE r.ours IS NULL)"
		" SELECT v.id AS version_id, r.id, r.part FROM reached r"
		" JOIN managed_internal.versions v ON r.ours = v.relation"
		"   OR strpos(r.ours, '__') = 0 AND split_part(r.ours, '_', 2) = v.version"
		" WHERE r.ours IS NOT NULL ORDER BY 1, 2, 3",
		mm_arg_oid(object->classId), mm_arg_oid(object->objectId),
		mm_arg_int64(object->objectSubId));
	List *obstacles = NIL;

	foreach_item(Row, row, rows)
	{
		Obstacle *obstacle = palloc(sizeof(Obstacle));

		*obstacle = (Obstacle){(int) mm_row_int64(row, "version_id"),
							   (Oid) mm_row_int64(row, "id"),
							   (AttrNumber) mm_row_int64(row, "part")};
		obstacles = lappend(obstacles, obstacle);
	}
	return obstacles;
}

List *
mm_catalog_detached_views(const char *name)
{
	List *rows = mm_catalog_run(
		"SELECT array_agg(v.id ORDER BY v.id) AS ids FROM pg_depend d"
		" JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid)"
		" JOIN pg_class c ON c.oid = r.ev_class"
		" JOIN managed_internal.versions v ON v.relation = c.relname"
		" WHERE d.refclassid = 'pg_proc'::regclass"
		"   AND d.refobjid = 'managed_internal.refuse_detached'::regproc"
		"   AND c.relnamespace = 'managed_data'::regnamespace AND v.retired_at IS NULL"
		"   AND (age(r.xmin) <= 0"
		"        OR strpos(lower(v.definition ->> 'query'), lower($1)) > 0)",
		mm_arg_text(name));

	return mm_row_ids(linitial(rows), "ids");
}

List *
mm_catalog_views_in_use(void)
{
	List *rows = mm_catalog_run(
		"SELECT c.oid FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid"
		" WHERE t.tgfoid = 'managed_internal.pointer_is_read_only'::regproc AND EXISTS ("
		"   SELECT FROM (VALUES (c.tableoid, c.oid),"
		"                       ('pg_type'::regclass, c.reltype)) AS part (class, id)"
		"   JOIN pg_depend d ON (d.refclassid, d.refobjid) = (part.class, part.id)"
		"   LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid) = (d.classid, d.objid)"
		"   WHERE d.deptype = 'n' AND r.ev_class IS DISTINCT FROM c.oid)");

	return mm_rows_oids(rows, "oid");
}
