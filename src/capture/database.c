/*
 * database.c
 *		Noticing that the database has moved, or is still arriving.
 *
 * A restore brings back the catalog, the rows, the indexes and the grants in no
 * useful order, but it creates materialized views before any rows and populates
 * them last.  So the first deployment leaves one as a sentinel.  It cannot be a
 * member of the extension: pg_dump would either leave it out or, if told to dump
 * it, refresh it in the middle of pg_upgrade.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"

#include "capture/capture.h"
#include "catalog/logs.h"
#include "catalog/restore.h"
#include "common/command.h"
#include "common/identity.h"
#include "store/store.h"

#define SENTINEL "MATERIALIZED VIEW " INTERNAL_SCHEMA "." SENTINEL_NAME

char *
mm_database_identity(void)
{
	return psprintf(UINT64_FORMAT "/%u/%u", GetSystemIdentifier(), MyDatabaseId,
					mm_catalog_relation("logs"));
}

/* A restore of the schema alone never populates it, and has nothing to wait for. */
bool
mm_database_is_whole(void)
{
	return !mm_catalog_sentinel_is_empty() || !mm_catalog_has_deployed() ||
		   mm_catalog_rows_came_last();
}

/* ALTER ... DEPENDS ON would lock the extension, and keep the installer out. */
static void
create_sentinel(void)
{
	ObjectAddress sentinel;
	ObjectAddress extension;

	mm_command_as_extension_owner("CREATE " SENTINEL " AS SELECT true AS whole;"
								  "COMMENT ON " SENTINEL
								  " IS 'Empty while a restore is under way.'");
	ObjectAddressSet(sentinel, RelationRelationId, mm_catalog_relation(SENTINEL_NAME));
	mm_store_revoke_all(sentinel.objectId);
	ObjectAddressSet(extension, ExtensionRelationId,
					 get_extension_oid("managed_models", false));
	recordDependencyOn(&sentinel, &extension, DEPENDENCY_AUTO_EXTENSION);
	CommandCounterIncrement();
}

void
mm_database_mark_whole(void)
{
	Oid sentinel = mm_catalog_relation(SENTINEL_NAME);

	if (!OidIsValid(sentinel))
		create_sentinel();
	else if (mm_catalog_sentinel_is_empty())
		mm_command_as_extension_owner("REFRESH " SENTINEL);
}
