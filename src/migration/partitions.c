/*
 * partitions.c
 *		Capturing a partition from the moment that it joins a source.
 *
 * Starting capture needs the table's writers out of the way, and once their transactions
 * overlap that may never happen.  The command that adds a partition has it locked anyway.
 * This is only a head start: the next refresh provides whatever is still missing.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "capture/install.h"
#include "common/attempt.h"
#include "common/lists.h"
#include "migration/migration.h"
#include "query/survey.h"

static const RangeVar *
added_partition(Node *command)
{
	if (IsA(command, CreateStmt) && ((CreateStmt *) command)->partbound != NULL)
		return ((CreateStmt *) command)->relation;
	foreach_item(AlterTableCmd, change,
				 IsA(command, AlterTableStmt) ? ((AlterTableStmt *) command)->cmds : NIL)
		if (change->subtype == AT_AttachPartition)
			return castNode(PartitionCmd, change->def)->name;
	return NULL;
}

/* Members of one source may have its columns in any order. */
static Log *
wanted_log(Oid member, List *columns)
{
	Log *log = palloc0(sizeof(Log));

	log->relid = member;
	foreach_item(char, name, columns)
		log->columns = bms_add_member(log->columns, get_attnum(member, name));
	return log;
}

static void
capture_members(void *name)
{
	Oid partition = RangeVarGetRelid((RangeVar *) name, NoLock, false);
	List *wanted = NIL;
	List *columns;
	ListCell *cell;

	if (!mm_catalog_partition_is_awaited(partition, &columns))
		return;
	foreach(cell, mm_source_members(partition, true))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION &&
			mm_catalog_table_log(lfirst_oid(cell)) == NULL)
			wanted = lappend(wanted, wanted_log(lfirst_oid(cell), columns));
	mm_capture_install(wanted);
}

void
mm_migration_capture_partition(Node *command)
{
	const RangeVar *name = added_partition(command);

	if (name != NULL)
		(void) mm_attempt(capture_members, unconstify(RangeVar *, name));
}
