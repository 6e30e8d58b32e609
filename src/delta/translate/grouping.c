/*
 * grouping.c
 *		GROUP BY and aggregates.
 *
 * The aggregate atom gets a column for each key and each aggregate as the
 * expressions above it turn out to need them.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "common/compat.h"
#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/translate/sets.h"
#include "delta/translate/translate.h"
#include "query/meaning.h"

/* The items of GROUP BY are the first keys of the atom, in their order. */
struct Grouping
{
	Atom *atom;
	List *expressions; /* of those items, as the query has them */
};

static void
add_key(Atom *atom, Node *value, Oid equality)
{
	Term *rows = linitial(atom->rows->arms);
	Key *key = palloc0(sizeof(Key));

	rows->outputs = lappend(rows->outputs, value);
	key->column = mm_add_column(atom->rows, value)->varattno;
	key->equality = equality;
	atom->keys = lappend(atom->keys, key);
}

void
mm_grouping_begin(Scope *scope)
{
	Query *query = scope->query;
	Grouping *grouping = palloc(sizeof(Grouping));
	List *values;

	/* A column of USING may be grouped under one spelling, and shown under another. */
	query->targetList =
		(List *) mm_flatten_join_aliases(query, (Node *) query->targetList);
	query->havingQual = mm_flatten_join_aliases(query, query->havingQual);
	grouping->expressions =
		get_sortgrouplist_exprs(query->groupClause, query->targetList);

	values = (List *) mm_translate((Node *) grouping->expressions, scope);
	values = mm_lift_sets(scope->program, scope->term, values);
	grouping->atom = mm_operator(scope->program, ATOM_AGGREGATE, scope->term);
	foreach_item(SortGroupClause, clause, query->groupClause)
		add_key(grouping->atom, list_nth(values, item_index(clause)), clause->eqop);
	scope->grouping = grouping;
	scope->term = mm_term(list_make1(grouping->atom), NIL, NIL);
}

static Node *
key_column(Atom *atom, int index)
{
	const Key *key = list_nth(atom->keys, index);

	return (Node *) mm_operator_column(atom,
									   (Node *) mm_column_var(atom->rows, key->column));
}

/* Translates over the rows that are being grouped. */
static Node *
translate_ungrouped(Scope *scope, Node *expression, bool inside)
{
	Grouping *grouping = scope->grouping;
	Term *groups = scope->term;

	scope->grouping = NULL;
	scope->term = linitial(grouping->atom->rows->arms);
	expression = inside ? expression_tree_mutator(expression, mm_translate, scope)
						: mm_translate(expression, scope);
	scope->term = groups;
	scope->grouping = grouping;
	return expression;
}

/* Built-in aggregates that collect their input are all named for it; ranges sort theirs.
 */
bool
mm_collects_in_order(Oid aggregate)
{
	if (mm_is_float_tally(aggregate))
		return false;
	return aggregate >= FirstNormalObjectId ||
		   (strstr(get_func_name(aggregate), "agg") != NULL &&
			strncmp(get_func_name(aggregate), "range_", 6) != 0);
}

/* Stages keep no order, so that of a sorted subquery becomes the call's own. */
static void
keep_order(Scope *scope, Aggref *call)
{
	if (scope->inherited_order == NIL)
		mm_refuse_lost_order(scope, psprintf("%s()", get_func_name(call->aggfnoid)));
	call->aggorder = scope->inherited_order;
	foreach_item(TargetEntry, inherited, scope->inherited_entries)
	{
		TargetEntry *entry = makeTargetEntry(
			inherited->expr, (AttrNumber) (list_length(call->args) + 1), NULL, true);

		entry->ressortgroupref = inherited->ressortgroupref;
		call->args = lappend(call->args, entry);
	}
}

