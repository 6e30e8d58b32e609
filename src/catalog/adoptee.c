/*
 * adoptee.c
 *		What the system catalogs say of a view or materialized view that is to be adopted.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "catalog/adoptee.h"
#include "catalog/statement.h"
#include "common/identity.h"
#include "common/lists.h"

static List *
deparse(const char *sql, Oid relid)
{
	int level = NewGUCNestLevel();
	List *texts = NIL;

	mm_identity_set("DateStyle", "ISO");
	mm_identity_set("IntervalStyle", "postgres");
	mm_identity_set("extra_float_digits", "3");
	foreach_item(Row, row, mm_catalog_run(sql, mm_arg_oid(relid)))
		texts = lappend(texts, mm_row_text(row, "text"));
	AtEOXact_GUC(false, level);
	return texts;
}

char *
mm_catalog_view_query(Oid view)
{
	return linitial(deparse("SELECT btrim(pg_get_viewdef($1), ' ;') AS text", view));
}

List *
mm_catalog_index_entries(Oid relid)
{
	return deparse(
		"SELECT u.word || regexp_replace(substr(pg_get_indexdef(c.oid), 1 + length("
		"  format('CREATE %sINDEX %I ON %s ', u.word, c.relname, $1::regclass))),"
		"  '^USING \"?btree\"? ', '')"
		"  || coalesce(' COMMENT ' || quote_literal(obj_description(c.oid, 'pg_class')), '')"
		"  AS text"
		" FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid,"
		" LATERAL (SELECT CASE WHEN i.indisunique THEN 'UNIQUE ' ELSE '' END) AS u (word)"
		" WHERE i.indrelid = $1 AND i.indisvalid ORDER BY c.relname",
		relid);
}

/*
 * A view stays the relation that it is, so only its means of writing are in the way.  A
 * materialized view is replaced, and only its indexes and the queries over it follow.
 */
List *
mm_catalog_adoption_obstacles(Oid relid)
{
	return deparse(
		"SELECT pg_describe_object(d.classid, d.objid, d.objsubid) AS text"
		" FROM pg_class c JOIN pg_type t ON t.oid = c.reltype"
		" CROSS JOIN LATERAL (VALUES (c.tableoid, c.oid), (t.tableoid, t.oid),"
		"                            (t.tableoid, t.typarray)) AS part (class, id)"
		" JOIN pg_depend d ON (d.refclassid, d.refobjid) = (part.class, part.id)"
		" LEFT JOIN pg_rewrite r"
		"   ON (r.tableoid, r.oid, r.rulename) = (d.classid, d.objid, '_RETURN')"
		" LEFT JOIN pg_index i ON (c.tableoid, i.indexrelid, i.indrelid)"
		"                       = (d.classid, d.objid, c.oid)"
		" WHERE c.oid = $1 AND (d.deptype = 'a' OR d.deptype = 'n' AND c.relkind = 'm')"
		"   AND (r.oid IS NULL OR d.refobjsubid < 0) AND i.indexrelid IS NULL"
		" UNION"
		" SELECT 'its membership of ' || pg_describe_object(refclassid, refobjid, 0)"
		" FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, $1, 'e')"
		" UNION"
		" SELECT 'its security label' FROM pg_seclabel"
		" WHERE (classoid, objoid) = ('pg_class'::regclass, $1)"
		" UNION"
		" SELECT 'its option ' || option_name"
		" FROM pg_class, pg_options_to_table(reloptions)"
		" WHERE oid = $1 AND CASE option_name WHEN 'security_invoker'"
		"   THEN option_value::boolean ELSE option_name = 'check_option' END"
		" ORDER BY text",
		relid);
}
