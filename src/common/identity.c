/*
 * identity.c
 *		Running code as a model's role, or as the extension's owner.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_tablespace.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "common/identity.h"
#include "common/lists.h"

/*
 * Marks a model's identity, which the user alone does not: a model may belong to the
 * extension's owner.  It is a spare bit of the server's security context, so that an
 * abort puts it back with the user.
 */
#define SECURITY_MODEL_ROLE 0x40000000

/*
 * Our tables and indexes are made past the server's check of rights.  So they go to the
 * session's default_tablespace only if this role could put them there.
 */
static void
limit_tablespace(Oid role)
{
	Oid tablespace = GetDefaultTablespace(RELPERSISTENCE_PERMANENT, false);

	if (OidIsValid(tablespace) &&
		(tablespace == GLOBALTABLESPACE_OID ||
		 mm_tablespace_aclcheck(tablespace, role, ACL_CREATE) != ACLCHECK_OK))
		mm_identity_set("default_tablespace", "");
}

/*
 * The operation is security-restricted, so that the role's code can neither
 * change role nor leave anything behind to run later as the caller.
 */
static Identity
switch_user(Oid role, int mark)
{
	Identity previous;

	GetUserIdAndSecContext(&previous.user, &previous.security_context);
	SetUserIdAndSecContext(role, (previous.security_context & ~SECURITY_MODEL_ROLE) |
									 mark | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	previous.guc_level = NewGUCNestLevel();
	mm_identity_set("search_path", "pg_catalog, pg_temp");
	limit_tablespace(mark == SECURITY_MODEL_ROLE ? role : previous.user);
	return previous;
}

/*
 * "settings" are DefElems with String values.  They are applied as if the role
 * had SET them, and the caller's temporary schema is searched last.
 */
Identity
mm_become_role(Oid role, List *settings)
{
	Identity previous = switch_user(role, SECURITY_MODEL_ROLE);

	if (!row_security)
		mm_identity_set("row_security", "on");
	foreach_item(DefElem, setting, settings)
	{
		const char *value = strVal(setting->arg);

		if (strcmp(setting->defname, "search_path") == 0)
			value = value[0] == '\0' ? "pg_temp" : psprintf("%s, pg_temp", value);
		mm_identity_set(setting->defname, value);
	}
	return previous;
}

Identity
mm_become_extension_owner(void)
{
	return switch_user(mm_extension_owner(), 0);
}

void
mm_identity_restore(Identity previous)
{
	AtEOXact_GUC(false, previous.guc_level);
	SetUserIdAndSecContext(previous.user, previous.security_context);
}

void
mm_require_model_identity(void)
{
	Oid user;
	int context;

	GetUserIdAndSecContext(&user, &context);
	if ((context & SECURITY_MODEL_ROLE) == 0)
		elog(ERROR, "a model's code was about to run outside its role, as \"%s\"",
			 GetUserNameFromId(user, false));
}

void
mm_identity_set(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
							 true, 0, false);
}

/* The install script creates the internal schema, so they share an owner. */
Oid
mm_extension_owner(void)
{
	HeapTuple tuple = SearchSysCache1(NAMESPACENAME, CStringGetDatum(INTERNAL_SCHEMA));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("extension \"managed_models\" is not installed")));
	owner = ((Form_pg_namespace) GETSTRUCT(tuple))->nspowner;
	ReleaseSysCache(tuple);
	return owner;
}
