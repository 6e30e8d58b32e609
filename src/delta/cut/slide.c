/*
 * slide.c
 *		Stages for window functions that look only so far from their own row.
 *
 * Such a stage stores each row with all that the functions read, indexed in their
 * order.  A refresh can then walk from each change as far as it has any effect; that is
 * src/refresh/apply/slide.c, and redo.c has the query for the rows that it passes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/hashes.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/ordered.h"
#include "delta/lookup/seek.h"

/* Rows are checked for their partition's keys, so the hash need not have them all. */
#define MAX_HASHED_KEYS 32

/* The stage's window is made afresh, with a Window for each call. */
typedef struct SlideBuilder
{
	const Atom *original;
	Atom *atom;
	Slide *slide;
} SlideBuilder;

static bool
can_slide(const Atom *atom)
{
	foreach_item(WindowFunc, call, mm_lens_calls(atom))
	{
		List *order = mm_call_order(atom, call);

		if (!mm_add_reach(&(Slide){0}, atom, call) ||
			mm_indexable_prefix(mm_sorted_values(mm_column_vars(atom->rows), order)) <
				list_length(order))
			return false;
	}
	return true;
}

/* Moves the calls that have this order into a window under the atom. */
static void
split_off(Program *program, Atom *atom, List *order)
{
	Atom *lower = mm_atom(program, ATOM_WINDOW);
	Atom *rows;
	List *values = NIL;

	lower->rows = atom->rows;
	lower->keys = atom->keys;
	lower->windows = atom->windows;
	lower->bounds = atom->bounds;
	lower->values = mm_column_vars(atom->rows);
	lower->columns = list_copy(atom->rows->columns);
	rows =
		mm_arms_atom(program, ATOM_UNION,
					 list_make1(mm_term(list_make1(lower), NIL, mm_column_vars(lower))));
	foreach_item(Node, value, atom->values)
		if (IsA(value, WindowFunc) &&
			mm_same_order(mm_call_order(atom, (WindowFunc *) value), order))
			values = lappend(values,
							 mm_export(rows, (Node *) mm_operator_column(lower, value)));
		else
			values =
				lappend(values, mm_substitute(value, atom->rows, mm_column_vars(rows)));
	atom->rows = rows;
	atom->values = values;
	mm_linearize_rows(program, atom);
}

static List *
sole_order(Program *program, Atom *atom)
{
	List *calls = mm_lens_calls(atom);
	List *order = mm_call_order(atom, linitial(calls));

	foreach_item(WindowFunc, call, calls)
		if (!mm_same_order(mm_call_order(atom, call), order))
		{
			split_off(program, atom, order);
			return sole_order(program, atom);
		}
	return order;
}

Var *
mm_add_to_rows(Atom *rows, Node *expression)
{
	if (IsA(expression, Var))
		return (Var *) expression;
	foreach_item(Term, arm, rows->arms)
		arm->outputs =
			lappend(arm->outputs, mm_substitute(expression, rows, arm->outputs));
	return mm_add_column(rows, expression);
}

static Index
add_window(SlideBuilder *builder, int frame, Node *start, Node *end, bool is_positional)
{
	Atom *atom = builder->atom;
	Window *window = palloc0(sizeof(Window));

	*window = (Window){list_copy(builder->slide->order), frame};
	atom->windows = lappend(atom->windows, window);
	atom->bounds = lappend(lappend(atom->bounds, start), end);
	if (is_positional)
		builder->slide->positional = lappend(builder->slide->positional, window);
	return list_length(atom->windows) - 1;
}

static Var *
add_value(SlideBuilder *builder, Node *value, Running *running)
{
	Var *column = mm_operator_column(builder->atom, value);

	if (column->varattno > list_length(builder->slide->calls))
		builder->slide->calls = lappend(builder->slide->calls, running);
	return column;
}

/* The first Window is the default frame, which ends with the last of a row's peers. */
static Running *
add_running(SlideBuilder *builder, Running wanted, WindowFunc total, Node *step)
{
	Running *running = palloc(sizeof(Running));
	int known = list_length(builder->atom->values);

	*running = wanted;
	running->total = add_value(builder, copyObjectImpl(&total), running)->varattno;
	if (running->total <= known)
		return list_nth(builder->slide->calls, running->total - 1);
	running->step = step ? mm_add_to_rows(builder->atom->rows, step)->varattno : 0;
	builder->slide->running = lappend(builder->slide->running, running);
	return running;
}

/* What one row adds to the aggregate, in the type of its result; NULL for nothing. */
static Node *
step_of(const WindowFunc *call)
{
	Node *filter = (Node *) call->aggfilter;

	if (call->winfnoid == F_COUNT_ANY)
		filter = mm_and(filter, mm_null_test(linitial(call->args), IS_NOT_NULL));
	if (call->winfnoid == F_COUNT_ || call->winfnoid == F_COUNT_ANY)
		return mm_when(filter, mm_int8_constant(1));
	return mm_when(filter, mm_cast(linitial(call->args), call->wintype));
}

static Running *
running_for(SlideBuilder *builder, const WindowFunc *call, int frame)
{
	WindowFunc total = *call;
	bool runs = call->winagg && (frame & FRAMEOPTION_START_UNBOUNDED_PRECEDING);

	if (mm_is_first_of_partition(builder->atom, call))
		return add_running(builder, (Running){RUNNING_FIRST}, total, NULL);
	total.winref = 0;
	if (call->winfnoid == F_DENSE_RANK_)
		return add_running(builder, (Running){RUNNING_GROUPS, F_INT8PL}, total, NULL);
	if (mm_is_rank(call) ||
		(runs && call->winfnoid == F_COUNT_ && call->aggfilter == NULL))
		return add_running(builder, (Running){RUNNING_ROWS, F_INT8PL},
						   *mm_lens_call(F_COUNT_, NULL, 0), NULL);
	if (runs)
		return add_running(
			builder, (Running){RUNNING_MERGE, mm_running_merge(call), call->inputcollid},
			total, step_of(call));
	return NULL;
}

