/*
 * uninstall.c
 *		Dropping the extension while its sources are being written.
 *
 * Left to itself, DROP EXTENSION locks the log tables and then each source, to
 * drop its triggers.  Writers lock them in the opposite order, and would die in
 * the deadlock.  So an event trigger takes the locks beforehand.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/event_trigger.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "capture/brief_lock.h"
#include "capture/triggers.h"
#include "catalog/extension.h"
#include "catalog/logs.h"
#include "catalog/restore.h"
#include "common/identity.h"
#include "common/lists.h"

#define LOCK_WAIT_MS 200

PG_FUNCTION_INFO_V1(mm_before_drop_extension);

/* Returns a table that is in use, having locked none, or else locks them all. */
static Oid
lock_captured_tables(List *logs)
{
	foreach_item(Log, log, logs)
	{
		if (mm_lock_briefly(log->relid, AccessExclusiveLock, LOCK_WAIT_MS))
			continue;
		for (int i = 0; i < item_index(log); i++)
			UnlockRelationOid(((Log *) list_nth(logs, i))->relid, AccessExclusiveLock);
		return log->relid;
	}
	return InvalidOid;
}

/*
 * A schema cannot be a member of the extension that it holds, and those of environments
 * must be dumped.  So only now are they made to go with it, under a lock that keeps a
 * user from putting something in one meanwhile.
 */
static void
take_schemas_along(Oid extension)
{
	List *schemas = mm_catalog_vacated_schemas(extension);
	ListCell *cell;

	foreach(cell, schemas)
		LockDatabaseObject(NamespaceRelationId, lfirst_oid(cell), 0, AccessExclusiveLock);
	foreach(cell, mm_catalog_vacated_schemas(extension))
		if (list_member_oid(schemas, lfirst_oid(cell)))
			recordDependencyOn(&(ObjectAddress){NamespaceRelationId, lfirst_oid(cell)},
							   &(ObjectAddress){ExtensionRelationId, extension},
							   DEPENDENCY_AUTO);
	CommandCounterIncrement();
}

Datum
mm_before_drop_extension(PG_FUNCTION_ARGS)
{
	Node *command;
	List *logs;
	Oid busy;
	Oid extension;
	bool matches;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "before_drop_extension() was not called as an event trigger");
	command = ((EventTriggerData *) fcinfo->context)->parsetree;
	if (!IsA(command, DropStmt) ||
		!list_member(((DropStmt *) command)->objects, makeString("managed_models")) ||
		!has_privs_of_role(GetUserId(), mm_extension_owner()))
		PG_RETURN_VOID();

	/* An extension that awaits its update can be dropped, but its catalog not read. */
	extension = mm_catalog_extension(&matches);
	if (!matches)
		PG_RETURN_VOID();

	/* The launcher sees this lock, and terminates any refresh that is under way. */
	LockDatabaseObject(ExtensionRelationId, extension, 0, AccessExclusiveLock);

	/* Refreshes lock this before any source, and writers never do. */
	LockRelationOid(mm_catalog_relation("versions"), AccessExclusiveLock);

	logs = mm_catalog_captured_tables(mm_trigger_function());
	while (OidIsValid(busy = lock_captured_tables(logs)))
		mm_outwait_lockers(busy, AccessExclusiveLock);

	/* The script of pg_dump --clean uses no CASCADE, and drops the schemas itself. */
	if (((DropStmt *) command)->behavior == DROP_CASCADE || !mm_catalog_has_deployed())
		take_schemas_along(extension);
	PG_RETURN_VOID();
}
