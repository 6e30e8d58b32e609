/*
 * analysis.c
 *		From a model's text to PostgreSQL's analysed query.
 *
 * A parent may have no relation yet, so in the raw tree its name gives way to
 *		(SELECT $1 AS a, $2 AS b WHERE $3 IS NOT NULL)
 * and the parameters, which no model's own query may have, are analysed as
 * constants: typed NULLs, and the parent's name at a location that no text has.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "catalog/models.h"
#include "common/identity.h"
#include "common/lists.h"
#include "common/names.h"
#include "model/fingerprint.h"
#include "model/parse.h"
#include "model/text/blame.h"
#include "query/analysis.h"
#include "query/clock.h"
#include "query/lens.h"
#include "query/references.h"
#include "query/rewrite.h"

#define PLACEHOLDER_LOCATION (-2)

typedef struct Analyzer
{
	const Model *model;
	List *parents;
	SelectStmt *select;
	List *constants; /* what the parameters stand for */
	ParseState *pstate;
	Analysis *analysis;
} Analyzer;

typedef struct ParentSearch
{
	const Model *model;
	bool (*is_model)(const char *name, void *arg);
	void *arg;
	List *names;
} ParentSearch;

/* On Snowflake, shop.orders may read lake.shop.orders, which is another table. */
static void
note_parent(ParentSearch *search, const char *catalog, const char *name)
{
	const Model *model = search->model;
	bool is_namesake =
		catalog != NULL && strcmp(name, model->name) == 0 &&
		pg_strcasecmp(catalog, model->catalog ? model->catalog
											  : get_database_name(MyDatabaseId)) != 0;

	if (!is_namesake && !mm_names_contain(search->names, name))
		search->names = lappend(search->names, pstrdup(name));
}

static const char *
note_written_parent(const char *catalog, const char *name, void *arg)
{
	ParentSearch *search = arg;

	if (!search->is_model(name, search->arg))
		return NULL;
	note_parent(search, catalog, name);
	return name;
}

List *
mm_model_parent_names(const Model *model, bool (*is_model)(const char *name, void *arg),
					  void *arg)
{
	ParentSearch search = {model, is_model, arg};

	if (model->query == NULL)
		return NIL;
	if (mm_model_is_snowflake(model))
	{
		mm_model_rewrite_query(model, note_written_parent, &search);
		return search.names;
	}
	foreach_item(Reference, reference, mm_references(mm_model_parse(model)))
	{
		char *name = mm_resolve_model(model, reference->name->schemaname,
									  reference->name->relname, is_model, arg);

		if (name != NULL)
			note_parent(&search, reference->name->catalogname, name);
	}
	return search.names;
}

static const Parent *
find_parent(const List *parents, const char *name)
{
	foreach_item(Parent, parent, parents)
		if (name != NULL && strcmp(parent->model->name, name) == 0)
			return parent;
	return NULL;
}

static bool
is_parent(const char *name, void *parents)
{
	return find_parent(parents, name) != NULL;
}

static Node *
constant_parameter(Analyzer *analyzer, Const *constant)
{
	ParamRef *parameter = makeNode(ParamRef);

	parameter->number = list_length(analyzer->constants);
	parameter->location = -1;
	analyzer->constants = lappend(analyzer->constants, constant);
	return (Node *) parameter;
}

static Node *
parameter_constant(ParseState *pstate, ParamRef *parameter)
{
	const Analyzer *analyzer = pstate->p_ref_hook_state;

	return copyObjectImpl(list_nth(analyzer->constants, parameter->number));
}

static void
add_target(SelectStmt *select, char *name, Node *value)
{
	ResTarget *target = makeNode(ResTarget);

	target->name = name;
	target->val = value;
	target->location = -1;
	select->targetList = lappend(select->targetList, target);
}

static SelectStmt *
make_placeholder(Analyzer *analyzer, const Parent *parent)
{
	SelectStmt *select = makeNode(SelectStmt);
	NullTest *test = makeNode(NullTest);
	Const *name = makeConst(TEXTOID, -1, get_typcollation(TEXTOID), -1,
							CStringGetTextDatum(parent->model->name), false, false);

	foreach_item(Column, column, parent->columns)
		add_target(
			select, column->name,
			constant_parameter(analyzer, makeNullConst(column->type, column->typmod,
													   column->collation)));
	name->location = PLACEHOLDER_LOCATION;
	test->arg = (Expr *) constant_parameter(analyzer, name);
	test->nulltesttype = IS_NOT_NULL;
	test->location = -1;
	select->whereClause = (Node *) test;
	return select;
}

const char *
mm_placeholder_model(const Query *subquery)
{
	const Node *quals = subquery->jointree ? subquery->jointree->quals : NULL;
	const Const *name;

	if (quals == NULL || !IsA(quals, NullTest))
		return NULL;
	name = (const Const *) ((const NullTest *) quals)->arg;
	if (!IsA(name, Const) || name->location != PLACEHOLDER_LOCATION)
		return NULL;
	return TextDatumGetCString(name->constvalue);
}

