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
	return parent->query && parent->query->columns
			   ? parent->query->columns
			   : mm_sf_declared_columns(parent->model);
}

static Sources
find_sources(const Model *model, List *parents, const SourceMap *map)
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
		bool is_namesake =
			remote && !mm_snowflake_is_database_of(remote->model, name->catalogname, map);

		parent->model = remote ? remote->model : NULL;
		parent->columns = remote && !is_namesake ? parent_columns(remote) : NIL;
		if (parent->columns != NIL)
			sources.parents = lappend(sources.parents, parent);
		else if (is_namesake || (remote && remote->model->kind != KIND_EXTERNAL) ||
				 !exists_here(model, name))
		{
			sources.unknown = name->relname;
			if (name->schemaname != NULL)
				sources.unknown = psprintf("%s.%s", name->schemaname, sources.unknown);
			if (name->catalogname != NULL)
				sources.unknown = psprintf("%s.%s", name->catalogname, sources.unknown);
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

static RemoteQuery *
unanalysed(const Model *model, const Sources *sources)
{
	RemoteQuery *query = with_columns(NIL);

	query->unknown = sources->unknown;
	foreach_item(DefElem, declared, model->declared_columns)
		query->column_names = lappend(query->column_names, declared->defname);
	if (query->column_names == NIL)
		query->column_names = written_column_names(sources->select);
	return query;
}

static RemoteQuery *
as_written(Placer *placer, const Sources *sources)
{
	RemoteQuery *query = unanalysed(placer->model, sources);

	query->text = mm_sf_as_declared(placer->model, mm_snowflake_as_written(placer),
									placer->map == NULL);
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
translated(Placer *placer, const Sources *sources)
{
	const Model *model = placer->model;
	Analysis *analysis = mm_model_analyze(model, sources->parents);
	RemoteQuery *query = with_columns(analysis->columns);
	Translation translation = {.model = model,
							   .analysis = analysis,
							   .select = sources->select,
							   .placer = placer,
							   .readable = placer->map == NULL,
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
	query->prints_json = translation.prints_json;

	/* A query that needed no change keeps its author's layout. */
	if (translation.readable && strchr(query->text, '\\') == NULL &&
		has_same_tokens(model, query->text))
		query->text = mm_snowflake_as_written(placer);
	return query;
}

RemoteQuery *
mm_snowflake_query(const Model *model, List *parents, const SourceMap *map)
{
	Identity caller = mm_become_model(model);
	Placer placer = {model, parents, map};
	Sources sources = find_sources(model, parents, map);
	RemoteQuery *query = sources.select && !sources.unknown
							 ? translated(&placer, &sources)
							 : as_written(&placer, &sources);

	mm_identity_restore(caller);
	query->sources = placer.sources;
	return query;
}

RemoteQuery *
mm_snowflake_query_columns(const Model *model, List *parents)
{
	Identity caller = mm_become_model(model);
	Sources sources = find_sources(model, parents, NULL);
	RemoteQuery *query =
		sources.select && !sources.unknown
			? with_columns(mm_model_analyze(model, sources.parents)->columns)
			: unanalysed(model, &sources);

	mm_identity_restore(caller);
	return query;
}

void
mm_snowflake_remark(const Model *model, const RemoteQuery *query)
{
	if (query->columns == NIL)
		ereport(
			NOTICE,
			(errmsg("the query of model \"%s\" goes to Snowflake as written, unchecked",
					model->name),
			 query->unknown
				 ? errdetail("The columns of \"%s\" are not known here.", query->unknown)
				 : errdetail("Its dialect is snowflake."),
			 query->unknown
				 ? errhint(
					   "To have it translated, create that table here, or declare it with its columns.")
				 : 0));
	if (query->prints_json)
		ereport(
			WARNING,
			(errmsg("model \"%s\" casts JSON to text, which Snowflake prints differently",
					model->name),
			 errdetail(
				 "It writes no spaces, orders keys otherwise, and drops the quotes of a lone string."),
			 errhint("Use ->> to read a scalar as text.")));
}
