/*
 * access.c
 *		Who may read a model.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/environments.h"
#include "catalog/pointers.h"
#include "catalog/sharing.h"
#include "common/compat.h"
#include "common/lists.h"
#include "common/names.h"
#include "store/access.h"
#include "store/grants.h"
#include "store/pointer.h"
#include "store/store.h"

PG_FUNCTION_INFO_V1(mm_sql_require_prod_reader);

/* Of the deployment that this backend is building, if any */
static const char *anticipated_environment;
static List *anticipated_models;

/* The role that a definition names may have been dropped since. */
static bool
has_privileges_of(Oid role, const char *name)
{
	Oid other = get_role_oid(name, true);

	return OidIsValid(other) && has_privs_of_role(role, other);
}

static bool
may_use_schema(Oid namespace, Oid role)
{
	return mm_schema_aclcheck(namespace, role, ACL_USAGE) == ACLCHECK_OK;
}

static bool
may_select(const Model *model, const char *environment, Oid role)
{
	Oid view = mm_pointer_find(model, environment);

	return OidIsValid(view) && may_use_schema(get_rel_namespace(view), role) &&
		   (pg_class_aclcheck(view, role, ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck_all(view, role, ACL_SELECT, ACLMASK_ALL) ==
				ACLCHECK_OK);
}

/*
 * A reader makes an environment, whose views get the grants that prod declares.  Then
 * the owner takes the reader out of prod, and cannot be expected to find every copy.
 * So the declared grants of a snapshot that prod has had count only for prod's readers.
 */
static bool
grants_have_lapsed(const LocalPointer *pointer, Oid role)
{
	return pointer->model->manages_grants && strcmp(pointer->environment, PROD) != 0 &&
		   !has_privileges_of(role, pointer->model->role) &&
		   !may_select(pointer->model, PROD, role) &&
		   mm_catalog_was_in_prod(LOCAL_TARGET, pointer->snapshot_id);
}

static bool
is_declared_reader(const Model *model, Oid role)
{
	foreach_item(char, name, model->grantees)
	{
		if (pg_strcasecmp(name, "public") == 0 || has_privileges_of(role, name))
			return true;
	}
	return false;
}

/* Once the model is deployed there. */
static bool
will_select(const Model *model, const char *environment, Oid role)
{
	char *schema = mm_pointer_schema(model, environment);
	Oid namespace = get_namespace_oid(schema, true);

	/* Grants on single columns would not cover those that it gains. */
	if (!model->manages_grants)
		return may_select(model, environment, role) &&
			   pg_class_aclcheck(mm_pointer_find(model, environment), role, ACL_SELECT) ==
				   ACLCHECK_OK;
	return is_declared_reader(model, role) &&
		   (!OidIsValid(namespace) || may_use_schema(namespace, role) ||
			mm_catalog_schema_is_ours(schema));
}

static bool
admits(const LocalPointer *pointer, Oid role)
{
	bool anticipated = mm_names_contain(anticipated_models, pointer->model->name) &&
					   strcmp(pointer->environment, anticipated_environment) == 0;

	return (anticipated ? will_select : may_select)(pointer->model, pointer->environment,
													role) &&
		   !grants_have_lapsed(pointer, role);
}

static bool
may_read(const Model *model, int version_id, Oid role)
{
	if (has_privileges_of(role, model->role))
		return true;
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(model->name))
	{
		if (pointer->version_id == version_id && admits(pointer, role))
			return true;
	}
	return false;
}

static void
report_unreadable(const char *model, Oid role, const char *reader)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied for model \"%s\"", model),
			 reader ? errdetail("Model \"%s\" reads it as role %s.", reader,
								mm_grantee_name(role))
					: errdetail("It is read as role %s.", mm_grantee_name(role)),
			 errhint("Grant that role SELECT on a view of this version and USAGE on its "
					 "schema, or name the role in the model's grants.")));
}

bool
mm_access_allows(const Version *version, Oid role)
{
	return may_read(mm_model_from_jsonb(version->definition), version->id, role);
}

void
mm_access_require_role(const Version *version, Oid role)
{
	if (!mm_access_allows(version, role))
		report_unreadable(version->model, role, NULL);
}

void
mm_access_require(const Version *parent, const Model *child)
{
	Oid relid = mm_store_relation(parent->relation);
	Oid role = get_role_oid(child->role, false);

	if (!(OidIsValid(relid) && mm_relation_owner(relid) == role) &&
		!mm_access_allows(parent, role))
		report_unreadable(parent->model, role, child->name);
}

void
mm_access_require_planned(const Model *parent, int version_id, const char *environment,
						  const Model *child)
{
	Oid role = get_role_oid(child->role, false);

	if (!may_read(parent, version_id, role) &&
		!(environment != NULL && will_select(parent, environment, role)))
		report_unreadable(parent->name, role, child->name);
}

static LocalPointer *
find_pointer(const char *model, const char *environment)
{
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(model))
	{
		if (strcmp(pointer->environment, environment) == 0)
			return pointer;
	}
	return NULL;
}

void
mm_access_require_view(const Model *model, const char *environment)
{
	LocalPointer *pointer = find_pointer(model->name, environment);

	if (pointer == NULL || !admits(pointer, GetUserId()))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for model \"%s\"", model->name)));
}

char *
mm_access_guard(const char *model, const char *environment)
{
	LocalPointer *pointer =
		strcmp(environment, PROD) != 0 ? find_pointer(model, environment) : NULL;

	if (pointer == NULL || !pointer->model->manages_grants)
		return NULL;
	return psprintf("(SELECT managed_internal.require_prod_reader(%s, %s))",
					quote_literal_cstr(model), quote_literal_cstr(environment));
}

Datum
mm_sql_require_prod_reader(PG_FUNCTION_ARGS)
{
	char *model = text_to_cstring(PG_GETARG_TEXT_PP(0));
	LocalPointer *pointer = find_pointer(model, text_to_cstring(PG_GETARG_TEXT_PP(1)));

	if (!superuser() && (pointer == NULL || grants_have_lapsed(pointer, GetUserId())))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for model \"%s\"", model),
				 errdetail("This environment has its grants from prod, where role %s "
						   "cannot read it.",
						   mm_grantee_name(GetUserId()))));
	PG_RETURN_BOOL(true);
}

void
mm_access_anticipate(const char *environment, List *models, void (*work)(void *arg),
					 void *arg)
{
	anticipated_environment = environment;
	anticipated_models = models;
	PG_TRY();
	{
		work(arg);
	}
	PG_FINALLY();
	{
		anticipated_models = NIL;
	}
	PG_END_TRY();
}
