/*
 * table.c
 *		Creating the tables that hold versions and their stages.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "catalog/restore.h"
#include "common/command.h"
#include "common/lists.h"
#include "store/grants.h"
#include "store/store.h"

Oid
mm_store_relation(const char *name)
{
	return get_relname_relid(name, get_namespace_oid(DATA_SCHEMA, false));
}

static Oid
relation_named(const char *schema, const char *name)
{
	return get_relname_relid(name, get_namespace_oid(schema, true));
}

/* Unlike RangeVarGetRelid, this asks for no right to the schema. */
Oid
mm_store_hold(const char *schema, const char *name)
{
	Oid relid;

	while (OidIsValid(relid = relation_named(schema, name)))
	{
		LockRelationOid(relid, AccessShareLock);
		if (relation_named(schema, name) == relid)
			break;
		UnlockRelationOid(relid, AccessShareLock);
	}
	return relid;
}

static char *
column_definitions(List *columns)
{
	StringInfoData sql;

	initStringInfo(&sql);
	foreach_item(Column, column, columns)
	{
		appendStringInfo(&sql, "%s%s %s", item_index(column) > 0 ? ", " : "",
						 quote_identifier(column->name),
						 format_type_with_typemod(column->type, column->typmod));
		if (OidIsValid(column->collation))
			appendStringInfo(&sql, " COLLATE %s",
							 generate_collation_name(column->collation));
	}
	return sql.data;
}

/*
 * Refreshes write below the level of SQL, where statement triggers do not fire.
 * Without a replica identity, a publication FOR ALL TABLES would forbid their
 * updates and deletes.
 */
Oid
mm_store_create_table(const char *name, List *columns, Oid owner, int fillfactor)
{
	Identity previous = mm_become_extension_owner();
	char *table = quote_qualified_identifier(DATA_SCHEMA, name);
	Oid relid;

	mm_command("CREATE TABLE %s (%s) WITH (fillfactor = %d)", table,
			   column_definitions(columns), fillfactor);
	relid = mm_store_relation(name);
	mm_store_revoke_all(relid);
	mm_command("CREATE TRIGGER refuse_writes"
			   " BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON %s"
			   " EXECUTE FUNCTION managed_internal.refuse_table_write()",
			   table);
	mm_command(
		"ALTER TABLE %s REPLICA IDENTITY FULL, ENABLE ALWAYS TRIGGER refuse_writes,"
		" OWNER TO %s",
		table, quote_identifier(GetUserNameFromId(owner, false)));
	mm_identity_restore(previous);
	return relid;
}

/* A restore with --no-owner leaves our tables to whoever ran it. */
void
mm_store_hand_to_role(Oid relid, const Model *model)
{
	if (OidIsValid(relid) && mm_relation_owner(relid) != get_role_oid(model->role, false))
		mm_command_as_extension_owner("ALTER TABLE %s OWNER TO %s",
									  mm_relation_name(relid),
									  quote_identifier(model->role));
}

PG_FUNCTION_INFO_V1(mm_refuse_table_write);

/* Where the schema is restored before the data, the rows arrive after the trigger. */
Datum
mm_refuse_table_write(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called as a trigger");
	if (TRIGGER_FIRED_BY_INSERT(((TriggerData *) fcinfo->context)->tg_event) &&
		mm_catalog_sentinel_is_empty())
		return PointerGetDatum(NULL);
	ereport(
		ERROR,
		(errcode(ERRCODE_WRONG_OBJECT_TYPE),
		 errmsg("cannot change table \"%s\", which belongs to a model",
				RelationGetRelationName(((TriggerData *) fcinfo->context)->tg_relation)),
		 errhint("Change the sources of the model, or its query.")));
}

List *
mm_store_columns(Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);
	List *columns = NIL;

	/* A deployment may have dropped the relation under a plan, which holds no lock. */
	if (relation == NULL)
		return NIL;
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
		Column *column = palloc(sizeof(Column));

		*column = (Column){pstrdup(NameStr(attribute->attname)), attribute->atttypid,
						   attribute->atttypmod, attribute->attcollation};
		columns = lappend(columns, column);
	}
	relation_close(relation, AccessShareLock);
	return columns;
}

List *
mm_store_visible_columns(Oid relid)
{
	List *visible = NIL;

	foreach_item(Column, column, mm_store_columns(relid))
		if (OidIsValid(column->type) &&
			strncmp(column->name, HIDDEN_PREFIX, strlen(HIDDEN_PREFIX)) != 0)
			visible = lappend(visible, column);
	return visible;
}

bool
mm_same_columns(List *some, List *others)
{
	if (list_length(some) != list_length(others))
		return false;
	foreach_item(Column, one, some)
	{
		const Column *other = list_nth(others, item_index(one));

		if (strcmp(one->name, other->name) != 0 || one->type != other->type ||
			one->typmod != other->typmod || one->collation != other->collation)
			return false;
	}
	return true;
}

void
mm_store_revoke_all(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool isnull;
	Datum value;
	Acl *acl;
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	value = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);
	acl = isnull ? make_empty_acl() : DatumGetAclPCopy(value);
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);

	for (int i = 0; i < ACL_NUM(acl); i++)
	{
		Oid grantee = ACL_DAT(acl)[i].ai_grantee;

		if (grantee != owner)
			mm_command_as_extension_owner(
				"REVOKE ALL ON %s FROM %s", mm_relation_name(relid),
				grantee == ACL_ID_PUBLIC
					? "PUBLIC"
					: quote_identifier(GetUserNameFromId(grantee, false)));
	}
}
