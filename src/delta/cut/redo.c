/*
 * redo.c
 *		What a sliding stage stores, and its query over stretches of its rows.
 *
 * WINDOW_ROWS has the stored columns, the number of a stretch, and a WindowRole.  Each
 * stretch is a partition to the query.  A function with a bounded frame is called as it
 * was written.  One that runs from the start takes the seed's stored total for the
 * seed's own value, so that even a sum of floats is added up in the order it always was.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "common/lists.h"
#include "delta/algebra/hashes.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/ordered.h"

typedef struct Redo
{
	const Atom *original;
	Atom *atom;
	List *columns; /* of WINDOW_ROWS */
} Redo;

/*
 * Of two rows that tie, lag() in the next row shows whichever came last.  That row may
 * be computed in another refresh than they are, so ties are sorted by their images.
 */
static Node *
break_ties(const Slide *slide, Atom *rows)
{
	Key *key = palloc0(sizeof(Key));
	List *values = NIL;
	Node *image;

	foreach_item(Var, column, mm_column_vars(rows))
		if (bms_is_member(column->varattno, rows->used))
			values = lappend(values, column);
	image = mm_image_hash_call(values);
	key->column = mm_add_to_rows(rows, image)->varattno;
	key->order = lookup_type_cache(INT8OID, TYPECACHE_LT_OPR)->lt_opr;
	rows->used = bms_add_member(rows->used, key->column);
	foreach_item(Window, window, slide->positional)
		window->order = lappend(window->order, key);
	return image;
}

static void
store_inputs(Stage *stage, Atom *atom)
{
	Slide *slide = stage->slide;

	foreach_item(Var, column, mm_column_vars(atom->rows))
	{
		int position = 0;

		if (bms_is_member(column->varattno, atom->rows->used))
		{
			Var *passed = mm_operator_column(atom, (Node *) column);

			atom->used = bms_add_member(atom->used, passed->varattno);
			position = mm_store_hidden(stage, (Node *) passed);
			slide->inputs = bms_add_member(slide->inputs, position);
		}
		slide->stored = lappend_int(slide->stored, position);
	}
	foreach_item(Running, running, slide->running)
	{
		running->total =
			mm_store_hidden(stage, (Node *) mm_column_var(atom, running->total));
		if (running->step > 0)
			running->step = list_nth_int(slide->stored, running->step - 1);
	}
}

static Node *
stored_column(const Redo *redo, int position)
{
	return (Node *) mm_export(redo->atom->rows, list_nth(redo->columns, position - 1));
}

static Node *
has_role(Node *role, WindowRole wanted)
{
	return mm_call(F_INT8EQ, list_make2(role, mm_int8_constant(wanted)));
}

static Node *
if_seed(const Redo *redo, Node *of_seed, Node *otherwise)
{
	CaseExpr *choice = (CaseExpr *) mm_when(
		has_role(stored_column(redo, list_length(redo->columns)), ROW_SEED), of_seed);

	choice->defresult = (Expr *) otherwise;
	return (Node *) choice;
}

static Node *
add_call(const Redo *redo, void *call)
{
	return (Node *) mm_operator_column(redo->atom, call);
}

/* The seed is one row, and one peer group, that stands for "total" of them. */
static Node *
continue_rank(const Redo *redo, WindowFunc *call, Node *total)
{
	Node *skipped = mm_call(F_INT8MI, list_make2(total, mm_int8_constant(1)));
	WindowFunc *offset =
		mm_lens_call(F_MAX_INT8, if_seed(redo, skipped, mm_int8_constant(0)), 0);

	return mm_call(F_INT8PL, list_make2(add_call(redo, call), add_call(redo, offset)));
}

