/*
 * view.c
 *		The relations of VIEW versions.
 *
 * A view is bound to OIDs and a model to names.  To tell when the two have come
 * apart, the view's comment holds a digest of the analysed query it was made of.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/comment.h"
#include "commands/tablecmds.h"
#include "commands/view.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"

#include "catalog/dependents.h"
#include "common/command.h"
#include "common/digest.h"
#include "common/lists.h"
#include "common/names.h"
#include "store/access.h"
#include "store/grants.h"
#include "store/lens.h"
#include "store/store.h"
#include "store/swap.h"

#define BINDING_DIGITS 16

char *
mm_store_relation_name(const ModelSnapshot *snapshot)
{
	return mm_clipped_identifier(
		psprintf("%s__%s", snapshot->model->schema, snapshot->model->table),
		psprintf("__%s%s", snapshot->version, snapshot->preview ? "__preview" : ""));
}

Oid
mm_store_open(const Version *version)
{
	return RangeVarGetRelid(makeRangeVar(DATA_SCHEMA, version->relation, -1),
							AccessShareLock, false);
}

char *
mm_store_select_from(Oid relid)
{
	List *names = NIL;

	foreach_item(Column, column, mm_store_visible_columns(relid))
		names = lappend(names, (char *) quote_identifier(column->name));
	return psprintf("SELECT %s FROM %s", mm_names_join(names, ", "),
					mm_relation_name(relid));
}

char *
mm_store_select_all(const Version *version)
{
	return mm_store_select_from(mm_store_open(version));
}

List *
mm_column_names(const List *columns)
{
	List *names = NIL;

	foreach_item(Column, column, columns)
		names = lappend(names, column->name);
	return names;
}

static Query *
analyze_text(const char *sql)
{
	RawStmt *statement = linitial(raw_parser(sql, RAW_PARSE_DEFAULT));

	return parse_analyze_fixedparams(statement, sql, NULL, 0, NULL);
}

static char *
binding_comment(const Analysis *analysis)
{
	void *bound = analysis->query;

	/* A literal 'now' is a new constant each time, so go by the relations alone. */
	if (analysis->has_clock_literal)
	{
		List *relations;
		List *functions;
		bool row_security;

		extract_query_dependencies(bound, &relations, &functions, &row_security);
		bound = relations;
	}
	return psprintf("Bound as %s.", mm_digest(nodeToString(bound), BINDING_DIGITS));
}

static bool
is_bound_to(Oid view, const Analysis *analysis)
{
	char *comment = OidIsValid(view) ? GetComment(view, RelationRelationId, 0) : NULL;

	return comment != NULL && strcmp(comment, binding_comment(analysis)) == 0;
}

bool
mm_store_view_is_current(const Version *version, const Analysis *analysis)
{
	Model *model = mm_model_from_jsonb(version->definition);
	Oid role = get_role_oid(model->role, false);
	Oid view = mm_store_relation(version->relation);

	if (!is_bound_to(view, analysis) || mm_relation_owner(view) != role)
		return false;
	for (int i = 0; i < list_length(version->parents); i++)
	{
		Version *parent = mm_catalog_version(list_nth_int(version->parents, i));

		mm_access_require(parent, model);
		if (pg_class_aclcheck(mm_lens_hold(parent, version->version), role, ACL_SELECT) !=
			ACLCHECK_OK)
			return false;
	}
	return true;
}

/* It has no query yet, since reading one may run code that must not run as us. */
static Oid
create_blank_view(const char *name, List *columns, Oid owner)
{
	CreateStmt *statement = makeNode(CreateStmt);
	Identity previous = mm_become_extension_owner();
	Oid view;

	statement->relation = makeRangeVar(DATA_SCHEMA, pstrdup(name), -1);
	foreach_item(Column, column, columns)
		statement->tableElts = lappend(
			statement->tableElts,
			makeColumnDef(column->name, column->type, column->typmod, column->collation));
	view = DefineRelation(statement, RELKIND_VIEW, owner, NULL, NULL).objectId;
	CommandCounterIncrement();
	mm_identity_restore(previous);
	return view;
}

/* Going through text gives the very tree that CREATE VIEW, or a restore, would. */
static void
store_query(Oid view, const Model *model, const Analysis *analysis, bool replace)
{
	Identity previous = mm_become_model(model);

	StoreViewQuery(view, analyze_text(mm_deparse_query(analysis->query)), replace);
	mm_identity_restore(previous);
	CreateComments(view, RelationRelationId, 0, binding_comment(analysis));
	CommandCounterIncrement();
}

void
mm_store_ensure_view(const Version *version, const Analysis *analysis)
{
	Model *model = mm_model_from_jsonb(version->definition);
	Oid view = mm_store_relation(version->relation);

	if (is_bound_to(view, analysis))
		return;
	if (OidIsValid(view) &&
		mm_same_columns(mm_store_visible_columns(view), analysis->columns))
	{
		mm_swap_lock(list_make1_oid(view), mm_swap_timeout());
		store_query(view, model, analysis, true);
		return;
	}
	view = create_blank_view(psprintf("view_%d", version->id), analysis->columns,
							 get_role_oid(model->role, false));
	store_query(view, model, analysis, false);
	mm_store_revoke_all(view);
	mm_store_replace(version, view);
}

void
mm_store_rebind_view(const Version *version)
{
	Model *model = mm_model_from_jsonb(version->definition);
	Identity previous = mm_become_model(model);
	List *parents = NIL;
	Analysis *analysis;

	for (int i = 0; i < list_length(version->parents); i++)
	{
		Version *read = mm_catalog_version(list_nth_int(version->parents, i));
		Parent *parent = palloc(sizeof(Parent));

		parent->model = mm_model_from_jsonb(read->definition);
		parent->columns = mm_store_visible_columns(mm_store_open(read));
		parent->query =
			analyze_text(mm_store_select_from(mm_lens_hold(read, version->version)));
		parents = lappend(parents, parent);
	}
	analysis = mm_model_analyze(model, parents);
	mm_identity_restore(previous);
	mm_store_ensure_view(version, analysis);
}

/* The NULLs are put in as nodes, so that no type of a user's is read as SQL. */
static Query *
refusing_query(const Version *version, const char *function, List *columns)
{
	Query *query = analyze_text(psprintf("SELECT WHERE managed_internal.%s(%s)", function,
										 quote_literal_cstr(version->model)));

	foreach_item(Column, column, columns)
	{
		Const *null = makeNullConst(column->type, column->typmod, column->collation);

		query->targetList =
			lappend(query->targetList,
					makeTargetEntry((Expr *) null, (AttrNumber) (item_index(column) + 1),
									column->name, false));
	}
	return query;
}

static void
take_query(const Version *version, Oid view, const char *refusal)
{
	Identity previous = mm_become_extension_owner();

	StoreViewQuery(view, refusing_query(version, refusal, mm_store_columns(view)), true);
	mm_identity_restore(previous);
	CreateComments(view, RelationRelationId, 0, NULL);
	CommandCounterIncrement();
}

void
mm_store_unbind_view(const Version *version)
{
	Oid view = mm_store_relation(version->relation);

	if (OidIsValid(view) && ConditionalLockRelationOid(view, AccessExclusiveLock) &&
		mm_catalog_reading_views(view) == NIL)
		take_query(version, view, "refuse_superseded");
}

void
mm_store_detach_view(const Version *version)
{
	Oid view = mm_store_relation(version->relation);

	mm_store_lock_out_readers(view);
	take_query(version, view, "refuse_detached");
}
