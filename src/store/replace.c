/*
 * replace.c
 *		Putting another relation in the place of a version's, and dropping one.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/dependents.h"
#include "catalog/placement.h"
#include "common/attempt.h"
#include "common/command.h"
#include "common/lists.h"
#include "store/grants.h"
#include "store/lens.h"
#include "store/pointer.h"
#include "store/store.h"
#include "store/swap.h"

static const char *
kind_keyword(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_VIEW ? "VIEW" : "TABLE";
}

static void
rename_relation(Oid relid, const char *name)
{
	mm_command_as_extension_owner("ALTER %s %s RENAME TO %s", kind_keyword(relid),
								  mm_relation_name(relid), quote_identifier(name));
}

void
mm_store_drop(Oid relid)
{
	ListCell *cell;

	foreach(cell, mm_lenses_on(relid))
		mm_store_drop(lfirst_oid(cell));
	mm_command_as_extension_owner("DROP %s %s", kind_keyword(relid),
								  mm_relation_name(relid));
}

static List *
pointers_to(Oid relid)
{
	List *pointers = NIL;
	ListCell *cell;

	foreach(cell, mm_catalog_reading_views(relid))
	{
		if (mm_is_pointer(lfirst_oid(cell)))
			pointers = lappend_oid(pointers, lfirst_oid(cell));
	}
	return pointers;
}

/* Only superseded VIEWs are over it. */
void
mm_store_discard(const Version *version)
{
	Oid relid = mm_store_relation(version->relation);

	check_stack_depth();
	if (!OidIsValid(relid))
		return;
	foreach_item(Version, child, mm_catalog_views_over(version->id))
		mm_store_discard(child);
	mm_store_drop(relid);
}

static void
rebind(void *version)
{
	mm_store_rebind_view(version);
}

/*
 * A superseded VIEW need not work on the new columns.  And one of another role that
 * does not is that role's to mend: it must not keep its parent from refreshing.
 */
static void
move_view_version(Version *child, Oid parent)
{
	if (mm_catalog_version_is_retired(child->id))
		mm_store_discard(child);
	else if (mm_relation_owner(mm_store_relation(child->relation)) ==
			 mm_relation_owner(parent))
		mm_store_rebind_view(child);
	else if (mm_attempt(rebind, child) != NULL)
		mm_store_detach_view(child);
}

static void
move_dependents(const Version *version, Oid old)
{
	List *readers = mm_catalog_reading_views(old);
	ListCell *cell;

	foreach(cell, pointers_to(old))
		mm_pointer_retarget(lfirst_oid(cell), version);
	foreach(cell, mm_lenses_on(old))
	{
		readers = list_concat(readers, mm_catalog_reading_views(lfirst_oid(cell)));
		mm_lens_supersede(lfirst_oid(cell), version);
	}
	foreach_item(Version, child, mm_catalog_views_over(version->id))
		if (list_member_oid(readers, mm_store_relation(child->relation)))
			move_view_version(child, old);
}

/* Every view through which a reader may be on its way to the relation. */
static List *
add_views_over(List *relations, Oid relid)
{
	ListCell *cell;

	check_stack_depth();
	if (list_member_oid(relations, relid))
		return relations;
	relations = lcons_oid(relid, relations);
	if (mm_is_pointer(relid))
		return relations;
	foreach(cell, mm_catalog_reading_views(relid))
		relations = add_views_over(relations, lfirst_oid(cell));
	return relations;
}

void
mm_store_lock_out_readers(Oid relid)
{
	mm_swap_lock(add_views_over(NIL, relid), mm_swap_timeout());
}

void
mm_store_replace(const Version *version, Oid replacement)
{
	Model *model = mm_model_from_jsonb(version->definition);
	Oid old = mm_store_relation(version->relation);

	check_stack_depth();
	if (version->kind != KIND_VIEW)
		mm_store_sync_indexes(model, replacement);
	if (OidIsValid(old))
	{
		mm_store_lock_out_readers(old);
		mm_grant_acl(replacement, NULL, mm_relation_acl(old, NULL));
		rename_relation(old, psprintf("replaced_%u", old));
	}
	rename_relation(replacement, version->relation);
	if (OidIsValid(old))
	{
		mm_store_copy_indexes(model, old, replacement);
		move_dependents(version, old);
		mm_store_drop(old);
	}
	mm_pointer_restore_all(version);
}
