/*
 * references.c
 *		The relations that a raw parse tree names, and which of them are models.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "common/names.h"
#include "model/name.h"
#include "model/settings.h"
#include "query/references.h"

typedef struct ReferenceSearch
{
	List *ctes; /* the CommonTableExprs in scope */
	List *references;
} ReferenceSearch;

/* Column references that spell out a schema, and the alias that takes its place. */
typedef struct Requalification
{
	const char *schema;
	const char *table;
	char *alias;
} Requalification;

static bool search_node(Node *node, ReferenceSearch *search);

static void
add_reference(ReferenceSearch *search, RangeVar *name, Node **slot, SelectStmt *select)
{
	Reference *reference;

	foreach_item(CommonTableExpr, cte, search->ctes)
		if (name->schemaname == NULL && strcmp(cte->ctename, name->relname) == 0)
			return;
	reference = palloc(sizeof(Reference));
	*reference = (Reference){name, slot, select};
	search->references = lappend(search->references, reference);
}

static void
search_from_item(ReferenceSearch *search, Node **slot, SelectStmt *select)
{
	check_stack_depth();
	if (IsA(*slot, RangeVar))
		add_reference(search, (RangeVar *) *slot, slot, select);
	else if (IsA(*slot, RangeTableSample))
		add_reference(search, (RangeVar *) ((RangeTableSample *) *slot)->relation, NULL,
					  select);
	else if (IsA(*slot, JoinExpr))
	{
		search_from_item(search, &((JoinExpr *) *slot)->larg, select);
		search_from_item(search, &((JoinExpr *) *slot)->rarg, select);
	}
}

/* A WITH query sees those before it, or with RECURSIVE all of them. */
static void
search_select(ReferenceSearch *search, SelectStmt *select)
{
	WithClause *with = select->withClause;
	List *outer_ctes = search->ctes;
	SelectStmt body = *select;
	ListCell *cell;

	if (with != NULL)
	{
		search->ctes = list_concat_copy(outer_ctes, with->recursive ? with->ctes : NIL);
		foreach_item(CommonTableExpr, cte, with->ctes)
		{
			search_node(cte->ctequery, search);
			search->ctes = lappend(search->ctes, cte);
		}
	}
	foreach(cell, select->fromClause)
		search_from_item(search, (Node **) &lfirst(cell), select);
	body.withClause = NULL;
	raw_expression_tree_walker((Node *) &body, search_node, search);
	search->ctes = outer_ctes;
}

static bool
search_node(Node *node, ReferenceSearch *search)
{
	if (node == NULL)
		return false;
	if (!IsA(node, SelectStmt))
		return raw_expression_tree_walker(node, search_node, search);
	check_stack_depth();
	search_select(search, (SelectStmt *) node);
	return false;
}

List *
mm_references(SelectStmt *select)
{
	ReferenceSearch search = {0};

	search_select(&search, select);
	return search.references;
}

static bool
requalify_columns(Node *node, Requalification *change)
{
	if (node == NULL)
		return false;
	if (IsA(node, ColumnRef))
	{
		ColumnRef *column = (ColumnRef *) node;
		int count = list_length(column->fields);

		if (count >= 3 &&
			strcmp(strVal(list_nth(column->fields, count - 3)), change->schema) == 0 &&
			strcmp(strVal(list_nth(column->fields, count - 2)), change->table) == 0)
			column->fields = list_make2(makeString(change->alias), llast(column->fields));
	}
	return raw_expression_tree_walker(node, requalify_columns, change);
}

/* "FROM a.t, b.t" is legal, though two subqueries called t are not. */
static char *
implicit_alias(const Reference *reference, const List *references, const char *schema)
{
	const char *table = reference->name->relname;

	foreach_item(Reference, other, references)
		if (other != reference && other->select == reference->select &&
			other->name->alias == NULL && strcmp(other->name->relname, table) == 0)
			return mm_clipped_identifier(psprintf("%s_%s", schema, table), "");
	return pstrdup(table);
}

void
mm_reference_replace(const Reference *reference, const List *references,
					 const char *schema, SelectStmt *subquery)
{
	RangeSubselect *range = makeNode(RangeSubselect);

	range->subquery = (Node *) subquery;
	range->alias = reference->name->alias;
	if (range->alias == NULL)
	{
		Requalification change = {schema, reference->name->relname,
								  implicit_alias(reference, references, schema)};

		range->alias = makeAlias(change.alias, NIL);
		requalify_columns((Node *) reference->select, &change);
	}
	*reference->slot = (Node *) range;
}

char *
mm_resolve_model(const Model *model, const char *schema, const char *table,
				 bool (*is_model)(const char *name, void *arg), void *arg)
{
	List *path = schema ? list_make1(unconstify(char *, schema)) : mm_model_path(model);

	foreach_item(char, candidate, path)
	{
		char *name = mm_name_text(candidate, table);

		if (is_model(name, arg))
			return name;
		if (OidIsValid(get_relname_relid(table, get_namespace_oid(candidate, true))))
			break;
	}
	return NULL;
}
