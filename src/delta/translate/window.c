/*
 * window.c
 *		Window functions: an operator for each way of partitioning, one on top
 *		of the other.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/translate/translate.h"

typedef struct Windowing
{
	Scope *scope;
	List *partition; /* the clauses that the windows of this operator share */
	List *outputs;	 /* of the term underneath, by target entry */
	Atom *atom;
	List *references; /* the winref in the query of each of the atom's windows */
} Windowing;

static List *
export_keys(Windowing *windowing, List *clauses)
{
	List *keys = mm_translate_keys(clauses, windowing->scope->query->targetList);

	foreach_item(Key, key, keys)
		key->column = mm_export(windowing->atom->rows,
								list_nth(windowing->outputs, key->column - 1))
						  ->varattno;
	return keys;
}

static WindowClause *
find_clause(const Query *query, const WindowFunc *call)
{
	foreach_item(WindowClause, clause, query->windowClause)
		if (clause->winref == call->winref)
			return clause;
	elog(ERROR, "could not find window %u", call->winref);
}

static int
window_index(Windowing *windowing, WindowClause *clause)
{
	Atom *atom = windowing->atom;
	Window *window = palloc(sizeof(Window));

	for (int i = 0; i < list_length(windowing->references); i++)
		if (list_nth_int(windowing->references, i) == (int) clause->winref)
			return i;
	*window = (Window){export_keys(windowing, clause->orderClause),
					   clause->frameOptions,
					   {clause->startInRangeFunc, clause->endInRangeFunc}};
	atom->windows = lappend(atom->windows, window);
	atom->bounds =
		lappend(atom->bounds, mm_translate(clause->startOffset, windowing->scope));
	atom->bounds =
		lappend(atom->bounds, mm_translate(clause->endOffset, windowing->scope));
	windowing->references = lappend_int(windowing->references, (int) clause->winref);
	return list_length(atom->windows) - 1;
}

/* With no ORDER BY all rows are peers, which makes no difference to a rank or a sum. */
static bool
depends_on_input_order(const WindowFunc *call, const WindowClause *clause)
{
	if (clause->orderClause != NIL)
		return false;
	if (call->winagg)
		return (clause->frameOptions & FRAMEOPTION_ROWS) ||
			   mm_collects_in_order(call->winfnoid);
	return strstr(get_func_name(call->winfnoid), "rank") == NULL &&
		   call->winfnoid != F_CUME_DIST_;
}

/* Calls of other windows stay, with their arguments passed through. */
static Node *
read_from_operator(Node *node, Windowing *windowing)
{
	Atom *atom = windowing->atom;

	if (node != NULL && IsA(node, Var))
		return (Node *) mm_operator_column(atom, (Node *) mm_export(atom->rows, node));
	if (node != NULL && IsA(node, WindowFunc))
	{
		WindowClause *clause = find_clause(windowing->scope->query, (WindowFunc *) node);

		if (equal(clause->partitionClause, windowing->partition))
		{
			WindowFunc *call = (WindowFunc *) mm_export_vars(atom->rows, node);

			if (depends_on_input_order(call, clause))
				mm_refuse_lost_order(windowing->scope, "a window function");
			call->winref = window_index(windowing, clause);
			return (Node *) mm_operator_column(atom, (Node *) call);
		}
	}
	return expression_tree_mutator(node, read_from_operator, windowing);
}

static bool
find_first_call(Node *node, WindowFunc **found)
{
	if (node != NULL && IsA(node, WindowFunc))
	{
		*found = (WindowFunc *) node;
		return true;
	}
	return expression_tree_walker(node, find_first_call, found);
}

Term *
mm_translate_windows(Scope *scope, Term *term)
{
	WindowFunc *call;

	while (find_first_call((Node *) term->outputs, &call))
	{
		Windowing windowing = {scope, find_clause(scope->query, call)->partitionClause,
							   term->outputs};

		term->outputs = NIL;
		windowing.atom = mm_operator(scope->program, ATOM_WINDOW, term);
		windowing.atom->keys = export_keys(&windowing, windowing.partition);
		term =
			mm_term(list_make1(windowing.atom), NIL,
					(List *) read_from_operator((Node *) windowing.outputs, &windowing));
	}
	return term;
}
