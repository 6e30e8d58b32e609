/*
 * lens.c
 *		The views through which a model reads a model of another role.
 *
 * They belong to the extension's owner, and hold no expression of a user's.
 */
#include "postgres.h"

#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/dependents.h"
#include "catalog/placement.h"
#include "catalog/roles.h"
#include "catalog/sharing.h"
#include "common/attempt.h"
#include "common/command.h"
#include "common/lists.h"
#include "common/locks.h"
#include "common/membership.h"
#include "query/lens.h"
#include "store/access.h"
#include "store/grants.h"
#include "store/lens.h"
#include "store/pointer.h"
#include "store/store.h"
#include "store/swap.h"

PG_FUNCTION_INFO_V1(mm_sql_require_reader);
PG_FUNCTION_INFO_V1(mm_sql_tidy_rights);

static char *
lens_name(const Version *parent, const char *reader)
{
	return psprintf(LENS_PREFIX "%s_%s", parent->version, reader);
}

static Version *
lens_parent(const char *name)
{
	name += strlen(LENS_PREFIX);
	return mm_catalog_version_named(pnstrdup(name, strcspn(name, "_")));
}

/*
 * A VIEW may hide rows, so no function of the reader's gets behind it.  The subquery
 * has the check made once, however often a join scans the lens.
 */
static Oid
create_lens(const Version *parent, const char *name)
{
	mm_command_as_extension_owner(
		"CREATE VIEW %s %s AS %s WHERE (SELECT managed_internal.require_reader(%d, %s))",
		quote_qualified_identifier(DATA_SCHEMA, name),
		parent->kind == KIND_VIEW ? "WITH (security_barrier)" : "",
		mm_store_select_all(parent), parent->id, quote_literal_cstr(name));
	mm_store_revoke_all(mm_store_relation(name));
	return mm_store_relation(name);
}

void
mm_lens_provide(const Version *parent, const char *reader, const Model *child)
{
	Oid role = get_role_oid(child->role, false);
	Oid lens = mm_store_relation(lens_name(parent, reader));
	Oid relid = mm_store_relation(parent->relation);

	mm_access_require(parent, child);
	if (!OidIsValid(lens) && OidIsValid(relid) &&
		has_privs_of_role(role, mm_relation_owner(relid)))
		return;
	if (!OidIsValid(lens))
		lens = create_lens(parent, lens_name(parent, reader));
	if (pg_class_aclcheck(lens, role, ACL_SELECT) != ACLCHECK_OK)
		mm_grant_select(lens, role);
}

void
mm_lens_provide_all(const Version *version)
{
	Model *model = version->parents ? mm_model_from_jsonb(version->definition) : NULL;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, version->parents)
	{
		Version *parent = mm_catalog_version(lfirst_int(cell));

		mm_lens_provide(parent, version->version, model);
		if (parent->kind == KIND_VIEW &&
			strcmp(mm_model_from_jsonb(parent->definition)->role, model->role) == 0)
			mm_lens_provide_all(parent);
	}
}

Oid
mm_lens_hold(const Version *parent, const char *reader)
{
	Oid lens = mm_store_hold(DATA_SCHEMA, lens_name(parent, reader));

	return OidIsValid(lens) ? lens : mm_store_hold(DATA_SCHEMA, parent->relation);
}

List *
mm_lenses_on(Oid relid)
{
	List *lenses = NIL;
	ListCell *cell;

	foreach(cell, mm_catalog_reading_views(relid))
		if (mm_is_lens(lfirst_oid(cell)))
			lenses = lappend_oid(lenses, lfirst_oid(cell));
	return lenses;
}

void
mm_lens_supersede(Oid lens, const Version *parent)
{
	char *name = get_rel_name(lens);

	mm_command_as_extension_owner("ALTER VIEW %s RENAME TO " LENS_PREFIX "%u",
								  mm_relation_name(lens), lens);
	mm_grant_acl(create_lens(parent, name), NULL, mm_relation_acl(lens, NULL));
}

void
mm_lens_drop_all(const char *reader)
{
	foreach_item(char, name, mm_catalog_lenses())
		if (strcmp(strrchr(name, '_') + 1, reader) == 0)
			mm_store_drop(mm_store_relation(name));
}

/*
 * A lens may be read through the view of a VIEW model, where the current user is
 * anybody.  So the question is about the role that the lens was granted to.
 */
Datum
mm_sql_require_reader(PG_FUNCTION_ARGS)
{
	Version *parent = mm_catalog_version((int) PG_GETARG_INT64(0));
	Oid lens = mm_store_relation(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	ListCell *cell;

	if (parent == NULL)
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("could not read a model that was deployed concurrently"),
						errhint("Run the transaction again.")));
	foreach(cell, mm_relation_readers(lens))
		mm_access_require_role(parent, lfirst_oid(cell));
	PG_RETURN_BOOL(true);
}

static bool
is_callers(const Version *version)
{
	return version != NULL && mm_acts_for(mm_model_from_jsonb(version->definition)->role);
}

static void
close_lens(void *name)
{
	Version *parent = lens_parent(name);
	Oid lens = mm_store_relation(name);
	ListCell *cell;

	foreach(cell, is_callers(parent) ? mm_relation_readers(lens) : NIL)
		if (!mm_access_allows(parent, lfirst_oid(cell)))
			mm_revoke_select(lens, lfirst_oid(cell));
}

static void
move_to_lenses(void *arg)
{
	const Version *child = arg;

	mm_lock(LOCK_VERSION, child->id, ExclusiveLock);
	mm_lens_provide_all(child);
	if (child->kind == KIND_VIEW)
		mm_store_rebind_view(child);
}

/* A grant by hand, say to a role that replicates the table, stays while the view's does.
 */
static void
close_relation(void *arg)
{
	const Version *parent = arg;
	Oid relid = mm_store_relation(parent->relation);
	ListCell *cell;

	foreach(cell, mm_relation_readers(relid))
	{
		if (mm_access_allows(parent, lfirst_oid(cell)) &&
			!mm_catalog_is_model_role(lfirst_oid(cell)))
			continue;
		foreach_item(Version, child, mm_catalog_live_children(parent->id))
			(void) mm_attempt(move_to_lenses, child);
		mm_revoke_select(relid, lfirst_oid(cell));
	}
}

static void
guard_view(void *arg)
{
	Oid view = *(Oid *) arg;
	LocalPointer *pointer = mm_pointer_of_view(view);

	if (pointer == NULL || !mm_acts_for(pointer->model->role))
		return;
	mm_swap_lock(list_make1_oid(view), BRIEF_WAIT_MS);
	mm_pointer_retarget(view, mm_catalog_version(pointer->version_id));
}

void
mm_lens_tidy(void)
{
	ListCell *cell;

	foreach_item(char, name, mm_catalog_lenses())
		(void) mm_attempt(close_lens, name);
	foreach(cell, mm_catalog_shared_versions())
	{
		Version *version = mm_catalog_version(lfirst_int(cell));

		if (is_callers(version))
			(void) mm_attempt(close_relation, version);
	}
	foreach(cell, mm_catalog_unguarded_views())
		(void) mm_attempt(guard_view, &lfirst_oid(cell));
}

/* For the update script.  What it creates is to be dumped, and so is no part of it. */
Datum
mm_sql_tidy_rights(PG_FUNCTION_ARGS)
{
	bool was_creating = creating_extension;

	creating_extension = false;
	mm_catalog_tidy_roles();
	mm_lens_tidy();
	creating_extension = was_creating;
	PG_RETURN_VOID();
}