/* Direct arguments, as of percentile_cont, can use keys and nothing else. */
static Node *
translate_aggregate(Scope *scope, Aggref *original)
{
	Atom *atom = scope->grouping->atom;
	Aggref *call = copyObject(original);
	Node *direct = mm_translate((Node *) original->aggdirectargs, scope);

	call->aggdirectargs = NIL;
	call = (Aggref *) translate_ungrouped(scope, (Node *) call, true);
	if (call->aggorder == NIL && call->aggdistinct == NIL &&
		mm_collects_in_order(call->aggfnoid))
		keep_order(scope, call);
	call = (Aggref *) mm_export_vars(atom->rows, (Node *) call);
	if (bms_overlap(bms_del_member(mm_expression_references(direct), atom->id),
					mm_atom_ids(scope->term->atoms)))
		mm_refuse(scope->program, "a direct argument of an aggregate is a subquery");
	call->aggdirectargs = (List *) mm_substitute(direct, atom, atom->values);
	return (Node *) mm_operator_column(atom, (Node *) call);
}

/* A column that the grouped primary key determines is as good as a key. */
static Node *
translate_determined(Scope *scope, Var *var)
{
	Atom *atom = scope->grouping->atom;
	Node *value = translate_ungrouped(scope, (Node *) var, false);
	Oid equality = mm_type_equality(exprType(value));

	if (scope->query->constraintDeps == NIL)
		mm_refuse(scope->program, "a grouped column is spelt otherwise than in GROUP BY");
	if (OidIsValid(equality))
	{
		List *outputs = ((Term *) linitial(atom->rows->arms))->outputs;

		foreach_item(Key, key, atom->keys)
			if (item_index(key) >= list_length(scope->grouping->expressions) &&
				equal(list_nth(outputs, key->column - 1), value))
				return key_column(atom, item_index(key));
		add_key(atom, value, equality);
		return key_column(atom, list_length(atom->keys) - 1);
	}
	return (Node *) mm_operator_column(
		atom, mm_any_value((Node *) mm_export(atom->rows, value)));
}

/* Its value depends on the grouping set, which is filled in at the end. */
static Node *
translate_grouping_call(Scope *scope, GroupingFunc *original)
{
	Atom *atom = scope->grouping->atom;
	GroupingFunc *call = copyObject(original);

	call->args = NIL;
	atom->values = lappend(atom->values, call);
	return (Node *) mm_add_column(atom, (Node *) call);
}

static int
key_index(const Scope *scope, const Node *expression)
{
	if (scope->grouping == NULL || IsA(expression, Const))
		return -1;
	foreach_item(Node, key, scope->grouping->expressions)
		if (equal(key, expression))
			return item_index(key);
	return -1;
}

bool
mm_is_grouping_key(const Scope *scope, const Node *expression)
{
	return key_index(scope, expression) >= 0;
}

Node *
mm_grouping_translate(Scope *scope, Node *expression)
{
	int index = key_index(scope, expression);

	if (index >= 0)
		return key_column(scope->grouping->atom, index);
	if (IsA(expression, Aggref))
		return translate_aggregate(scope, (Aggref *) expression);
	if (IsA(expression, GroupingFunc))
		return translate_grouping_call(scope, (GroupingFunc *) expression);
	if (IsA(expression, Var))
		return translate_determined(scope, (Var *) expression);
	return NULL;
}

Node *
mm_grouping_translate_entry(Scope *scope, TargetEntry *entry)
{
	foreach_item(SortGroupClause, clause, scope->query->groupClause)
		if (clause->tleSortGroupRef == entry->ressortgroupref)
			return key_column(scope->grouping->atom, item_index(clause));
	return mm_translate((Node *) entry->expr, scope);
}

void
mm_grouping_finish(Scope *scope)
{
	Query *query = scope->query;
	List *items = NIL;

	foreach_item(SortGroupClause, clause, query->groupClause)
		items = lappend_int(items, (int) clause->tleSortGroupRef);
	mm_apply_grouping_sets(
		scope->program, scope->grouping->atom, items,
		expand_grouping_sets(query->groupingSets, query->groupDistinct, -1));
	scope->grouping = NULL;
}
