/*
 * databases.c
 *		The launcher's private list of the databases that workers may enter.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "storage/lock.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "worker/databases.h"
#include "worker/timetable.h"

static HTAB *databases;

/* A connection limit below -1 is what an interrupted DROP DATABASE leaves. */
static bool
admits_workers(const FormData_pg_database *row)
{
	return row->datallowconn && !row->datistemplate && row->datconnlimit >= -1;
}

/* A database not seen before is due for a visit. */
static void
mark_listed(Oid oid)
{
	bool found;
	Database *database = hash_search(databases, &oid, HASH_ENTER, &found);

	if (!found)
		*database = (Database){.oid = oid, .report.next_due = GetCurrentTimestamp()};
	database->listed = true;
}

static void
read_pg_database(void)
{
	Relation relation = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(relation, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database row = (Form_pg_database) GETSTRUCT(tuple);

		if (admits_workers(row))
			mark_listed(row->oid);
	}
	table_endscan(scan);
	table_close(relation, AccessShareLock);
}

List *
mm_databases_scan(void)
{
	HASH_SEQ_STATUS scan;
	Database *database;
	List *listed = NIL;

	if (databases == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Database)};

		databases =
			hash_create("managed_models databases", 16, &control, HASH_ELEM | HASH_BLOBS);
	}
	read_pg_database();

	hash_seq_init(&scan, databases);
	while ((database = hash_seq_search(&scan)) != NULL)
	{
		if (database->listed)
		{
			database->listed = false;
			listed = lappend(listed, database);
		}
		else
		{
			mm_timetable_forget_database(database->oid);
			(void) hash_search(databases, &database->oid, HASH_REMOVE, NULL);
		}
	}
	return listed;
}

Database *
mm_database_find(Oid oid)
{
	return hash_search(databases, &oid, HASH_FIND, NULL);
}

static bool
lock_conflicts(Oid database, Oid class, Oid object, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, database, class, object, 0);
	if (LockAcquire(&tag, mode, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	(void) LockRelease(&tag, mode, false);
	return false;
}

/*
 * Dropping, renaming, moving or copying a database begins with a lock that keeps new
 * connections out, and dropping an extension with a lock on the extension.  Looking
 * for these covers every such command, and only once it has passed its checks of
 * rights, which a utility hook would not.
 */
bool
mm_database_is_wanted(const Database *database)
{
	return lock_conflicts(InvalidOid, DatabaseRelationId, database->oid,
						  RowExclusiveLock) ||
		   (OidIsValid(database->extension) &&
			lock_conflicts(database->oid, ExtensionRelationId, database->extension,
						   AccessShareLock));
}
