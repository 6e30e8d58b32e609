/*
 * roles.c
 *		The roles that definitions name.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/logs.h"
#include "catalog/roles.h"
#include "catalog/statement.h"
#include "common/lists.h"

typedef struct Renames
{
	List *recorded; /* names */
	List *current;	/* in the same order */
} Renames;

/* Nearly always empty, and asked for with every definition that is read. */
static Renames cached;
static bool cache_is_valid;
static MemoryContext cache_memory;
static Oid roles_table;

static void
invalidate_by_role(Datum arg, int cache, uint32 hash)
{
	cache_is_valid = false;
}

static void
invalidate_by_table(Datum arg, Oid relid)
{
	cache_is_valid &= OidIsValid(relid) && relid != roles_table;
}

static Row *
read_renames(void)
{
	return linitial(mm_catalog_run(
		"SELECT array_agg(name::text) AS recorded, array_agg(now_named::text) AS current"
		" FROM managed_internal.roles, pg_get_userbyid(role) AS now_named"
		" WHERE now_named <> name AND to_regrole(quote_ident(now_named)) = role"));
}

static Renames
renames_of(const Row *row)
{
	return (Renames){mm_row_texts(row, "recorded"), mm_row_texts(row, "current")};
}

/* What an older MVCC snapshot shows serves its own transaction only. */
static void
load_cache(void)
{
	Row *row = read_renames();
	MemoryContext previous;

	if (cache_memory == NULL)
	{
		cache_memory = AllocSetContextCreate(TopMemoryContext, "managed_models roles",
											 ALLOCSET_SMALL_SIZES);
		CacheRegisterSyscacheCallback(AUTHOID, invalidate_by_role, 0);
		CacheRegisterRelcacheCallback(invalidate_by_table, 0);
	}
	cache_is_valid = false;
	MemoryContextReset(cache_memory);
	previous = MemoryContextSwitchTo(cache_memory);
	cached = renames_of(row);
	MemoryContextSwitchTo(previous);
	cache_is_valid = !IsolationUsesXactSnapshot();
	roles_table = mm_catalog_relation("roles");
}

/* A restore adds to the table unannounced, so a name that no role has is asked again. */
char *
mm_catalog_current_role(char *name)
{
	if (!cache_is_valid || !OidIsValid(get_role_oid(name, true)))
		load_cache();
	foreach_item(char, recorded, cached.recorded)
		if (strcmp(recorded, name) == 0)
			return pstrdup(list_nth(cached.current, item_index(recorded)));
	return name;
}

Jsonb *
mm_catalog_with_current_role(Jsonb *definition)
{
	JsonbValue *value =
		getKeyJsonValueFromContainer(&definition->root, "role", strlen("role"), NULL);
	char *recorded;
	char *current;

	if (value == NULL || value->type != jbvString)
		return definition;
	recorded = pnstrdup(value->val.string.val, value->val.string.len);
	current = mm_catalog_current_role(recorded);
	if (current == recorded)
		return definition;
	return mm_row_jsonb(
		linitial(mm_catalog_run("SELECT $1 || jsonb_build_object('role', $2) AS renamed",
								mm_arg_jsonb(definition), mm_arg_text(current))),
		"renamed");
}

void
mm_catalog_record_role(const char *model, const char *role, Oid author)
{
	mm_catalog_run("WITH recorded AS (INSERT INTO managed_internal.roles"
				   "  SELECT rolname, oid FROM pg_authid WHERE rolname = $2::name"
				   "  EXCEPT SELECT name, role::oid FROM managed_internal.roles)"
				   " INSERT INTO managed_internal.authors VALUES ($1, $3)"
				   " ON CONFLICT (model) DO UPDATE SET author = $3",
				   mm_arg_text(model), mm_arg_text(role), mm_arg_oid(author));
}

Oid
mm_catalog_model_author(const char *model)
{
	List *rows = mm_catalog_run("SELECT a.oid FROM managed_internal.authors"
								" JOIN pg_authid a ON a.oid = author WHERE model = $1",
								mm_arg_text(model));

	return rows ? (Oid) mm_row_int64(linitial(rows), "oid") : InvalidOid;
}

/* $1 and $2 are the lists of a Renames. */
#define RENAMED(name) "$2[array_position($1, " name ")]"
#define RENAME_IN(table)                                                                 \
	"UPDATE managed_internal." table " SET definition = definition ||"                   \
	"  jsonb_build_object('role', " RENAMED(                                             \
		"definition ->> 'role'") ")"                                                     \
								 " WHERE definition ->> 'role' = ANY ($1)"

/* The records go first, or the trigger on managed.models would undo a swap of names. */
void
mm_catalog_follow_renames(void)
{
	Renames renames = renames_of(read_renames());
	Argument recorded = mm_arg_texts(renames.recorded);
	Argument current = mm_arg_texts(renames.current);

	if (renames.recorded == NIL)
		return;
	mm_catalog_run("DELETE FROM managed_internal.roles WHERE name = ANY ($1)", recorded);
	CacheInvalidateRelcacheByRelid(mm_catalog_relation("roles"));
	CommandCounterIncrement();
	mm_catalog_run("UPDATE managed.models SET role = " RENAMED(
					   "role::text") " WHERE role = ANY ($1)",
				   recorded, current);
	mm_catalog_run("UPDATE managed_internal.feeds SET role = " RENAMED(
					   "role::text") " WHERE role = ANY ($1)",
				   recorded, current);
	mm_catalog_run(RENAME_IN("snapshots"), recorded, current);
	mm_catalog_run(RENAME_IN("versions"), recorded, current);
	mm_catalog_run("UPDATE managed_internal.deployments SET deployed_by = " RENAMED(
					   "deployed_by") " WHERE deployed_by = ANY ($1)",
				   recorded, current);
	mm_catalog_run("UPDATE managed_internal.outbox SET queued_by = " RENAMED(
					   "queued_by") " WHERE queued_by = ANY ($1)",
				   recorded, current);
	mm_catalog_tidy_roles();
}

void
mm_catalog_tidy_roles(void)
{
	mm_catalog_run(
		"INSERT INTO managed_internal.roles"
		" SELECT rolname, oid FROM pg_authid WHERE rolname IN ("
		"   SELECT role FROM managed.models UNION"
		"   SELECT role FROM managed_internal.feeds UNION"
		"   SELECT (definition ->> 'role')::name FROM managed_internal.snapshots)"
		" EXCEPT SELECT name, role::oid FROM managed_internal.roles");
	mm_catalog_run("DELETE FROM managed_internal.authors WHERE model = ANY (ARRAY("
				   "  SELECT model FROM managed_internal.authors"
				   "  EXCEPT SELECT name FROM managed.models"
				   "  EXCEPT SELECT model FROM managed_internal.snapshots))");
}
