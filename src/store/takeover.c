/*
 * takeover.c
 *		Making a user's view or materialized view the view of a model in prod.
 *
 * A view only gets another query.  A materialized view cannot change its kind, so a new
 * view takes its name, and the queries over it are read again from their text, as a
 * restore would read them.  A reader that has waited for the lock looks the name up
 * again, and finds the new view.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/view.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"

#include "catalog/adoptee.h"
#include "catalog/dependents.h"
#include "common/command.h"
#include "common/lists.h"
#include "store/grants.h"
#include "store/pointer.h"
#include "store/store.h"
#include "store/takeover.h"

/* A view or materialized view over the one that is replaced. */
typedef struct UpperView
{
	Oid relid;
	char *name;
	char *query;
} UpperView;

bool
mm_takeover_is_by(Oid adopted, const Model *model)
{
	return OidIsValid(adopted) &&
		   adopted ==
			   get_relname_relid(model->table, get_namespace_oid(model->schema, true));
}

/* A reader that had an upper view's old query in hand would ask for the old relation. */
List *
mm_takeover_relations(Oid adopted)
{
	if (get_rel_relkind(adopted) == RELKIND_VIEW)
		return list_make1_oid(adopted);
	return lappend_oid(mm_catalog_reading_views(adopted), adopted);
}

static List *
upper_views(Oid relid)
{
	List *views = NIL;
	ListCell *cell;

	foreach(cell, mm_catalog_reading_views(relid))
	{
		UpperView *view = palloc(sizeof(UpperView));

		view->relid = lfirst_oid(cell);
		view->name = mm_relation_name(view->relid);
		view->query = mm_catalog_view_query(view->relid);
		views = lappend(views, view);
	}
	return views;
}

static void
upper_view_context(void *view)
{
	errposition(0);
	errcontext("reading the query of %s again", ((const UpperView *) view)->name);
}

/* The text is its owner's, and so is read with that role's rights. */
static void
rebind(UpperView *view)
{
	ErrorContextCallback context = {error_context_stack, upper_view_context, view};
	Identity previous = mm_become_role(mm_relation_owner(view->relid), NIL);
	RawStmt *statement;

	error_context_stack = &context;
	statement = linitial(raw_parser(view->query, RAW_PARSE_DEFAULT));
	StoreViewQuery(view->relid,
				   parse_analyze_fixedparams(statement, view->query, NULL, 0, NULL),
				   true);
	CommandCounterIncrement();
	error_context_stack = context.previous;
	mm_identity_restore(previous);
}

/* Default privileges would let in roles that the old relation kept out. */
static void
copy_grants(Oid from, Oid to)
{
	mm_store_revoke_all(to);
	mm_grant_acl(to, NULL, mm_relation_acl(from, NULL));
	foreach_item(Column, column, mm_store_visible_columns(from))
		mm_grant_acl(to, column->name, mm_relation_acl(from, column->name));
}

void
mm_takeover(Oid adopted, const Model *model, const Version *version)
{
	List *views;

	if (get_rel_relkind(adopted) == RELKIND_VIEW)
	{
		mm_pointer_mark(adopted, model->name, PROD);
		mm_pointer_write(model, NULL, PROD, version);
		return;
	}
	views = upper_views(adopted);
	mm_command_as_extension_owner("ALTER MATERIALIZED VIEW %s RENAME TO adopted_%u",
								  mm_relation_name(adopted), adopted);
	mm_pointer_write(model, NULL, PROD, version);
	copy_grants(adopted, mm_pointer_find(model, PROD));
	foreach_item(UpperView, view, views)
		rebind(view);
	mm_command_as_extension_owner("DROP MATERIALIZED VIEW %s", mm_relation_name(adopted));
}