static Node *
add_call(SlideBuilder *builder, const WindowFunc *original)
{
	int index = (int) original->winref;
	int frame = ((Window *) list_nth(builder->original->windows, index))->frame;
	WindowFunc *call = copyObjectImpl(original);

	if (call->winfnoid == F_RANK_ || call->winfnoid == F_DENSE_RANK_ ||
		(!mm_ignores_frame(call) && !(frame & FRAMEOPTION_NONDEFAULT)))
		call->winref = 0;
	else if (mm_ignores_frame(call))
		call->winref = add_window(builder, FRAMEOPTION_DEFAULTS, NULL, NULL, true);
	else
		call->winref = add_window(
			builder, frame, list_nth(builder->original->bounds, 2 * index),
			list_nth(builder->original->bounds, 2 * index + 1), frame & FRAMEOPTION_ROWS);
	return (Node *) add_value(builder, (Node *) call, running_for(builder, call, frame));
}

/* One average cannot be continued from another, but its sum and its count can. */
static Node *
add_running_average(SlideBuilder *builder, const WindowFunc *call)
{
	bool is_exact = call->wintype == NUMERICOID;
	Node *value = mm_cast(linitial(call->args), call->wintype);
	WindowFunc *sum =
		mm_lens_call(is_exact ? F_SUM_NUMERIC : F_SUM_FLOAT8, value, call->winref);
	WindowFunc *count = mm_lens_call(F_COUNT_ANY, value, call->winref);
	Node *total;

	sum->aggfilter = count->aggfilter = call->aggfilter;
	total = add_call(builder, sum);

	/* avg starts from zero, and so never comes to -0 as a sum can. */
	if (!is_exact)
		total = mm_call(F_FLOAT8PL,
						list_make2(total, mm_cast(mm_int8_constant(0), FLOAT8OID)));
	return mm_call(is_exact ? F_NUMERIC_DIV : F_FLOAT8DIV,
				   list_make2(total, mm_cast(add_call(builder, count), call->wintype)));
}

static Node *
derive(SlideBuilder *builder, Node *value)
{
	const WindowFunc *call = (WindowFunc *) value;
	const Window *window;

	if (!IsA(value, WindowFunc))
		return (Node *) add_value(builder, value, NULL);
	(void) mm_add_reach(builder->slide, builder->original, call);
	window = list_nth(builder->original->windows, (int) call->winref);
	if (mm_is_average(call) && (window->frame & FRAMEOPTION_START_UNBOUNDED_PRECEDING))
		return add_running_average(builder, call);
	return add_call(builder, call);
}

static Var *
add_partition_hash(Atom *atom)
{
	List *keys = NIL;

	foreach_item(Key, key, list_copy_head(atom->keys, MAX_HASHED_KEYS))
		keys = lappend(keys, mm_column_var(atom->rows, key->column));
	return mm_add_to_rows(atom->rows, mm_key_hash_call(keys));
}

/*
 * Keyed by the order too, a row is updated in place when only its results change, and
 * an outer join over the stage finds it without the rest of its partition.
 */
static Stage *
make_stage(Program *program, Atom *atom, Slide *slide, List *outputs)
{
	Stage *stage = mm_operator_stage(program, RULE_SLIDING, atom, outputs);
	List *rows = mm_column_vars(atom->rows);

	foreach_item(Key, key, slide->order)
		stage->key_values = lappend(
			stage->key_values, mm_operator_column(atom, list_nth(rows, key->column - 1)));
	stage->bookkeeping = list_make1(slide->partition_hash);
	foreach_item(Running, running, slide->running)
	{
		stage->bookkeeping =
			lappend(stage->bookkeeping, mm_column_var(atom, running->total));
		if (running->step > 0)
			stage->bookkeeping =
				lappend(stage->bookkeeping, list_nth(rows, running->step - 1));
	}
	foreach_item(Term, arm, atom->rows->arms)
		if (atom->keys == NIL && stage->as_large_as == NULL)
			stage->as_large_as = mm_whole_source(arm);
	stage->slide = slide;
	return stage;
}

Stage *
mm_sliding_stage(Program *program, Atom *atom)
{
	Slide *slide = palloc0(sizeof(Slide));
	SlideBuilder builder = {atom, NULL, slide};
	List *outputs = NIL;

	if (atom->kind != ATOM_WINDOW || !can_slide(atom) ||
		!mm_should_store_in_order(program, atom))
		return NULL;
	slide->order = sole_order(program, atom);
	slide->partition_keys = list_length(atom->keys);
	slide->descending = ((SortedValue *) linitial(
							 mm_sorted_values(mm_column_vars(atom->rows), slide->order)))
							->descending;
	slide->partition_hash = add_partition_hash(atom);

	builder.atom = mm_atom(program, ATOM_WINDOW);
	builder.atom->rows = atom->rows;
	builder.atom->keys = atom->keys;
	(void) add_window(&builder, FRAMEOPTION_DEFAULTS, NULL, NULL, false);
	foreach_item(Node, value, atom->values)
		outputs = lappend(outputs, derive(&builder, value));
	return make_stage(program, builder.atom, slide, outputs);
}
