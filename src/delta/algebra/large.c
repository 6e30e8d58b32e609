/*
 * large.c
 *		Keeping expressions small while terms are merged.
 *
 * If each of twenty subqueries uses the column of the one before it twice, merging
 * them makes an expression of a million nodes.  So one that has grown large is given
 * an atom, "(SELECT it OFFSET 0)", which the planner does not merge either.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "common/lists.h"
#include "delta/algebra/large.h"
#include "delta/algebra/nodes.h"
#include "query/instant.h"

#define LARGE_EXPRESSION 500
#define MAX_EXPRESSION 100000

static bool
exhausts(Node *node, int *allowed)
{
	return node != NULL &&
		   (--*allowed < 0 || expression_tree_walker(node, exhausts, allowed));
}

static bool
exceeds(Node *expression, int nodes)
{
	return exhausts(expression, &nodes);
}

bool
mm_is_large(Node *expression)
{
	return exceeds(expression, LARGE_EXPRESSION);
}

/* A use of the clock stays where its threshold can be found, so it only has a limit. */
static List *
isolate(Program *program, Term *term, List *values, int nodes)
{
	List *isolated = NIL;

	foreach_item(Node, value, values)
	{
		CHECK_FOR_INTERRUPTS();
		if (exceeds(value, MAX_EXPRESSION))
			ereport(ERROR,
					(errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
					 errmsg("query is too complex to be maintained incrementally")));
		if (exceeds(value, nodes) && !mm_reads_instant(value))
		{
			Atom *atom =
				mm_operator(program, ATOM_LIMIT, mm_term(NIL, NIL, list_make1(value)));

			atom->bounds = list_make2(NULL, mm_int8_constant(0));
			term->atoms = lappend(term->atoms, atom);
			value =
				(Node *) mm_operator_column(atom, (Node *) mm_column_var(atom->rows, 1));
		}
		isolated = lappend(isolated, value);
	}
	return isolated;
}

List *
mm_isolate_large(Program *program, Term *term, List *values)
{
	return isolate(program, term, values, LARGE_EXPRESSION);
}

/* Here the reader is what grows, by each output that is more than a column. */
List *
mm_outputs_for(Program *program, Term *arm, const Term *reader)
{
	foreach_item(Node, expression, list_concat_copy(reader->quals, reader->outputs))
		if (mm_is_large(expression))
			return isolate(program, arm, arm->outputs, 1);
	return mm_isolate_large(program, arm, arm->outputs);
}