static Node *
continue_aggregate(const Redo *redo, WindowFunc *call, const Running *running,
				   Node *total)
{
	Node *value = if_seed(redo, total, stored_column(redo, running->step));
	bool is_count = call->winfnoid == F_COUNT_ || call->winfnoid == F_COUNT_ANY;
	Node *sum;

	if (running->merge == F_NUMERIC_ADD)
		return add_call(redo, mm_lens_call(F_SUM_NUMERIC, value, call->winref));
	if (running->merge != F_INT8PL)
	{
		call->args = list_make1(value);
		call->aggfilter = NULL;
		return add_call(redo, call);
	}
	sum = mm_call(
		F_INT8_NUMERIC,
		list_make1(add_call(redo, mm_lens_call(F_SUM_INT8, value, call->winref))));
	return is_count ? mm_coalesce(sum, mm_int8_constant(0)) : sum;
}

static Node *
redo_value(const Redo *redo, Node *original, const Running *running)
{
	Node *value =
		mm_substitute(original, redo->original->rows, mm_column_vars(redo->atom->rows));
	WindowFunc *call = (WindowFunc *) value;
	Node *total;

	if (running == NULL)
		return add_call(redo, value);
	total = stored_column(redo, running->total);
	if (running->kind == RUNNING_ROWS || running->kind == RUNNING_GROUPS)
		return continue_rank(redo, call, total);
	if (running->kind == RUNNING_MERGE)
		return continue_aggregate(redo, call, running, total);
	call->args = list_make1(if_seed(redo, total, linitial(call->args)));
	return add_call(redo, call);
}

/* The rows have the columns of the original's, so its Windows serve as they are. */
static Redo
begin_redo(Program *program, const Stage *stage, Atom *original)
{
	Slide *slide = stage->slide;
	Input *input = palloc0(sizeof(Input));
	Redo redo = {original};
	List *outputs = NIL;
	Key *stretch = palloc0(sizeof(Key));
	Atom *reader;

	input->table = WINDOW_ROWS;
	input->columns = slide->window_columns = mm_expression_columns(
		list_concat(mm_column_vars(slide->table),
					list_make2(mm_int8_constant(0), mm_int8_constant(0))));
	reader = mm_input_atom(program, input);
	redo.columns = mm_column_vars(reader);
	foreach_item(Var, column, mm_column_vars(original->rows))
	{
		int position = list_nth_int(slide->stored, item_index(column));

		outputs = lappend(outputs, position > 0 ? list_nth(redo.columns, position - 1)
												: mm_null_like((Node *) column));
	}
	if (slide->positional != NIL)
		outputs = lappend(outputs, mm_substitute(break_ties(slide, original->rows),
												 original->rows, outputs));
	redo.atom =
		mm_operator(program, ATOM_WINDOW, mm_term(list_make1(reader), NIL, outputs));
	stretch->column =
		((Var *) stored_column(&redo, list_length(redo.columns) - 1))->varattno;
	redo.atom->keys = list_make1(stretch);
	redo.atom->windows = original->windows;
	redo.atom->bounds = original->bounds;
	return redo;
}

static void
use_all(Atom *atom)
{
	atom->used = bms_add_range(NULL, 1, list_length(atom->columns));
}

void
mm_lay_out_slide(Program *program, Stage *stage)
{
	Slide *slide = stage->slide;
	Atom *atom = mm_stage_operator(stage);
	List *values = NIL;
	Node *role;
	Redo redo;

	store_inputs(stage, atom);
	slide->table = mm_input_atom(program, stage->result);
	slide->table->columns = stage->stored;

	redo = begin_redo(program, stage, atom);
	foreach_item(Node, value, atom->values)
		values = lappend(values,
						 bms_is_member(item_index(value) + 1, atom->used)
							 ? redo_value(&redo, value,
										  IsA(value, WindowFunc)
											  ? list_nth(slide->calls, item_index(value))
											  : NULL)
							 : NULL);
	role = add_call(&redo, stored_column(&redo, list_length(redo.columns)));
	slide->redo =
		mm_term(list_make1(redo.atom), list_make1(has_role(role, ROW_REPLACED)),
				(List *) mm_substitute((Node *) ((Term *) linitial(stage->arms))->outputs,
									   atom, values));
	use_all(redo.atom);
	use_all(redo.atom->rows);
}
