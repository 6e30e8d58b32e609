/*
 * calendar.c
 *		Rows that are made from the clock, as by generate_series(..., current_date).
 *
 * At midnight such a call gives all its rows anew, though only the first and the last
 * differ.  Stored by a stage, it hands on just those two.  The stage also takes over
 * what the query makes of each row, since d::date can stay while d itself moves.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "common/lists.h"
#include "delta/algebra/clock.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"

typedef struct Calendar
{
	Atom *atom;
	List *outputs; /* over that atom: its columns, and then the dates made of them */
} Calendar;

static bool
is_date_of(Node *node, const Atom *atom)
{
	return (IsA(node, FuncExpr) || IsA(node, OpExpr)) && mm_is_time(exprType(node)) &&
		   bms_equal(mm_expression_references(node), bms_make_singleton(atom->id)) &&
		   mm_stands_alone(node) &&
		   (mm_reads_instant(node) ? mm_moves_in_steps(node) : mm_is_rounded(node));
}

static bool
find_dates(Node *node, Calendar *calendar)
{
	if (node == NULL || !is_date_of(node, calendar->atom))
		return expression_tree_walker(node, find_dates, calendar);
	calendar->outputs = list_append_unique(calendar->outputs, node);
	return false;
}

static Node *
read_dates(Node *node, void *arg)
{
	Calendar *calendar = arg;

	foreach_item(Node, output, calendar->outputs)
		if (equal(node, output))
			return (Node *) mm_column_var(calendar->atom, item_index(output) + 1);
	return expression_tree_mutator(node, read_dates, calendar);
}

void
mm_store_calendar(Program *program, Term *term, Atom *atom)
{
	Calendar calendar = {atom, mm_column_vars(atom)};
	Term *alone = mm_term(list_make1(atom), NIL, NIL);

	if (!mm_is_generator(atom))
		return;
	(void) find_dates((Node *) mm_all_expressions(term), &calendar);
	alone->outputs = calendar.outputs;
	if (!mm_reads_instant(mm_all_expressions(alone)))
		return;
	mm_become_input(atom, mm_stage(program, RULE_LINEAR,
								   list_make1(mm_copy_term(program, alone, NULL)))
							  ->result);
	mm_map_expressions(term, read_dates, &calendar);
}
