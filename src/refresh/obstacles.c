/*
 * obstacles.c
 *		What would stop the next refresh of each version, for health().
 *
 * A migration may change the type of a column that a parent hands on, and break only
 * the child.  So each version is analysed over the columns that its parents would
 * have after their own refresh, not over those that their tables have now.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/extension.h"
#include "catalog/schedule.h"
#include "common/attempt.h"
#include "common/call.h"
#include "common/compat.h"
#include "common/lists.h"
#include "query/policies.h"
#include "query/survey.h"
#include "refresh/binding/resolve.h"
#include "store/access.h"
#include "store/pointer.h"
#include "store/store.h"

/* A version whose columns the next refresh would change. */
typedef struct Reshaping
{
	int version_id;
	List *columns;
} Reshaping;

typedef struct Trial
{
	const Version *version;
	const Model *model;
	const List *reshapings; /* of the versions before it */
	List *new_columns;		/* NIL if they stay as they are */
} Trial;

static List *
stored_columns(const Version *version)
{
	return mm_store_visible_columns(mm_store_relation(version->relation));
}

static Parent *
future_parent(const Trial *trial, int id)
{
	const Version *version = mm_require_version(id);
	Parent *parent = palloc0(sizeof(Parent));

	mm_access_require(version, trial->model);
	parent->model = mm_model_from_jsonb(version->definition);
	parent->columns = stored_columns(version);
	foreach_item(Reshaping, reshaping, trial->reshapings)
		if (reshaping->version_id == id)
			parent->columns = reshaping->columns;
	return parent;
}

static bool
require_executable(Oid function, void *arg)
{
	if (mm_function_aclcheck(function, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
	return false;
}

/* A refresh leaves this to the executor. */
static bool
check_calls(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, check_calls, arg, 0);
	(void) check_functions_in_node(node, require_executable, arg);
	return expression_tree_walker(node, check_calls, arg);
}

static void
check_new_columns(const Trial *trial)
{
	mm_store_check_indexes(trial->model, trial->new_columns);
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(trial->version->model))
	{
		Oid view = mm_pointer_find(pointer->model, pointer->environment);

		if (pointer->version_id == trial->version->id && OidIsValid(view))
			mm_pointer_check_move(pointer->model, view, trial->new_columns);
	}
}

/* The rollback that follows puts back the identity, and the right to write. */
static void
try_version(void *arg)
{
	Trial *trial = arg;
	List *parents = NIL;
	Analysis *analysis;

	XactReadOnly = true;
	(void) mm_become_model(trial->model);
	mm_identity_set("lock_timeout", "5ms");
	for (int i = 0; i < list_length(trial->version->parents); i++)
		parents = lappend(parents,
						  future_parent(trial, list_nth_int(trial->version->parents, i)));
	analysis = mm_model_analyze(trial->model, parents);
	if (trial->model->kind != KIND_VIEW)
		mm_require_steady_policies(trial->model, analysis);
	(void) check_calls((Node *) mm_survey_locking(analysis, NoLock)->query, NULL);
	if (mm_same_columns(stored_columns(trial->version), analysis->columns))
		return;
	trial->new_columns = analysis->columns;
	check_new_columns(trial);
}

/* A source that another session has locked cannot be judged; the lag will tell. */
static void
report(FunctionCallInfo fcinfo, const Trial *trial, const ErrorData *error)
{
	Oid role = get_role_oid(trial->model->role, true);
	bool visible = !OidIsValid(role) || has_privs_of_role(GetUserId(), role);

	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		mm_return_row(fcinfo, mm_arg_int64(trial->version->id),
					  mm_arg_text(visible ? error->message : NULL));
}

/* Returns the columns that the version would change to, or NIL. */
static List *
judge(FunctionCallInfo fcinfo, int id, const List *reshapings)
{
	Trial trial = {.version = mm_catalog_version(id), .reshapings = reshapings};

	if (trial.version == NULL)
		return NIL;
	trial.model = mm_model_from_jsonb(trial.version->definition);
	report(fcinfo, &trial, mm_rehearse(try_version, &trial));
	return trial.new_columns;
}

PG_FUNCTION_INFO_V1(mm_sql_obstacles);

Datum
mm_sql_obstacles(PG_FUNCTION_ARGS)
{
	List *reshapings = NIL;
	bool matches;

	InitMaterializedSRF(fcinfo, 0);
	(void) mm_catalog_extension(&matches);
	foreach_item(LiveVersion, version, matches ? mm_catalog_live_versions() : NIL)
	{
		MemoryContext memory = AllocSetContextCreate(
			CurrentMemoryContext, "managed_models trial", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(memory);
		Reshaping *reshaping = palloc(sizeof(Reshaping));

		*reshaping = (Reshaping){version->id, judge(fcinfo, version->id, reshapings)};
		MemoryContextSwitchTo(caller);
		if (reshaping->columns != NIL)
			reshapings = lappend(reshapings, reshaping);
		else
			MemoryContextDelete(memory);
	}
	return (Datum) 0;
}
