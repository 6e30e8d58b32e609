/*
 * schema.c
 *		The schemas that hold the views of environments.
 *
 * A schema of prod is an ordinary one, and belongs to the role of the first
 * model that needs it.  Those of other environments belong to the extension's
 * owner, because colleagues share them: whoever may create views in "sales" may
 * have them in "sales__dev".
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "catalog/environments.h"
#include "catalog/pointers.h"
#include "catalog/roles.h"
#include "common/attempt.h"
#include "common/command.h"
#include "common/compat.h"
#include "common/digest.h"
#include "common/lists.h"
#include "common/names.h"
#include "store/grants.h"
#include "store/pointer.h"

#define SCHEMA_DIGEST_DIGITS 8

char *
mm_pointer_schema(const Model *model, const char *environment)
{
	char *name;

	if (strcmp(environment, PROD) == 0)
		return model->schema;
	name = psprintf("%s__%s", model->schema, environment);
	if (strlen(name) < NAMEDATALEN)
		return name;
	return mm_clipped_identifier(name,
								 psprintf("_%s", mm_digest(name, SCHEMA_DIGEST_DIGITS)));
}

static bool
may_create_in(const char *schema, Oid role)
{
	Oid namespace = get_namespace_oid(schema, true);

	if (OidIsValid(namespace))
		return mm_schema_aclcheck(namespace, role, ACL_CREATE) == ACLCHECK_OK;
	return mm_database_aclcheck(MyDatabaseId, role, ACL_CREATE) == ACLCHECK_OK;
}

static bool
may_create_view(const Model *model, const char *environment, Oid role)
{
	char *schema = mm_pointer_schema(model, environment);

	if (may_create_in(schema, role))
		return true;
	if (strcmp(environment, PROD) == 0 || (OidIsValid(get_namespace_oid(schema, true)) &&
										   !mm_catalog_schema_is_ours(schema)))
		return false;
	return may_create_in(model->schema, role) || OidIsValid(mm_pointer_find(model, PROD));
}

/*
 * A superuser may define a model for a role that could not create its view.  But a role
 * must not get a view, or a schema, by leaving a draft for a superuser's next apply.
 */
static bool
is_sponsored(const Model *model, const char *environment)
{
	Oid author = mm_catalog_model_author(model->name);

	return OidIsValid(author) && may_create_view(model, environment, author) &&
		   may_create_view(model, environment, GetUserId());
}

void
mm_schema_require_create(const Model *model, const char *environment)
{
	char *schema = mm_pointer_schema(model, environment);

	if (IsReservedName(schema) || strcmp(schema, API_SCHEMA) == 0 ||
		strcmp(schema, INTERNAL_SCHEMA) == 0 || strcmp(schema, DATA_SCHEMA) == 0)
		ereport(ERROR, (errcode(ERRCODE_RESERVED_NAME),
						errmsg("cannot deploy model \"%s\" in reserved schema \"%s\"",
							   model->name, schema)));
	if (!may_create_view(model, environment, get_role_oid(model->role, false)) &&
		!is_sponsored(model, environment))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "permission denied to create the view of model \"%s\" in schema \"%s\"",
				 model->name, schema),
			 errhint(
				 "Role \"%s\" needs the CREATE privilege on the schema, or on the database if there is no such schema yet.",
				 model->role)));
}

static void
create_schema(const Model *model, const char *environment, const char *name)
{
	const char *quoted = quote_identifier(name);

	if (strcmp(environment, PROD) == 0)
		mm_command_as_extension_owner("CREATE SCHEMA %s AUTHORIZATION %s", quoted,
									  quote_identifier(model->role));
	else
		mm_command_as_extension_owner(
			"CREATE SCHEMA %s; GRANT USAGE ON SCHEMA %s TO PUBLIC", quoted, quoted);
	mm_catalog_add_schema(name, environment);
}

void
mm_schema_admit_readers(const Model *model, const char *environment)
{
	char *name = mm_pointer_schema(model, environment);
	Oid namespace = get_namespace_oid(name, false);
	ListCell *cell;

	foreach(cell, mm_declared_readers(model))
	{
		Oid role = lfirst_oid(cell);

		if (mm_schema_aclcheck(namespace, role, ACL_USAGE) != ACLCHECK_OK &&
			mm_schema_ownercheck(namespace, get_role_oid(model->role, false)) &&
			mm_catalog_schema_is_ours(name))
			mm_command_as_extension_owner("GRANT USAGE ON SCHEMA %s TO %s",
										  quote_identifier(name), mm_grantee_name(role));
	}
}

Oid
mm_schema_ensure(const Model *model, const char *environment)
{
	char *name = mm_pointer_schema(model, environment);

	if (!OidIsValid(get_namespace_oid(name, true)))
		create_schema(model, environment, name);
	return get_namespace_oid(name, false);
}

static Oid
schema_owner(Oid namespace)
{
	return GetSysCacheOid1(NAMESPACEOID, Anum_pg_namespace_nspowner,
						   ObjectIdGetDatum(namespace));
}

void
mm_schema_hand_over(const Model *model, Oid holder)
{
	if (schema_owner(get_namespace_oid(model->schema, true)) == holder &&
		superuser_arg(holder) && mm_catalog_schema_is_ours(model->schema) &&
		!may_create_in(model->schema, get_role_oid(model->role, false)) &&
		mm_database_aclcheck(MyDatabaseId, get_role_oid(model->role, false),
							 ACL_CREATE) == ACLCHECK_OK)
		mm_command_as_extension_owner("ALTER SCHEMA %s OWNER TO %s",
									  quote_identifier(model->schema),
									  quote_identifier(model->role));
}

static void
drop_schema(void *name)
{
	mm_command_as_extension_owner("DROP SCHEMA %s", quote_identifier(name));
}

void
mm_schema_drop_all(const char *environment)
{
	foreach_item(char, name, mm_catalog_delete_schemas(environment))
	{
		Oid namespace = get_namespace_oid(name, true);

		/* Under another owner it is a namesake, which somebody made after dropping ours.
		 */
		if (schema_owner(namespace) != mm_extension_owner())
			continue;

		/* One that a user has put something in stays, for when the environment returns.
		 */
		if (mm_attempt(drop_schema, name) != NULL)
			mm_catalog_add_schema(name, environment);
	}
}
