/*
 * extension.c
 *		Whether the installed schema is the one that this library was written for.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "catalog/extension.h"

/* This is read each time, since pg_extension sends no invalidations before PostgreSQL 18.
 */
static char *
installed_version(Oid *extension)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("managed_models"));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	*extension = InvalidOid;
	if (tuple != NULL)
	{
		bool isnull;

		*extension = ((Form_pg_extension) GETSTRUCT(tuple))->oid;
		version = TextDatumGetCString(heap_getattr(tuple, Anum_pg_extension_extversion,
												   RelationGetDescr(catalog), &isnull));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return version;
}

Oid
mm_catalog_extension(bool *matches)
{
	Oid extension;
	char *version = installed_version(&extension);

	*matches = version != NULL && strcmp(version, MM_VERSION) == 0;
	return extension;
}

/* Once a statement is enough, and a refresh comes here a dozen times. */
void
mm_catalog_require_current(void)
{
	static TimestampTz passed_in;
	Oid extension;
	char *version;

	if (passed_in == GetCurrentStatementStartTimestamp() && passed_in != 0)
		return;
	version = installed_version(&extension);
	if (version != NULL && strcmp(version, MM_VERSION) != 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("extension \"managed_models\" does not match its library"),
			 errdetail("This database has version %s, and the library is version %s.",
					   version, MM_VERSION),
			 errhint(
				 "Run ALTER EXTENSION managed_models UPDATE as a superuser. If the library is the older, "
				 "install the newer package and restart the server.")));
	passed_in = GetCurrentStatementStartTimestamp();
}
