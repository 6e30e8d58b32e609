/*
 * database.c
 *		Noticing that the database has moved, or is still arriving.
 *
 * A restore brings back the catalog, the rows, the indexes and the grants in no
 * useful order, but it populates materialized views last.  So a database that has
 * deployed something, and whose sentinel is not populated, is being restored.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/syscache.h"

#include "capture/capture.h"
#include "catalog/logs.h"
#include "common/command.h"

#define SENTINEL "restore_sentinel"

char *
mm_database_identity(void)
{
	return psprintf(UINT64_FORMAT "/%u/%u", GetSystemIdentifier(), MyDatabaseId,
					mm_catalog_relation("logs"));
}

static bool
is_populated(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool populated;

	if (!HeapTupleIsValid(tuple))
		return false;
	populated = ((Form_pg_class) GETSTRUCT(tuple))->relispopulated;
	ReleaseSysCache(tuple);
	return populated;
}

bool
mm_database_is_whole(void)
{
	return is_populated(mm_catalog_relation(SENTINEL)) || !mm_catalog_has_deployed();
}

void
mm_database_mark_whole(void)
{
	Oid sentinel = mm_catalog_relation(SENTINEL);

	if (!is_populated(sentinel))
		mm_command_as_extension_owner("REFRESH MATERIALIZED VIEW %s",
									  mm_relation_name(sentinel));
}