static void
note_source(Analyzer *analyzer, RangeVar *name)
{
	const Model *model = analyzer->model;
	const char *similar;
	Oid relid;

	/* Here the model's own catalog is this database. */
	if (name->catalogname && model->catalog &&
		strcmp(name->catalogname, model->catalog) == 0)
		name->catalogname = NULL;
	analyzer->analysis->names = lcons(name, analyzer->analysis->names);

	/* Through a window, a model would get changes from one that is not its parent. */
	relid = RangeVarGetRelid(name, NoLock, true);
	if (mm_is_lens(relid))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for view %s", name->relname),
						errhint("Read the model by its name."),
						parser_errposition(analyzer->pstate, name->location)));

	/* The server would refuse it too, but knows of no models to suggest. */
	if (OidIsValid(relid) || name->catalogname != NULL)
		return;
	similar = mm_catalog_similar_model(name->schemaname, name->relname);
	if (similar != NULL && strcmp(similar, model->name) != 0)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation \"%s%s%s\" does not exist",
							   name->schemaname ? name->schemaname : "",
							   name->schemaname ? "." : "", name->relname),
						errhint("Perhaps you meant the model \"%s\".", similar),
						parser_errposition(analyzer->pstate, name->location)));
}

/* Inner queries go first, since their names hide those of outer ones. */
static void
place_placeholders(Analyzer *analyzer)
{
	const Model *model = analyzer->model;
	List *references = mm_references(analyzer->select);

	for (int i = list_length(references) - 1; i >= 0; i--)
	{
		const Reference *reference = list_nth(references, i);
		RangeVar *name = reference->name;
		const Parent *parent = find_parent(
			analyzer->parents, mm_resolve_model(model, name->schemaname, name->relname,
												is_parent, analyzer->parents));

		if (parent == NULL)
			note_source(analyzer, name);
		else if (reference->slot == NULL)
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("TABLESAMPLE cannot be applied to model \"%s\"",
								   parent->model->name),
							parser_errposition(analyzer->pstate, name->location)));
		else
			mm_reference_replace(reference, references, parent->model->schema,
								 make_placeholder(analyzer, parent));
	}
}

static bool
swap_placeholders(Node *node, List *parents)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *entry = (RangeTblEntry *) node;
		const Parent *parent =
			entry->rtekind == RTE_SUBQUERY
				? find_parent(parents, mm_placeholder_model(entry->subquery))
				: NULL;

		if (parent != NULL && parent->query != NULL)
			entry->subquery = copyObject(parent->query);
		return false;
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, swap_placeholders, parents,
								 QTW_EXAMINE_RTES_AFTER);
	return expression_tree_walker(node, swap_placeholders, parents);
}

static Column *
make_column(char *name, Oid type, int32 typmod, Oid collation)
{
	Column *column = palloc(sizeof(Column));

	*column = (Column){name, type, typmod, collation};
	return column;
}

static const Column *
find_column(const List *columns, const char *name)
{
	foreach_item(Column, column, columns)
		if (strcmp(column->name, name) == 0)
			return column;
	return NULL;
}

static void
check_column(const Analyzer *analyzer, const Column *column, int location)
{
	const char *problem = NULL;

	if (find_column(analyzer->analysis->columns, column->name))
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_COLUMN),
						errmsg("column \"%s\" specified more than once", column->name),
						errhint("Give each column a name of its own with AS."),
						parser_errposition(analyzer->pstate, location)));
	if (strncmp(column->name, HIDDEN_PREFIX, strlen(HIDDEN_PREFIX)) == 0)
		problem = "Names that start with \"" HIDDEN_PREFIX "\" are kept for bookkeeping.";
	else if (analyzer->model->kind != KIND_VIEW && SystemAttributeByName(column->name))
		problem = "Every table has a system column of that name.";
	if (problem != NULL)
		ereport(ERROR, (errcode(ERRCODE_RESERVED_NAME),
						errmsg("column name \"%s\" is reserved", column->name),
						errdetail("%s", problem), errhint("Rename the column with AS."),
						parser_errposition(analyzer->pstate, location)));
	CheckAttributeType(column->name, column->type, column->collation, NIL, 0);
}

static void
transform(Analyzer *analyzer, SelectStmt *select)
{
	Analysis *analysis = analyzer->analysis;

	analyzer->pstate = make_parsestate(NULL);
	analyzer->pstate->p_sourcetext = analyzer->model->query;
	analyzer->pstate->p_paramref_hook = parameter_constant;
	analyzer->pstate->p_ref_hook_state = analyzer;
	analysis->query = transformStmt(analyzer->pstate, (Node *) copyObject(select));

	analysis->columns = NIL;
	foreach_item(TargetEntry, target, analysis->query->targetList)
	{
		Node *value = (Node *) target->expr;
		Column *column = make_column(target->resname, exprType(value), exprTypmod(value),
									 exprCollation(value));

		if (target->resjunk)
			continue;
		check_column(analyzer, column, exprLocation(value));
		analysis->columns = lappend(analysis->columns, column);
	}
	if (analysis->columns == NIL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
						errmsg("the query returns no columns")));
}

