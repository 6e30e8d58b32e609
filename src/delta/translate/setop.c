/*
 * setop.c
 *		UNION, INTERSECT and EXCEPT.
 *
 * All but UNION ALL are counts of each distinct row on either side.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/translate/translate.h"

/* Its last output says which side it is. */
static Term *
translate_side(Scope *scope, const SetOperationStmt *operation, bool is_left)
{
	Term *side =
		mm_translate_set_operation(scope, is_left ? operation->larg : operation->rarg);
	List *outputs = NIL;

	foreach_item(Node, output, side->outputs)
		outputs = lappend(
			outputs,
			mm_conform(output, list_nth_oid(operation->colTypes, item_index(output)),
					   list_nth_oid(operation->colCollations, item_index(output))));
	side->outputs = lappend(outputs, makeBoolConst(is_left, false));
	return side;
}

static Atom *
combine_sides(Scope *scope, const SetOperationStmt *operation)
{
	Term *left = translate_side(scope, operation, true);
	Term *right = translate_side(scope, operation, false);
	Atom *both = mm_arms_atom(scope->program, ATOM_UNION, list_make2(left, right));

	for (int i = 0; i < list_length(operation->colTypmods); i++)
		((Column *) list_nth(both->columns, i))->typmod =
			list_nth_int(operation->colTypmods, i);
	return both;
}

static Node *
count_where(Atom *groups, Node *condition)
{
	return (Node *) mm_operator_column(
		groups, mm_aggregate_call(F_COUNT_, INT8OID, NIL, condition));
}

static void
repeat_rows(Program *program, Term *term, Node *count)
{
	Node *series =
		mm_call(F_GENERATE_SERIES_INT8_INT8, list_make2(mm_int8_constant(1), count));

	((FuncExpr *) series)->funcretset = true;
	(void) mm_lift_sets(program, term, list_make1(series));
}

static void
keep_by_counts(Program *program, Term *term, const SetOperationStmt *operation,
			   Node *is_left)
{
	Atom *groups = linitial(term->atoms);
	Node *left = count_where(groups, is_left);
	Node *right = count_where(groups, (Node *) make_notclause((Expr *) is_left));

	if (operation->all)
		repeat_rows(program, term,
					mm_call(operation->op == SETOP_INTERSECT ? F_INT8SMALLER : F_INT8MI,
							list_make2(left, right)));
	else if (operation->op == SETOP_INTERSECT)
		term->quals = list_make2(mm_is_positive(left), mm_is_positive(right));
	else
		term->quals = list_make1(make_notclause((Expr *) mm_is_positive(right)));
}

Term *
mm_translate_set_operation(Scope *scope, Node *node)
{
	SetOperationStmt *operation = (SetOperationStmt *) node;
	Atom *both;
	Atom *groups;
	List *values;
	Term *term;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return mm_translate_visible(
			rt_fetch(((RangeTblRef *) node)->rtindex, scope->query->rtable)->subquery,
			scope);

	both = combine_sides(scope, operation);
	values = mm_column_vars(both);
	if (operation->op == SETOP_UNION && operation->all)
		return mm_term(list_make1(both), NIL, list_delete_last(values));
	if (operation->colTypes == NIL)
		mm_refuse(scope->program, "it has a set operation with no columns");

	groups = mm_atom(scope->program, ATOM_AGGREGATE);
	groups->rows = both;
	term = mm_term(list_make1(groups), NIL, NIL);
	foreach_item(SortGroupClause, clause, operation->groupClauses)
	{
		Key *key = palloc(sizeof(Key));

		*key = (Key){item_index(clause) + 1, clause->eqop};
		groups->keys = lappend(groups->keys, key);
		term->outputs =
			lappend(term->outputs,
					mm_operator_column(groups, list_nth(values, item_index(clause))));
	}
	if (operation->op != SETOP_UNION)
		keep_by_counts(scope->program, term, operation, llast(values));
	return term;
}
