/*
 * neighbors.c
 *		What the catalogs of other extensions say about where a table keeps its rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/neighbors.h"

#define TIMESCALE_SCHEMA "_timescaledb_catalog"
#define COMPRESSED_COLUMN "compress_relid"

/* In a table with a row for each relation, the OID in one column of that row. */
static Oid
look_up(Oid catalog, const char *key_column, Oid relid, const char *column)
{
	Relation table = table_open(catalog, AccessShareLock);
	Oid found = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	list_free(RelationGetIndexList(table)); /* sets rd_pkindex */
	ScanKeyInit(&key, get_attnum(catalog, key_column), BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(table, table->rd_pkindex, OidIsValid(table->rd_pkindex),
							  NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (tuple != NULL)
		found = DatumGetObjectId(heap_getattr(tuple, get_attnum(catalog, column),
											  RelationGetDescr(table), &isnull));
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return found;
}

/* Anybody might make a schema of that name, so the extension must be there too. */
static bool
has_timescale(void)
{
	return OidIsValid(get_namespace_oid(TIMESCALE_SCHEMA, true)) &&
		   OidIsValid(get_extension_oid("timescaledb", true));
}

/* InvalidOid in releases that do not list compressed tables there. */
static Oid
compression_catalog(void)
{
	Oid catalog = get_relname_relid("compression_settings",
									get_namespace_oid(TIMESCALE_SCHEMA, false));

	return get_attnum(catalog, COMPRESSED_COLUMN) > 0 ? catalog : InvalidOid;
}

Oid
mm_catalog_compressed_table(Oid relid)
{
	Oid catalog = has_timescale() ? compression_catalog() : InvalidOid;

	return OidIsValid(catalog) ? look_up(catalog, "relid", relid, COMPRESSED_COLUMN)
							   : InvalidOid;
}

/*
 * Compressing a chunk need not invalidate it.  TimescaleDB tells its own caches of any
 * change to a chunk by invalidating an empty table that it keeps for the purpose.
 */
List *
mm_catalog_compression_signals(Oid relid)
{
	Oid compressed;
	Oid signal;

	if (!has_timescale() || !has_superclass(relid))
		return NIL;
	compressed = mm_catalog_compressed_table(relid);
	signal = get_relname_relid("cache_inval_hypertable",
							   get_namespace_oid("_timescaledb_cache", false));
	return OidIsValid(compressed) ? list_make2_oid(signal, compressed)
								  : list_make1_oid(signal);
}

static bool
is_under_citus(Oid relid)
{
	Oid catalog = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);

	return OidIsValid(catalog) &&
		   OidIsValid(look_up(catalog, "logicalrelid", relid, "logicalrelid"));
}

const char *
mm_catalog_hidden_writes(Oid relid)
{
	Oid method = GetSysCacheOid1(RELOID, Anum_pg_class_relam, ObjectIdGetDatum(relid));

	if (OidIsValid(method) && method != HEAP_TABLE_AM_OID)
		return psprintf(
			"has the access method \"%s\", which may change rows unseen; only heap is followed",
			get_am_name(method));
	if (is_under_citus(relid))
		return "is managed by Citus, whose shards take writes unseen";
	if (has_timescale() && !OidIsValid(compression_catalog()) && has_superclass(relid))
		return "may be a compressed chunk, which cannot be followed until TimescaleDB is updated";
	return NULL;
}
