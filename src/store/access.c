/*
 * access.c
 *		Letting a model read a parent that belongs to another role.
 *
 * Users grant on pointers, but a child reads its parent's relation.  So a
 * privilege on a pointer is passed on to the relation, and taken back from there
 * by the janitor once it has gone.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "catalog/pointers.h"
#include "common/compat.h"
#include "common/lists.h"
#include "store/grants.h"
#include "store/pointer.h"
#include "store/store.h"

/* The role that a definition names may have been dropped or renamed since. */
static bool
has_privileges_of(Oid role, const char *name)
{
	Oid other = get_role_oid(name, true);

	return OidIsValid(other) && has_privs_of_role(role, other);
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

static bool
may_read_through(const LocalPointer *pointer, Oid role)
{
	Oid view = mm_pointer_find(pointer->model, pointer->environment);

	/* A deployment under way has yet to put the declared grants on the view. */
	if (is_declared_reader(pointer->model, role))
		return true;
	return OidIsValid(view) && pg_class_aclcheck(view, role, ACL_SELECT) == ACLCHECK_OK &&
		   mm_schema_aclcheck(get_rel_namespace(view), role, ACL_USAGE) == ACLCHECK_OK;
}

static bool
may_read(const Model *parent, Oid role)
{
	if (has_privileges_of(role, parent->role))
		return true;

	/* Another role's model of the same name has no say over these rows. */
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(parent->name))
	{
		if (strcmp(pointer->model->role, parent->role) == 0 &&
			may_read_through(pointer, role))
			return true;
	}
	return false;
}

static void
report_unreadable(const Model *parent, const Model *child)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied for model \"%s\"", parent->name),
			 errdetail("Model \"%s\" reads it as role \"%s\".", child->name, child->role),
			 errhint("Grant that role SELECT on the view and USAGE on its schema.")));
}

void
mm_store_check_readable(const Model *parent, const Model *child)
{
	Oid role = get_role_oid(child->role, false);

	if (!may_read(parent, role) && !is_declared_reader(parent, role))
		report_unreadable(parent, child);
}

void
mm_store_require_readable(const Version *parent, const Model *child)
{
	Oid relid = mm_store_relation(parent->relation);
	Oid role = get_role_oid(child->role, false);
	Model *model;

	if (OidIsValid(relid) && mm_relation_owner(relid) == role)
		return;
	model = mm_model_from_jsonb(parent->definition);
	if (!may_read(model, role))
		report_unreadable(model, child);
}

bool
mm_store_is_shared(const Version *parent, Oid role)
{
	Oid relid = mm_store_relation(parent->relation);

	return OidIsValid(relid) && pg_class_aclcheck(relid, role, ACL_SELECT) == ACLCHECK_OK;
}

void
mm_store_share(const Version *parent, const Model *child)
{
	Oid role = get_role_oid(child->role, false);

	mm_store_require_readable(parent, child);
	if (!mm_store_is_shared(parent, role))
		mm_grant_select(mm_store_open(parent), role);
}

void
mm_store_unshare(const Version *version)
{
	Model *model = mm_model_from_jsonb(version->definition);
	Oid relid = mm_store_relation(version->relation);
	ListCell *cell;

	foreach(cell, mm_relation_readers(relid))
	{
		if (!may_read(model, lfirst_oid(cell)))
			mm_revoke_select(relid, lfirst_oid(cell));
	}
}
