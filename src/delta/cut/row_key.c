/*
 * row_key.c
 *		Choosing the key by which a stage finds its driving rows.
 *
 * Any choice is right, since all rows that share a key are recomputed together.
 * A good one tells rows apart and has an index.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/lookup/lookups.h"

/* What the indexes of a source offer. */
typedef struct Indexed
{
	List *columns;
	bool unique;
} Indexed;

static bool
is_usable(const Input *input, int column)
{
	Oid relid = input->source->relid;

	return column > 0 && column <= list_length(input->columns) &&
		   OidIsValid(get_atttype(relid, (AttrNumber) column)) &&
		   OidIsValid(mm_type_equality(
			   ((Column *) list_nth(input->columns, column - 1))->type)) &&
		   (pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
			bms_is_member(column, input->source->columns));
}

/* Its columns, if no two rows agree on them all; otherwise NIL. */
static List *
unique_columns(const Input *input, Relation table, Relation index)
{
	List *columns = NIL;

	for (int i = 0; index->rd_index->indisunique && i < index->rd_index->indnkeyatts; i++)
	{
		int column = index->rd_index->indkey.values[i];

		if (!is_usable(input, column) ||
			!TupleDescAttr(RelationGetDescr(table), column - 1)->attnotnull)
			return NIL;
		columns = lappend_int(columns, column);
	}
	return columns;
}

static void
consider_index(Indexed *indexed, const Input *input, Relation table, Relation index)
{
	List *unique = unique_columns(input, table, index);
	int leading = index->rd_index->indkey.values[0];

	if (!mm_index_finds_values(index))
		return;
	if (unique != NIL && (!indexed->unique || index->rd_index->indisprimary))
		*indexed = (Indexed){unique, true};
	else if (!indexed->unique && is_usable(input, leading))
		indexed->columns = list_append_unique_int(indexed->columns, leading);
}

/* The table of a model gets its indexes only once it is loaded. */
static Indexed
survey_indexes(const Input *input)
{
	Relation table = table_open(input->source->relid, NoLock);
	int key = get_attnum(input->source->relid, KEY_COLUMN);
	Indexed indexed = {NIL, false};
	ListCell *cell;

	if (mm_is_model_table(input->source->relid) && is_usable(input, key))
		indexed.columns = list_make1_int(key);
	else
		foreach(cell, RelationGetIndexList(table))
		{
			Relation index = index_open(lfirst_oid(cell), AccessShareLock);

			consider_index(&indexed, input, table, index);
			index_close(index, AccessShareLock);
		}
	table_close(table, NoLock);
	return indexed;
}

/* A choice is the table's OID in brackets, "u" if it is unique, and its columns. */
static char *
choice_label(const Input *input)
{
	return psprintf("[%u]", input->source->relid);
}

static bool
recall(const char *choices, const Input *input, Indexed *indexed)
{
	const char *label = choice_label(input);
	char *next = choices ? strstr(choices, label) : NULL;

	if (next == NULL)
		return false;
	next += strlen(label);
	*indexed = (Indexed){NIL, *next == 'u'};
	for (next += indexed->unique; *next == ' ';)
	{
		indexed->columns =
			lappend_int(indexed->columns, (int) strtol(next + 1, &next, 10));
		if (!is_usable(input, llast_int(indexed->columns)))
			return false;
	}
	return true;
}

static Indexed
indexed_columns(Program *program, const Input *input)
{
	Indexed indexed;
	ListCell *cell;

	if (recall(program->choices, input, &indexed))
		return indexed;
	if (!recall(program->earlier_choices, input, &indexed))
		indexed = survey_indexes(input);
	program->choices = psprintf("%s%s%s", program->choices, choice_label(input),
								indexed.unique ? "u" : "");
	foreach(cell, indexed.columns)
		program->choices = psprintf("%s %d", program->choices, lfirst_int(cell));
	return indexed;
}

static List *
indexed_vars(const Indexed *indexed, const Atom *atom)
{
	List *vars = NIL;
	ListCell *cell;

	foreach(cell, indexed->columns)
		vars = lappend(vars, mm_column_var(atom, lfirst_int(cell)));
	return vars;
}

List *
mm_source_key(Program *program, const Atom *atom)
{
	Indexed indexed = indexed_columns(program, atom->input);

	return indexed.unique ? indexed_vars(&indexed, atom) : NIL;
}

static List *
add_comparable(List *keys, List *candidates, const Atom *atom)
{
	foreach_item(Node, candidate, candidates)
		if (bms_is_member(atom->id, mm_expression_references(candidate)) &&
			OidIsValid(mm_type_equality(exprType(candidate))))
			keys = list_append_unique(keys, candidate);
	return keys;
}

typedef struct RowKeySearch
{
	const Atom *atom;
	List *found;
} RowKeySearch;

static bool
find_comparable(Node *node, RowKeySearch *search)
{
	if (node != NULL &&
		(IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, CoerceViaIO) ||
		 IsA(node, NullTest)) &&
		bms_equal(mm_expression_references(node), bms_make_singleton(search->atom->id)) &&
		!expression_returns_set(node) && OidIsValid(mm_type_equality(exprType(node))))
	{
		search->found = list_append_unique(search->found, node);
		return false;
	}
	return expression_tree_walker(node, find_comparable, search);
}

/* A column such as json cannot be a key, but what the conditions make of it can. */
static List *
comparable_parts(const Term *term, const Atom *atom)
{
	RowKeySearch search = {atom, NIL};

	(void) find_comparable((Node *) mm_all_quals(term), &search);
	return search.found;
}

/* Short of a unique key, what the atom is joined by needs an index in any case. */
List *
mm_row_identity(Program *program, const Term *term, const Atom *atom)
{
	const Input *input = atom->input;
	List *keys = NIL;

	if (input != NULL && input->stage != NULL)
		keys = list_make1(mm_column_var(atom, list_length(atom->columns)));
	else if (input != NULL && input->source != NULL)
	{
		Indexed indexed = indexed_columns(program, input);

		keys = indexed_vars(&indexed, atom);
		if (indexed.unique)
			return keys;
	}
	foreach_item(Comparison, comparison, mm_comparisons(mm_all_quals(term), atom))
		if (comparison->is_equality)
			keys = add_comparable(keys, list_make1(comparison->operand), atom);
	if (keys == NIL)
		keys = add_comparable(keys, mm_expression_vars(mm_all_quals(term)), atom);
	if (keys == NIL)
		keys = add_comparable(keys, mm_all_vars(term), atom);
	return keys != NIL ? keys : comparable_parts(term, atom);
}
