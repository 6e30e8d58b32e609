/*
 * followers.c
 *		Whether the models over a table can follow a change of its columns.
 *
 * A model follows by making its view anew, which it cannot while a user's view reads
 * that.  It would then fail at every refresh, long after the migration had committed.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"

#include "catalog/obstacles.h"
#include "common/attempt.h"
#include "common/lists.h"
#include "common/names.h"
#include "migration/migration.h"
#include "store/pointer.h"
#include "store/store.h"

/* A version as it will be after its next refresh. */
typedef struct Prospect
{
	Parent parent;
	bool is_affected; /* it reads one of the tables, or a version that does */
} Prospect;

typedef struct FollowerCheck
{
	List *tables;
	NameMap *prospects; /* by version */
	Oid view;
	const LocalPointer *pointer;
} FollowerCheck;

static Prospect *
prospect_of(FollowerCheck *check, int id)
{
	Version *version = mm_catalog_version(id);
	Prospect *prospect = mm_name_map_get(check->prospects, version->version);
	List *parents = NIL;
	Analysis *analysis;
	Identity previous;

	check_stack_depth();
	if (prospect != NULL)
		return prospect;
	prospect = palloc0(sizeof(Prospect));
	prospect->parent.model = mm_model_from_jsonb(version->definition);
	for (int i = 0; i < list_length(version->parents); i++)
	{
		Prospect *read = prospect_of(check, list_nth_int(version->parents, i));

		parents = lappend(parents, &read->parent);
		prospect->is_affected |= read->is_affected;
	}

	/* A migration is not to wait for tables that it has nothing to do with. */
	previous = mm_become_model(prospect->parent.model);
	mm_identity_set("lock_timeout", "10ms");
	analysis = mm_model_analyze(prospect->parent.model, parents);
	prospect->parent.columns = analysis->columns;
	foreach_item(RangeVar, name, analysis->names)
		prospect->is_affected |=
			list_member_oid(check->tables, RangeVarGetRelid(name, NoLock, true));
	mm_identity_restore(previous);
	mm_name_map_put(check->prospects, version->version, prospect);
	return prospect;
}

static void
check_view(void *arg)
{
	FollowerCheck *check = arg;
	Prospect *prospect = prospect_of(check, check->pointer->version_id);

	if (prospect->is_affected)
		mm_pointer_check_move(check->pointer->model, check->view,
							  prospect->parent.columns);
}

void
mm_migration_report_blocked(const char *model, const ErrorData *error)
{
	if (error != NULL && error->sqlerrcode == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST)
		ereport(
			ERROR,
			(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			 errmsg_internal("%s", error->message),
			 errdetail("Model \"%s\" would have to follow this change.", model),
			 errhint("In one transaction, drop the dependent objects, make the change, "
					 "call managed.refresh(), and create them again.  Or first deploy "
					 "the model with a cast that keeps its columns as they are.")));
}

/* A query that no longer works at all is for health() to report. */
void
mm_migration_check_followers(List *tables)
{
	FollowerCheck check = {tables, mm_name_map()};
	ListCell *cell;

	foreach(cell, tables != NIL ? mm_catalog_views_in_use() : NIL)
	{
		check.view = lfirst_oid(cell);
		check.pointer = mm_pointer_of_view(check.view);
		if (check.pointer != NULL)
			mm_migration_report_blocked(check.pointer->model->name,
										mm_attempt(check_view, &check));
	}
}
