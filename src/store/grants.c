/*
 * grants.c
 *		Reading and granting privileges on the relations that we keep.
 *
 * What a superuser grants or revokes counts as done by the relation's owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "common/command.h"
#include "common/compat.h"
#include "store/grants.h"

static const struct
{
	AclMode mode;
	const char *name;
} privileges[] = {
	{ACL_SELECT, "SELECT"},	  {ACL_INSERT, "INSERT"},	  {ACL_UPDATE, "UPDATE"},
	{ACL_DELETE, "DELETE"},	  {ACL_TRUNCATE, "TRUNCATE"}, {ACL_REFERENCES, "REFERENCES"},
	{ACL_TRIGGER, "TRIGGER"},
};

Oid
mm_relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

Acl *
mm_relation_acl(Oid relid, const char *column)
{
	HeapTuple tuple = column ? SearchSysCacheAttName(relid, column)
							 : SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Acl *acl;
	Datum value;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	value = column ? SysCacheGetAttr(ATTNAME, tuple, Anum_pg_attribute_attacl, &isnull)
				   : SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull);
	acl = isnull ? NULL : DatumGetAclPCopy(value);
	ReleaseSysCache(tuple);
	return acl;
}

const char *
mm_grantee_name(Oid role)
{
	return role == ACL_ID_PUBLIC ? "PUBLIC"
								 : quote_identifier(GetUserNameFromId(role, false));
}

void
mm_grant_acl(Oid relid, const char *column, const Acl *acl)
{
	const char *columns = column ? psprintf("(%s)", quote_identifier(column)) : "";

	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
	{
		AclItem item = ACL_DAT(acl)[i];

		if (item.ai_grantee == mm_relation_owner(relid))
			continue;
		for (size_t p = 0; p < lengthof(privileges); p++)
		{
			AclMode mode = privileges[p].mode;

			if (ACLITEM_GET_PRIVS(item) & mode)
				mm_command_as_extension_owner(
					"GRANT %s %s ON %s TO %s %s", privileges[p].name, columns,
					mm_relation_name(relid), mm_grantee_name(item.ai_grantee),
					ACLITEM_GET_GOPTIONS(item) & mode ? "WITH GRANT OPTION" : "");
		}
	}
}

List *
mm_relation_readers(Oid relid)
{
	Acl *acl = mm_relation_acl(relid, NULL);
	List *readers = NIL;

	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
	{
		AclItem item = ACL_DAT(acl)[i];

		if ((ACLITEM_GET_PRIVS(item) & ACL_SELECT) &&
			item.ai_grantee != mm_relation_owner(relid))
			readers = list_append_unique_oid(readers, item.ai_grantee);
	}
	return readers;
}

void
mm_grant_select(Oid relid, Oid role)
{
	mm_command_as_extension_owner("GRANT SELECT ON %s TO %s", mm_relation_name(relid),
								  mm_grantee_name(role));
}

void
mm_revoke_select(Oid relid, Oid role)
{
	mm_command_as_extension_owner("REVOKE SELECT ON %s FROM %s CASCADE",
								  mm_relation_name(relid), mm_grantee_name(role));
}
