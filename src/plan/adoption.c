/*
 * adoption.c
 *		Defining a model from a view or a materialized view.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/comment.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/adoptee.h"
#include "catalog/models.h"
#include "catalog/roles.h"
#include "common/command.h"
#include "common/lists.h"
#include "common/names.h"
#include "define/submit.h"
#include "model/name.h"
#include "plan/adoption.h"
#include "plan/graph.h"
#include "store/grants.h"
#include "store/pointer.h"
#include "store/store.h"

static bool asks_about_reader(Node *node, List **seen);

static bool
is_session_function(Oid function, void *arg)
{
	return function == F_CURRENT_SETTING_TEXT ||
		   function == F_CURRENT_SETTING_TEXT_BOOL || function == F_CURRENT_USER ||
		   function == F_SESSION_USER || function == F_PG_HAS_ROLE_NAME_TEXT ||
		   function == F_PG_HAS_ROLE_OID_TEXT;
}

static bool
depends_on_reader(Oid relid, List **seen)
{
	Relation relation;
	bool depends;

	if (list_member_oid(*seen, relid))
		return false;
	*seen = lappend_oid(*seen, relid);
	relation = table_open(relid, AccessShareLock);
	depends = relation->rd_rel->relrowsecurity ||
			  (relation->rd_rel->relkind == RELKIND_VIEW &&
			   asks_about_reader((Node *) get_view_query(relation), seen));
	table_close(relation, NoLock);
	return depends;
}

static bool
asks_about_reader(Node *node, List **seen)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, asks_about_reader, seen,
								 QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_RELATION &&
			   depends_on_reader(((RangeTblEntry *) node)->relid, seen);
	if (IsA(node, SQLValueFunction))
		return exprType(node) == NAMEOID;
	return check_functions_in_node(node, is_session_function, NULL) ||
		   expression_tree_walker(node, asks_about_reader, seen);
}

static void
require_view(Oid relid)
{
	char kind = get_rel_relkind(relid);

	if (kind == '\0')
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", relid)));
	if (kind != RELKIND_VIEW && kind != RELKIND_MATVIEW)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not a view or materialized view",
							   mm_relation_name(relid))));
	mm_require_role(mm_relation_name(relid),
					GetUserNameFromId(mm_relation_owner(relid), false), false);
}

static void
refuse_obstacles(Oid relid, const char *name)
{
	List *obstacles = mm_catalog_adoption_obstacles(relid);
	List *seen = NIL;

	if (mm_is_pointer(relid) || mm_catalog_model(name) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_OBJECT),
				 errmsg("cannot adopt \"%s\" because it is a model already", name)));
	if (obstacles != NIL)
		ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("cannot adopt \"%s\" because of %s", name,
							   mm_names_join(obstacles, ", ")),
						errhint("Remove what is named, adopt, and put back what applies "
								"to a read-only view.")));
	if (depends_on_reader(relid, &seen))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot adopt \"%s\" because its rows depend on who reads it", name),
			 errdetail("It uses row security, the current user or a setting, and a "
					   "model shows every reader the same rows.")));
}

static void
copy_comments(Oid relid, Field *fields)
{
	Field *descriptions = &fields[FIELD_COLUMN_DESCRIPTIONS];

	mm_field_set_text(&fields[FIELD_DESCRIPTION],
					  GetComment(relid, RelationRelationId, 0));
	foreach_item(Column, column, mm_store_columns(relid))
	{
		char *comment = GetComment(relid, RelationRelationId, item_index(column) + 1);

		if (comment != NULL)
			mm_field_set_items(
				descriptions,
				lappend(descriptions->items, mm_entry(column->name, jbvString, comment)));
	}
}

static void
copy_indexes(Oid relid, Field *properties)
{
	Entry *indexes = mm_entry("indexes", jbvArray, NULL);

	indexes->items = mm_catalog_index_entries(relid);
	if (indexes->items != NIL)
		mm_field_set_items(properties, lappend(properties->items, indexes));
}

const char *
mm_adoption_define(Oid relid, const char *target_lag)
{
	Submission submission = {0};
	Field *fields;
	char *name;

	/* Once so that only an owner takes the lock, and again in case we have waited. */
	require_view(relid);
	LockRelationOid(relid, ShareUpdateExclusiveLock);
	require_view(relid);
	name =
		mm_name_text(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid));
	refuse_obstacles(relid, name);

	submission.definition =
		mm_managed_definition(name, mm_catalog_view_query(relid), target_lag, NULL, NULL);
	fields = submission.definition->fields;
	mm_field_set_text(&fields[FIELD_ROLE],
					  GetUserNameFromId(mm_relation_owner(relid), false));
	copy_comments(relid, fields);
	copy_indexes(relid, &fields[FIELD_PHYSICAL_PROPERTIES]);
	mm_submission_check(&submission);
	mm_catalog_put_model(mm_submission_model(&submission));
	mm_catalog_record_role(name, fields[FIELD_ROLE].text, GetUserId());
	return name;
}

void
mm_adoption_defer_other_roles(List *nodes, const char *name)
{
	const char *role = mm_catalog_model(name)->role;

	foreach_item(GraphNode, node, nodes)
	{
		ListCell *cell;

		foreach(cell, node->parents)
		{
			if (strcmp(lfirst(cell), name) == 0 && strcmp(node->model->role, role) != 0)
				node->parents = foreach_delete_current(node->parents, cell);
		}
	}
}
