/*
 * triggers.c
 *		The event triggers around a user's DDL.
 */
#include "postgres.h"

#include "commands/event_trigger.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "capture/capture.h"
#include "catalog/extension.h"
#include "catalog/obstacles.h"
#include "catalog/placement.h"
#include "catalog/restore.h"
#include "common/attempt.h"
#include "common/command.h"
#include "common/lists.h"
#include "common/locks.h"
#include "migration/migration.h"
#include "refresh/binding/storage.h"
#include "refresh/refresh.h"
#include "store/store.h"

PG_FUNCTION_INFO_V1(mm_before_migration);
PG_FUNCTION_INFO_V1(mm_after_migration);

/* Ids of the VIEW versions that the running command has detached; in TopMemoryContext */
static Bitmapset *detached;

/* NULL for our own DDL, for a restore's, and while the catalog cannot be read. */
static Node *
users_command(FunctionCallInfo fcinfo)
{
	bool matches;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");
	if (InSecurityRestrictedOperation() || IsBinaryUpgrade || creating_extension)
		return NULL;
	(void) mm_catalog_extension(&matches);
	if (matches && mm_database_is_whole())
		return ((EventTriggerData *) fcinfo->context)->parsetree;

	/* With --disable-triggers, its ALTER TABLE is all that we hear of a restore. */
	if (matches && ((EventTriggerData *) fcinfo->context)->tag == CMDTAG_ALTER_TABLE)
		mm_catalog_announce_restore();
	return NULL;
}

static void
detach(const Version *version)
{
	MemoryContext previous;

	mm_store_detach_view(version);
	previous = MemoryContextSwitchTo(TopMemoryContext);
	detached = bms_add_member(detached, version->id);
	MemoryContextSwitchTo(previous);
}

static void
report_shown_column(const Version *version, const char *column)
{
	ereport(ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg("cannot drop the type of column \"%s\" of model \"%s\"", column,
					version->model),
			 errhint("If its source has another type by now, first call "
					 "managed.refresh(%s).  Otherwise deploy the model without that "
					 "column, in every environment.",
					 quote_literal_cstr(version->model))));
}

/* The next refresh, or a rollback, builds again whatever goes here. */
static void
make_way(const Obstacle *obstacle, Node *command)
{
	Version *version;
	char *relation;
	char *column;

	mm_lock(LOCK_VERSION, obstacle->version_id, ExclusiveLock);
	version = mm_catalog_version(obstacle->version_id);
	relation = get_rel_name(obstacle->relid);
	if (version == NULL || relation == NULL)
		return;
	column = get_attname(obstacle->relid, obstacle->column, true);
	if (obstacle->column == 0)
	{
		if (version->kind == KIND_VIEW && strcmp(relation, version->relation) == 0)
			detach(version);
	}
	else if (mm_catalog_version_is_retired(version->id))
	{
		mm_store_discard(version);
		mm_refresh_drop_state(version);
	}
	else if (strncmp(relation, "stage_", strlen("stage_")) == 0 &&
			 strcmp(relation, version->relation) != 0)
		mm_storage_drop_stages(version, 1);
	else if (strncmp(column, HIDDEN_PREFIX, strlen(HIDDEN_PREFIX)) == 0)
		mm_command_as_extension_owner("ALTER TABLE %s DROP COLUMN %s",
									  mm_relation_name(obstacle->relid),
									  quote_identifier(column));
	else if (IsA(command, DropStmt) &&
			 ((DropStmt *) command)->behavior == DROP_RESTRICT &&
			 OidIsValid(get_atttype(obstacle->relid, obstacle->column)))
		report_shown_column(version, column);
}

Datum
mm_before_migration(PG_FUNCTION_ARGS)
{
	Node *command = users_command(fcinfo);

	if (command == NULL)
		PG_RETURN_VOID();
	bms_free(detached);
	detached = NULL;
	foreach_item(ObjectAddress, subject, mm_migration_subjects(command))
		foreach_item(Obstacle, obstacle, mm_catalog_obstacles(subject))
			make_way(obstacle, command);
	PG_RETURN_VOID();
}

/* One that an earlier command detached can wait for the worker, and so is not waited for.
 */
static void
attach(void *arg)
{
	const Version *version = arg;
	int level = NewGUCNestLevel();

	if (!bms_is_member(version->id, detached))
		mm_identity_set("lock_timeout", "200ms");
	mm_lock(LOCK_VERSION, version->id, ExclusiveLock);
	mm_store_rebind_view(version);
	AtEOXact_GUC(false, level);
}

static void
attach_if_possible(Version *version)
{
	ErrorData *error = mm_attempt(attach, version);

	if (error == NULL || !bms_is_member(version->id, detached))
		return;
	mm_migration_report_blocked(version->model, error);
	ereport(NOTICE, (errmsg("model \"%s\" cannot be read until what it needs is back",
							version->model),
					 errdetail_internal("%s", error->message)));
}

Datum
mm_after_migration(PG_FUNCTION_ARGS)
{
	Node *command = users_command(fcinfo);
	ListCell *cell;

	if (command == NULL)
		PG_RETURN_VOID();
	foreach(cell, mm_catalog_detached_views(mm_migration_relation_name(command)))
		attach_if_possible(mm_catalog_version(lfirst_int(cell)));
	bms_free(detached);
	detached = NULL;
	mm_migration_check_followers(mm_migration_altered_tables(command));
	mm_migration_capture_partition(command);
	PG_RETURN_VOID();
}
