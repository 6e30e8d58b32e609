/*
 * copy_sql.c
 *		The SQL that keeps a destination equal to its model.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/command.h"
#include "common/lists.h"
#include "common/names.h"
#include "feed/copy_sql.h"
#include "store/store.h"

typedef struct KeyPart
{
	const char *name; /* quoted */
	Oid type;
	Oid equality;
} KeyPart;

static bool
has_constant_default(Relation table, Form_pg_attribute column)
{
	Node *value = build_column_default(table, column->attnum);

	return value != NULL && IsA(eval_const_expressions(NULL, value), Const);
}

/*
 * KeyParts; NIL unless the index identifies a row by columns that the model has.  A
 * column with a constant default, such as the number of a shard, is the same in all our
 * rows.
 */
static List *
key_of(Relation table, Relation index, List *names)
{
	List *key = NIL;

	if (!index->rd_index->indisunique || !index->rd_index->indisvalid ||
		index->rd_rel->relam != BTREE_AM_OID || RelationGetIndexPredicate(index) != NIL ||
		RelationGetIndexExpressions(index) != NIL)
		return NIL;
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(table), index->rd_index->indkey.values[i] - 1);
		KeyPart *part = palloc(sizeof(KeyPart));
		bool is_modelled = mm_names_contain(names, NameStr(column->attname));

		if (!is_modelled && has_constant_default(table, column))
			continue;
		if (!column->attnotnull || !is_modelled)
			return NIL;
		*part = (KeyPart){
			quote_identifier(pstrdup(NameStr(column->attname))), column->atttypid,
			get_opfamily_member(index->rd_opfamily[i], index->rd_opcintype[i],
								index->rd_opcintype[i], BTEqualStrategyNumber)};
		key = lappend(key, part);
	}
	return key;
}

/* The primary key if that will do, since it is what other tables refer to. */
static List *
find_key(Relation table, List *columns)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		List *key = key_of(table, index, mm_column_names(columns));

		if (key != NIL && (found == NIL || index->rd_index->indisprimary))
			found = key;
		index_close(index, NoLock);
	}
	return found;
}

static char *
same_key(List *key, const char *left, const char *right)
{
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_item(KeyPart, part, key)
	{
		if (item_index(part) > 0)
			appendStringInfoString(&sql, " AND ");
		generate_operator_clause(&sql, psprintf("%s.%s", left, part->name), part->type,
								 part->equality, psprintf("%s.%s", right, part->name),
								 part->type);
	}
	return sql.data;
}

static char *
column_list(List *columns, const char *prefix)
{
	List *items = NIL;

	foreach_item(Column, column, columns)
		items = lappend(items, psprintf("%s%s", prefix, quote_identifier(column->name)));
	return mm_names_join(items, ", ");
}

/* A column that is GENERATED ALWAYS AS IDENTITY can be inserted, but not updated. */
static char *
update_action(Relation table, List *columns)
{
	List *items = NIL;

	foreach_item(Column, column, columns)
	{
		AttrNumber number = get_attnum(RelationGetRelid(table), column->name);
		const char *name = quote_identifier(column->name);

		if (TupleDescAttr(RelationGetDescr(table), number - 1)->attidentity !=
			ATTRIBUTE_IDENTITY_ALWAYS)
			items = lappend(items, psprintf("%s = came.%s", name, name));
	}
	return items ? psprintf("UPDATE SET %s", mm_names_join(items, ", ")) : "DO NOTHING";
}

/*
 * A row that went and one that came under the same key are one UPDATE.  A second row
 * under a key fails, as an INSERT or as a second update, rather than hide the first.
 */
static CopyStatements
keyed_statements(Relation table, List *columns, List *key)
{
	char *name = mm_relation_name(RelationGetRelid(table));

	return (CopyStatements){
		psprintf("DELETE FROM %s AS stored USING " GONE_ROWS " AS gone WHERE %s"
				 " AND NOT EXISTS (SELECT FROM " CAME_ROWS " AS came WHERE %s)",
				 name, same_key(key, "stored", "gone"), same_key(key, "came", "gone")),
		psprintf("MERGE INTO %s AS stored"
				 " USING " CAME_ROWS " AS came LEFT JOIN " GONE_ROWS " AS gone ON %s"
				 " ON %s WHEN MATCHED THEN %s"
				 " WHEN NOT MATCHED THEN INSERT (%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
				 name, same_key(key, "came", "gone"), same_key(key, "stored", "gone"),
				 update_action(table, columns), column_list(columns, ""),
				 column_list(columns, "came."))};
}

/* Not every type has an equality, but each has a text. */
static char *
image(List *columns, const char *prefix)
{
	return psprintf("ROW(%s)::pg_catalog.text COLLATE pg_catalog.\"C\"",
					column_list(columns, prefix));
}

/* Of several equal rows, only as many are deleted as have gone. */
static CopyStatements
keyless_statements(Relation table, List *columns)
{
	char *name = mm_relation_name(RelationGetRelid(table));

	return (CopyStatements){
		psprintf(
			"DELETE FROM %s AS stored USING ("
			" SELECT found.tableoid AS member, found.ctid AS place, gone.copies,"
			"  pg_catalog.row_number() OVER (PARTITION BY gone.image) AS copy"
			" FROM %s AS found JOIN (SELECT %s AS image, pg_catalog.count(*) AS copies"
			"  FROM " GONE_ROWS " AS gone GROUP BY 1) AS gone"
			"  ON gone.image OPERATOR(pg_catalog.=) %s) AS doomed"
			" WHERE doomed.copy OPERATOR(pg_catalog.<=) doomed.copies"
			" AND stored.tableoid OPERATOR(pg_catalog.=) doomed.member"
			" AND stored.ctid OPERATOR(pg_catalog.=) doomed.place",
			name, name, image(columns, "gone."), image(columns, "found.")),
		psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE TABLE " CAME_ROWS, name,
				 column_list(columns, ""))};
}

CopyStatements
mm_copy_statements(Oid relid, List *columns)
{
	Relation table = table_open(relid, NoLock);
	List *key = find_key(table, columns);
	CopyStatements statements = key != NIL ? keyed_statements(table, columns, key)
										   : keyless_statements(table, columns);

	table_close(table, NoLock);
	return statements;
}

char *
mm_copy_select(Oid relid, List *columns)
{
	return psprintf("SELECT %s FROM %s", column_list(columns, ""),
					mm_relation_name(relid));
}
