/*
 * subjects.c
 *		What a DDL command is about.
 *
 * Nothing is locked here, since the command has yet to check the caller's rights.
 * Whatever is missed, the server refuses as it would for any view.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_func.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/lists.h"
#include "migration/migration.h"

/* InvalidOid if the object is missing, or its catalog has no such column. */
static Oid
object_property(Oid class, Oid id, AttrNumber column)
{
	if (column == InvalidAttrNumber)
		return InvalidOid;
	return GetSysCacheOid1(get_object_catcache_oid(class), column, ObjectIdGetDatum(id));
}

/* The owner of a schema may drop what is in it. */
static bool
is_callers(Oid class, Oid id)
{
	Oid owner = object_property(class, id, get_object_attnum_owner(class));

	return OidIsValid(owner) &&
		   (has_privs_of_role(GetUserId(), owner) ||
			is_callers(NamespaceRelationId,
					   object_property(class, id, get_object_attnum_namespace(class))));
}

static List *
add_subject(List *subjects, Oid class, Oid id, AttrNumber column)
{
	ObjectAddress *address = palloc(sizeof(ObjectAddress));

	ObjectAddressSubSet(*address, class, id, column);
	return is_callers(class, id) ? lappend(subjects, address) : subjects;
}

/* No model reads a temporary table, and some applications drop very many. */
static Oid
lasting_relation(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	return isAnyTempNamespace(get_rel_namespace(relid)) ? InvalidOid : relid;
}

static List *
add_dropped(List *subjects, ObjectType type, Node *name)
{
	switch (type)
	{
		case OBJECT_TABLE:
		case OBJECT_VIEW:
		case OBJECT_MATVIEW:
		case OBJECT_FOREIGN_TABLE:
			return add_subject(subjects, RelationRelationId,
							   lasting_relation(makeRangeVarFromNameList((List *) name)),
							   0);
		case OBJECT_TYPE:
		case OBJECT_DOMAIN:
			return add_subject(subjects, TypeRelationId,
							   LookupTypeNameOid(NULL, (TypeName *) name, true), 0);
		case OBJECT_FUNCTION:
			return add_subject(subjects, ProcedureRelationId,
							   LookupFuncWithArgs(type, (ObjectWithArgs *) name, true),
							   0);
		case OBJECT_SCHEMA:
			return add_subject(subjects, NamespaceRelationId,
							   get_namespace_oid(strVal(name), true), 0);
		default:
			return subjects;
	}
}

static List *
column_changes(Node *command)
{
	List *changes = NIL;

	foreach_item(AlterTableCmd, change,
				 IsA(command, AlterTableStmt) ? ((AlterTableStmt *) command)->cmds : NIL)
		if (change->subtype == AT_AlterColumnType || change->subtype == AT_DropColumn)
			changes = lappend(changes, change);
	return changes;
}

List *
mm_migration_altered_tables(Node *command)
{
	Oid relid = column_changes(command) != NIL
					? lasting_relation(((AlterTableStmt *) command)->relation)
					: InvalidOid;

	return OidIsValid(relid) ? find_all_inheritors(relid, NoLock, NULL) : NIL;
}

/* A stored value of the table's row type also keeps its columns from being retyped. */
static List *
add_altered(List *subjects, Oid relid, const AlterTableCmd *change)
{
	AttrNumber column = get_attnum(relid, change->name);

	if (column <= 0)
		return subjects;
	if (change->subtype == AT_AlterColumnType)
		subjects = add_subject(subjects, TypeRelationId, get_rel_type_id(relid), 0);
	return add_subject(subjects, RelationRelationId, relid, column);
}

List *
mm_migration_subjects(Node *command)
{
	List *subjects = NIL;
	ListCell *cell;

	if (IsA(command, DropStmt))
		foreach_item(Node, name, ((DropStmt *) command)->objects)
			subjects = add_dropped(subjects, ((DropStmt *) command)->removeType, name);
	foreach(cell, mm_migration_altered_tables(command))
		foreach_item(AlterTableCmd, change, column_changes(command))
			subjects = add_altered(subjects, lfirst_oid(cell), change);
	return subjects;
}

const char *
mm_migration_relation_name(Node *command)
{
	switch (nodeTag(command))
	{
		case T_CreateStmt:
		case T_CreateForeignTableStmt:
			return ((CreateStmt *) command)->relation->relname;
		case T_CreateTableAsStmt:
			return ((CreateTableAsStmt *) command)->into->rel->relname;
		case T_ViewStmt:
			return ((ViewStmt *) command)->view->relname;
		case T_AlterTableStmt:
			return ((AlterTableStmt *) command)->relation->relname;
		case T_RenameStmt:
			return ((RenameStmt *) command)->newname;
		default:
			return NULL;
	}
}
