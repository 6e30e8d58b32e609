/*
 * dialect.c
 *		Choosing between translating a query and sending it as it was written.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "model/fingerprint.h"
#include "query/references.h"
#include "snowflake/dialect/translation.h"
#include "snowflake/dialect/written.h"

/* What is known here of the relations that a query reads. */
typedef struct Sources
{
	SelectStmt *select;	 /* NULL in Snowflake's dialect */
	List *parents;		 /* the Parents that it reads */
	const char *unknown; /* the first relation whose columns are not known */
} Sources;

static bool
is_parent(const char *name, void *parents)
{
	return mm_snowflake_find_parent(parents, name) != NULL;
}

static bool
exists_here(const Model *model, const RangeVar *written)
{
	RangeVar name = *written;

	if (name.catalogname != NULL &&
		strcmp(name.catalogname, get_database_name(MyDatabaseId)) != 0 &&
		(model->catalog == NULL || strcmp(name.catalogname, model->catalog) != 0))
		return false;
	name.catalogname = NULL;
	return OidIsValid(RangeVarGetRelid(&name, NoLock, true));
}

static List *
parent_columns(const RemoteParent *parent)
{
	return parent->query ? parent->query->columns
						 : mm_model_declared_columns(parent->model);
}

static Sources
find_sources(const Model *model, List *parents)
{
	Sources sources = {mm_model_is_snowflake(model) ? NULL : mm_model_parse(model)};

	foreach_item(Reference, reference,
				 sources.select ? mm_references(sources.select) : NIL)
	{
		const RangeVar *name = reference->name;
		const RemoteParent *remote = mm_snowflake_find_parent(
			parents,
			mm_resolve_model(model, name->schemaname, name->relname, is_parent, parents));
		Parent *parent = palloc0(sizeof(Parent));

		parent->model = remote ? remote->model : NULL;
		parent->columns = remote ? parent_columns(remote) : NIL;
		if (parent->columns != NIL)
			sources.parents = lappend(sources.parents, parent);
		else if ((remote && remote->model->kind != KIND_EXTERNAL) ||
				 !exists_here(model, name))
		{
			sources.unknown = name->schemaname
								  ? psprintf("%s.%s", name->schemaname, name->relname)
								  : name->relname;
			break;
		}
	}
	return sources;
}

static List *
written_targets(const SelectStmt *select)
{
	while (select != NULL && select->op != SETOP_NONE)
		select = select->larg;
	return select ? select->targetList : NIL;
}

/* Without analysis, only an alias or a column's own name is sure to be the name there. */
static List *
written_column_names(const SelectStmt *select)
{
	List *names = NIL;

	foreach_item(ResTarget, target, written_targets(select))
	{
		const ColumnRef *column = (const ColumnRef *) target->val;

		if (target->name == NULL &&
			(!IsA(column, ColumnRef) || !IsA(llast(column->fields), String)))
			return NIL;
		names =
			lappend(names, target->name ? target->name : strVal(llast(column->fields)));
	}
	return names;
}

static List *
cast_column_locations(const SelectStmt *select)
{
	List *locations = NIL;

	foreach_item(ResTarget, target, select->targetList)
	{
		if (IsA(target->val, TypeCast) && IsA(((TypeCast *) target->val)->arg, ColumnRef))
			locations =
				lappend_int(locations, exprLocation(((TypeCast *) target->val)->arg));
	}
	return locations;
}

static RemoteQuery *
with_columns(List *columns)
{
	RemoteQuery *query = palloc0(sizeof(RemoteQuery));

	query->columns = columns;
	foreach_item(Column, column, columns)
		query->column_names = lappend(query->column_names, column->name);
	return query;
}

/* In Snowflake's dialect the declared types need not be ours, so they are not read. */
static RemoteQuery *
unanalysed(const Model *model, const Sources *sources)
{
	RemoteQuery *query =
		with_columns(sources->select ? mm_model_declared_columns(model) : NIL);

	query->column_names = written_column_names(sources->select);
	foreach_item(DefElem, declared,
				 query->column_names == NIL ? model->declared_columns : NIL)
		query->column_names = lappend(query->column_names, declared->defname);
	return query;
}

static RemoteQuery *
as_written(const Model *model, const Sources *sources, List *parents)
{
	RemoteQuery *query = unanalysed(model, sources);

	query->text = mm_snowflake_as_written(model, parents);
	ereport(
		NOTICE,
		(errmsg("the query of model \"%s\" goes to Snowflake as written, unchecked",
				model->name),
		 sources->unknown
			 ? errdetail("The columns of \"%s\" are not known here.", sources->unknown)
			 : errdetail("Its dialect is snowflake."),
		 sources->unknown
			 ? errhint(
				   "To have it translated, create that table here, or declare it with its columns.")
			 : 0));
	return query;
}

static bool
has_same_tokens(const Model *model, char *text)
{
	Model other = *model;

	other.query = text;
	return strcmp(mm_model_tokens(model), mm_model_tokens(&other)) == 0;
}

static RemoteQuery *
translated(const Model *model, const Sources *sources, List *parents, bool readable)
{
	Analysis *analysis = mm_model_analyze(model, sources->parents);
	RemoteQuery *query = with_columns(analysis->columns);
	Translation translation = {.model = model,
							   .analysis = analysis,
							   .parents = parents,
							   .readable = readable,
							   .cast_columns = cast_column_locations(sources->select)};

	if (analysis->has_clock_literal)
		mm_sf_refuse(&(QueryLevel){&translation}, NULL,
					 "a literal such as 'now' or 'today'", "Use now() or current_date.");
	foreach_item(RangeVar, name, analysis->names)
	{
		if (name->schemaname == NULL)
			translation.cte_names = lappend(translation.cte_names, name->relname);
	}
	query->text = mm_sf_query(&translation, analysis->query);

	/* A query that needed no change keeps its author's layout. */
	if (readable && strchr(query->text, '\\') == NULL &&
		has_same_tokens(model, query->text))
		query->text = mm_snowflake_as_written(model, NIL);
	if (translation.prints_json)
		ereport(
			WARNING,
			(errmsg("model \"%s\" casts JSON to text, which Snowflake prints differently",
					model->name),
			 errdetail(
				 "It writes no spaces, orders keys otherwise, and drops the quotes of a lone string."),
			 errhint("Use ->> to read a scalar as text.")));
	return query;
}

static RemoteQuery *
remote_query(const Model *model, List *parents, bool readable)
{
	Identity caller = mm_become_model(model);
	Sources sources = find_sources(model, parents);
	RemoteQuery *query = sources.select && !sources.unknown
							 ? translated(model, &sources, parents, readable)
							 : as_written(model, &sources, readable ? NIL : parents);

	mm_identity_restore(caller);
	return query;
}

RemoteQuery *
mm_snowflake_query(const Model *model, List *parents)
{
	return remote_query(model, parents, false);
}

RemoteQuery *
mm_snowflake_readable_query(const Model *model, List *parents)
{
	return remote_query(model, parents, true);
}

RemoteQuery *
mm_snowflake_query_columns(const Model *model, List *parents)
{
	Identity caller = mm_become_model(model);
	Sources sources = find_sources(model, parents);
	RemoteQuery *query =
		sources.select && !sources.unknown
			? with_columns(mm_model_analyze(model, sources.parents)->columns)
			: unanalysed(model, &sources);

	mm_identity_restore(caller);
	return query;
}
