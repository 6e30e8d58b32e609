/*
 * pointer_check.c
 *		Whether an environment's view still shows its version, for health().
 *
 * The view belongs to the model's role, which can drop it, rename it or its columns,
 * or replace its query.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/extension.h"
#include "common/attempt.h"
#include "common/identity.h"
#include "common/lists.h"
#include "store/pointer.h"
#include "store/store.h"

typedef struct ViewCheck
{
	const char *model;
	const char *environment;
	const char *fault; /* NULL if there is none */
} ViewCheck;

/*
 * The conditions that we write refuse an empty table or a reader, and drop no row.  Each
 * is a call of one of our functions, perhaps in a subquery so that it is made only once.
 */
static bool
is_our_guard(const Node *condition)
{
	if (IsA(condition, SubLink))
	{
		const Query *subquery = (Query *) ((const SubLink *) condition)->subselect;

		if (subquery->targetList == NIL)
			return false;
		condition = (Node *) linitial_node(TargetEntry, subquery->targetList)->expr;
	}
	return IsA(condition, FuncExpr) &&
		   get_func_namespace(((const FuncExpr *) condition)->funcid) ==
			   get_namespace_oid(INTERNAL_SCHEMA, false);
}

static bool
passes_every_row(const Query *query)
{
	foreach_item(Node, condition, make_ands_implicit((Expr *) query->jointree->quals))
		if (!is_our_guard(condition))
			return false;
	return query->distinctClause == NIL && query->groupClause == NIL &&
		   query->groupingSets == NIL && query->limitCount == NULL &&
		   query->limitOffset == NULL;
}

static bool
reads_only(const Query *query, Oid relid)
{
	const List *from = query->jointree->fromlist;
	const RangeTblEntry *entry;

	if (list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return false;
	entry = rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable);
	return entry->rtekind == RTE_RELATION && entry->relid == relid &&
		   entry->tablesample == NULL;
}

static bool
shows(Oid view, Oid relid)
{
	Relation relation = relation_open(view, AccessShareLock);
	Query *query = copyObject(get_view_query(relation));
	List *columns = mm_store_visible_columns(view);

	relation_close(relation, NoLock);
	if (!reads_only(query, relid) || !passes_every_row(query) ||
		!mm_same_columns(columns, mm_store_visible_columns(relid)))
		return false;
	foreach_item(Column, column, columns)
	{
		Expr *shown =
			list_nth_node(TargetEntry, query->targetList, item_index(column))->expr;

		if (!IsA(shown, Var) ||
			((Var *) shown)->varattno != get_attnum(relid, column->name))
			return false;
	}
	return true;
}

static LocalPointer *
find_pointer(const ViewCheck *check)
{
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(check->model))
		if (pointer->version_id != 0 &&
			strcmp(pointer->environment, check->environment) == 0)
			return pointer;
	return NULL;
}

/* The pointer is read again under the view's lock, since a deployment moves both. */
static void
inspect(void *arg)
{
	ViewCheck *check = arg;
	LocalPointer *pointer = find_pointer(check);
	Oid view;

	if (pointer == NULL)
		return;
	(void) mm_become_extension_owner();
	mm_identity_set("lock_timeout", "5ms");
	view = mm_pointer_hold(pointer->model, pointer->environment);
	pointer = find_pointer(check);
	if (pointer == NULL)
		return;
	if (!OidIsValid(view))
		check->fault = "is missing";
	else if (!shows(view,
					mm_store_relation(mm_catalog_version(pointer->version_id)->relation)))
		check->fault = "no longer shows its version";
}

PG_FUNCTION_INFO_V1(mm_sql_view_fault);

Datum
mm_sql_view_fault(PG_FUNCTION_ARGS)
{
	ViewCheck check = {text_to_cstring(PG_GETARG_TEXT_PP(0)),
					   text_to_cstring(PG_GETARG_TEXT_PP(1))};
	ErrorData *error;
	bool matches;

	(void) mm_catalog_extension(&matches);
	error = matches ? mm_rehearse(inspect, &check) : NULL;
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	if (check.fault == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(check.fault));
}
