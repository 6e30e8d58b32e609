/*
 * readable.c
 *		managed.snowflake_ddl(): a definition as a statement for people to read.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "catalog/models.h"
#include "common/lists.h"
#include "snowflake/ddl.h"
#include "snowflake/dialect/written.h"

/* Lists of RemoteParents. */
typedef struct Ancestry
{
	List *defined;
	List *path; /* those whose columns are being worked out */
} Ancestry;

static bool
is_defined(const char *name, void *defined)
{
	return mm_snowflake_find_parent(defined, name) != NULL;
}

/* Only their columns are needed, so a parent that cannot be translated is no obstacle. */
static List *
describe_parents(Ancestry *ancestry, const RemoteParent *child)
{
	List *parents = NIL;

	check_stack_depth();
	if (list_member_ptr(ancestry->path, child))
		ereport(ERROR, (errcode(ERRCODE_INVALID_RECURSION),
						errmsg("model \"%s\" depends on itself", child->model->name)));
	ancestry->path = lappend(ancestry->path, unconstify(RemoteParent *, child));
	foreach_item(char, name,
				 mm_model_parent_names(child->model, is_defined, ancestry->defined))
	{
		RemoteParent *parent =
			unconstify(RemoteParent *, mm_snowflake_find_parent(ancestry->defined, name));

		if (parent->query == NULL && parent->model->kind != KIND_EXTERNAL)
			parent->query = mm_snowflake_query_columns(
				parent->model, describe_parents(ancestry, parent));
		parents = lappend(parents, parent);
	}
	ancestry->path = list_delete_last(ancestry->path);
	return parents;
}

PG_FUNCTION_INFO_V1(mm_sql_snowflake_ddl);

Datum
mm_sql_snowflake_ddl(PG_FUNCTION_ARGS)
{
	const char *name =
		mm_catalog_require_model(text_to_cstring(PG_GETARG_TEXT_PP(0)))->name;
	Ancestry ancestry = {NIL, NIL};
	const RemoteParent *subject;
	RemoteQuery *query;

	foreach_item(Model, model, mm_catalog_models())
	{
		RemoteParent *entry = palloc0(sizeof(RemoteParent));

		entry->model = model;
		if (model->enabled || strcmp(model->name, name) == 0)
			ancestry.defined = lappend(ancestry.defined, entry);
	}
	subject = mm_snowflake_find_parent(ancestry.defined, name);
	if (subject == NULL)
		elog(ERROR, "model \"%s\" was dropped concurrently", name);
	if (subject->model->kind == KIND_EXTERNAL)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("model \"%s\" is EXTERNAL, so nothing is created for it", name)));
	mm_model_require_role(subject->model);

	query =
		mm_snowflake_query(subject->model, describe_parents(&ancestry, subject), NULL);
	mm_snowflake_remark(subject->model, query);
	PG_RETURN_TEXT_P(
		cstring_to_text(mm_snowflake_readable_create(subject->model, query)));
}
