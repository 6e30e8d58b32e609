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
#include "utils/lsyscache.h"

#include "catalog/obstacles.h"
#include "common/attempt.h"
#include "common/lists.h"
#include "common/names.h"
#include "migration/migration.h"
#include "model/fingerprint.h"
#include "model/settings.h"
#include "query/references.h"
#include "store/pointer.h"
#include "store/store.h"

/* A version as it will be after its next refresh. */
typedef struct Prospect
{
	Parent parent;	  /* its columns are NIL until they are needed */
	List *upstream;	  /* the Prospects that it reads */
	bool is_affected; /* it reads one of the tables, or a version that does */
} Prospect;

typedef struct FollowerCheck
{
	List *tables;
	NameMap *prospects; /* by version */
	Oid view;
	const LocalPointer *pointer;
} FollowerCheck;

static Oid
named_relation(const Model *model, const RangeVar *name)
{
	foreach_item(char, schema,
				 name->schemaname ? list_make1(name->schemaname) : mm_model_path(model))
	{
		Oid relid = get_relname_relid(name->relname, get_namespace_oid(schema, true));

		if (OidIsValid(relid))
			return relid;
	}
	return InvalidOid;
}

/*
 * Analysing a query locks its sources and can run its role's code, which must not happen
 * in the migration of a table that it does not read.  So this goes by the names alone.
 */
static Prospect *
prospect_of(FollowerCheck *check, int id)
{
	Version *version = mm_catalog_version(id);
	Prospect *prospect = mm_name_map_get(check->prospects, version->version);
	Model *model;

	check_stack_depth();
	if (prospect != NULL)
		return prospect;
	model = mm_model_from_jsonb(version->definition);
	prospect = palloc0(sizeof(Prospect));
	prospect->parent.model = model;
	for (int i = 0; i < list_length(version->parents); i++)
	{
		Prospect *read = prospect_of(check, list_nth_int(version->parents, i));

		prospect->upstream = lappend(prospect->upstream, read);
		prospect->is_affected |= read->is_affected;
	}
	foreach_item(Reference, reference, mm_references(mm_model_parse(model)))
		prospect->is_affected |=
			list_member_oid(check->tables, named_relation(model, reference->name));
	mm_name_map_put(check->prospects, version->version, prospect);
	return prospect;
}

static Parent *
with_columns(Prospect *prospect)
{
	List *parents = NIL;
	Identity previous;

	check_stack_depth();
	if (prospect->parent.columns != NIL)
		return &prospect->parent;
	foreach_item(Prospect, read, prospect->upstream)
		parents = lappend(parents, with_columns(read));

	/* A migration is not to wait for the model's other sources. */
	previous = mm_become_model(prospect->parent.model);
	mm_identity_set("lock_timeout", "10ms");
	prospect->parent.columns = mm_model_analyze(prospect->parent.model, parents)->columns;
	mm_identity_restore(previous);
	return &prospect->parent;
}

static void
check_view(void *arg)
{
	FollowerCheck *check = arg;
	Prospect *prospect = prospect_of(check, check->pointer->version_id);

	if (prospect->is_affected)
		mm_pointer_check_move(check->pointer->model, check->view,
							  with_columns(prospect)->columns);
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
										mm_rehearse(check_view, &check));
	}
}