List *
mm_model_declared_columns(const Model *model)
{
	List *columns = NIL;
	Identity previous;

	if (model->declared_columns == NIL)
		return NIL;

	/* A child asks for those of its parent, which may have another role. */
	previous = mm_become_model(model);
	foreach_item(DefElem, declared, model->declared_columns)
	{
		Oid type;
		int32 typmod;

		parseTypeString(strVal(declared->arg), &type, &typmod, 0);
		columns = lappend(columns, make_column(declared->defname, type, typmod,
											   get_typcollation(type)));
	}
	mm_identity_restore(previous);
	return columns;
}

/* Refuses unless the names are the same; returns whether order and types are too. */
static bool
columns_are_as_declared(const List *columns, const List *declared)
{
	bool same = true;

	foreach_item(Column, column, declared)
		if (!find_column(columns, column->name))
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
							errmsg("the query does not return declared column \"%s\"",
								   column->name)));
	foreach_item(Column, column, columns)
	{
		const Column *wanted = find_column(declared, column->name);

		if (wanted == NULL)
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
							errmsg("column \"%s\" of the query is not among the declared "
								   "columns",
								   column->name)));
		same &= wanted == list_nth(declared, item_index(column)) &&
				wanted->type == column->type && wanted->typmod == column->typmod;
	}
	return same;
}

/* SELECT CAST(a AS type) AS a, ... FROM (select) AS query */
static SelectStmt *
cast_columns(SelectStmt *select, const List *declared)
{
	SelectStmt *outer = makeNode(SelectStmt);
	RangeSubselect *range = makeNode(RangeSubselect);

	range->subquery = (Node *) select;
	range->alias = makeAlias("query", NIL);
	outer->fromClause = list_make1(range);
	foreach_item(Column, column, declared)
	{
		ColumnRef *value = makeNode(ColumnRef);
		TypeCast *cast = makeNode(TypeCast);

		value->fields = list_make1(makeString(column->name));
		value->location = -1;
		cast->arg = (Node *) value;
		cast->typeName = makeTypeNameFromOid(column->type, column->typmod);
		cast->location = -1;
		add_target(outer, column->name, (Node *) cast);
	}
	return outer;
}

static void
analyze(void *arg)
{
	Analyzer *analyzer = arg;
	Analysis *analysis = analyzer->analysis;
	ErrorContextCallback callback = {error_context_stack, mm_errors_point_into,
									 analyzer->model->query};
	List *declared = mm_model_declared_columns(analyzer->model);

	error_context_stack = &callback;
	place_placeholders(analyzer);
	transform(analyzer, analyzer->select);
	if (declared != NIL && !columns_are_as_declared(analysis->columns, declared))
		transform(analyzer, cast_columns(analyzer->select, declared));
	error_context_stack = callback.previous;

	if (isQueryUsingTempRelation(analysis->query))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("a model cannot read temporary tables or views")));
	analysis->has_clock_literal = mm_has_clock_literal(analyzer->select, analysis->query);
	swap_placeholders((Node *) analysis->query, analyzer->parents);
}

static Analysis *
analyze_select(const Model *model, SelectStmt *select, List *parents, Blame *blame)
{
	Analyzer analyzer = {model, parents, select};

	mm_require_model_identity();
	analyzer.pstate = make_parsestate(NULL);
	analyzer.pstate->p_sourcetext = model->query;
	analyzer.analysis = palloc0(sizeof(Analysis));
	mm_blame(blame, analyze, &analyzer);
	return analyzer.analysis;
}

Analysis *
mm_model_analyze(const Model *model, List *parents)
{
	Blame blame = {.model = model->name, .text = model->query, .anchor = -1};

	return analyze_select(model, mm_model_parse(model), parents, &blame);
}

void
mm_analyze_for_model(const Model *model, char *sql, SelectStmt *select, List *parents)
{
	Model other = *model;

	other.query = sql;
	other.declared_columns = NIL;
	analyze_select(&other, select, parents, &(Blame){.model = model->name});
}

/* Constants are printed in the forms that every session reads back exactly. */
char *
mm_deparse_query(const Query *query)
{
	int level = NewGUCNestLevel();
	char *sql;

	mm_identity_set("DateStyle", "ISO");
	mm_identity_set("IntervalStyle", "postgres");
	mm_identity_set("extra_float_digits", "3");
	sql = pg_get_querydef(copyObjectImpl(query), false);
	AtEOXact_GUC(false, level);
	return sql;
}
