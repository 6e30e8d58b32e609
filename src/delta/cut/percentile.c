/*
 * percentile.c
 *		Medians and percentiles of groups that are too large to sort again.
 *
 * One stage counts the rows of each value in each group.  Over that, a keyed stage for
 * each fraction finds the value at its position, and keeps a Bookmark there.  The other
 * aggregates have running totals, and a last stage puts each group's results in one row.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/ordered.h"
#include "delta/lookup/seek.h"

/* Each fraction is a stage. */
#define MAX_FRACTIONS 20
#define MAX_KEYS 32

typedef struct Splitting
{
	Program *program;
	const Atom *atom;
	Atom *others; /* the aggregate of all that are not percentiles */
	Atom *last;	  /* its rows have the keys, and then a column for each result */
	List *calls;  /* those percentiles whose values have been counted, */
	List *counts; /* and the Inputs that have the counts */
} Splitting;

static Node *
binary(Oid function, Node *left, Node *right)
{
	return mm_call(function, list_make2(left, right));
}

static Node *
sorted_value(const Aggref *call)
{
	return (Node *) linitial_node(TargetEntry, call->args)->expr;
}

static Key *
sort_key(const Aggref *call, int column)
{
	const SortGroupClause *clause = linitial(call->aggorder);
	Key *key = palloc(sizeof(Key));

	*key = (Key){column, clause->eqop, clause->sortop, clause->nulls_first};
	return key;
}

static bool
is_named(const Aggref *call, const char *name)
{
	return call->aggfnoid < FirstNormalObjectId &&
		   strcmp(get_func_name(call->aggfnoid), name) == 0;
}

static List *
constants_in(const Const *constant)
{
	ArrayType *array;
	List *elements = NIL;

	if (constant->consttype == FLOAT8OID)
		return list_make1(copyObjectImpl(constant));
	array = DatumGetArrayTypeP(constant->constvalue);
	if (ARR_NDIM(array) != 1 || ARR_HASNULL(array) || ARR_LBOUND(array)[0] != 1 ||
		ARR_DIMS(array)[0] > MAX_FRACTIONS)
		return NIL;
	for (int i = 0; i < ARR_DIMS(array)[0]; i++)
		elements = lappend(elements,
						   makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
									 Float8GetDatum(((float8 *) ARR_DATA_PTR(array))[i]),
									 false, FLOAT8PASSBYVAL));
	return elements;
}

/* NIL unless it is a percentile at constant, valid fractions, of values that have an
 * index. */
static List *
fractions_of(const Node *value)
{
	const Aggref *call = (const Aggref *) value;
	SortedValue *sorted;
	Node *argument;

	if (!IsA(value, Aggref) ||
		!(is_named(call, "percentile_cont") || is_named(call, "percentile_disc")))
		return NIL;
	sorted = mm_sorted_value(sorted_value(call), sort_key(call, 0));
	argument = eval_const_expressions(NULL, linitial(call->aggdirectargs));
	if (sorted == NULL || mm_indexable_prefix(list_make1(sorted)) == 0 ||
		!IsA(argument, Const) || ((Const *) argument)->constisnull)
		return NIL;
	foreach_item(Const, fraction, constants_in((Const *) argument))
		if (!(DatumGetFloat8(fraction->constvalue) >= 0 &&
			  DatumGetFloat8(fraction->constvalue) <= 1))
			return NIL;
	return constants_in((Const *) argument);
}

/* An aggregate with the same keys, over a copy of these rows. */
static Atom *
regroup(const Splitting *splitting, List *quals, List *outputs)
{
	Program *program = splitting->program;
	Atom *groups = mm_operator(
		program, ATOM_AGGREGATE,
		mm_copy_term(program, mm_term(list_make1(splitting->atom->rows), quals, outputs),
					 NULL));

	groups->keys = list_copy(splitting->atom->keys);
	return groups;
}

static List *
key_columns(Atom *groups)
{
	List *columns = NIL;

	foreach_item(Key, key, groups->keys)
		columns = lappend(columns,
						  mm_operator_column(
							  groups, (Node *) mm_column_var(groups->rows, key->column)));
	return columns;
}

/* The keys, each value, and how many rows have it.  Fractions of one value share this. */
static Input *
count_values(Splitting *splitting, Aggref *call)
{
	List *outputs = lappend(mm_column_vars(splitting->atom->rows), sorted_value(call));
	List *quals = make_ands_implicit((Expr *) mm_and(
		(Node *) call->aggfilter, mm_null_test(sorted_value(call), IS_NOT_NULL)));
	Atom *groups;
	Input *counts;

	foreach_item(Aggref, known, splitting->calls)
		if (equal(sorted_value(known), sorted_value(call)) &&
			equal(known->aggfilter, call->aggfilter))
			return list_nth(splitting->counts, item_index(known));
	groups = regroup(splitting, quals, outputs);
	groups->keys = lappend(groups->keys, sort_key(call, list_length(outputs)));
	outputs = key_columns(groups);
	outputs = lappend(
		outputs,
		mm_operator_column(groups, mm_aggregate_call(F_COUNT_, INT8OID, NIL, NULL)));
	counts = mm_materialize(splitting->program,
							list_make1(mm_term(list_make1(groups), NIL, outputs)));
	splitting->calls = lappend(splitting->calls, call);
	splitting->counts = lappend(splitting->counts, counts);
	return counts;
}

/* Where percentile_cont lies among so many rows, counted from 0. */
static Node *
exact_position(Node *fraction, Node *size)
{
	return binary(F_FLOAT8MUL, fraction,
				  mm_cast(binary(F_INT8MI, size, mm_int8_constant(1)), FLOAT8OID));
}

/* The row that is the result, or the first of the two that it lies between. */
static Node *
position_in(const Aggref *call, Node *fraction, Node *size)
{
	Node *place;

	if (is_named(call, "percentile_cont"))
		return mm_call(F_INT8_FLOAT8,
					   list_make1(mm_call(F_FLOOR_FLOAT8,
										  list_make1(exact_position(fraction, size)))));
	place = mm_call(F_CEIL_FLOAT8,
					list_make1(binary(F_FLOAT8MUL, fraction, mm_cast(size, FLOAT8OID))));
	return binary(F_INT8MI,
				  binary(F_INT8LARGER, mm_call(F_INT8_FLOAT8, list_make1(place)),
						 mm_int8_constant(1)),
				  mm_int8_constant(1));
}

static Node *
either(Node *condition, Node *result, Node *otherwise)
{
	return mm_coalesce(mm_when(condition, result), otherwise);
}

/* Operation for operation as PostgreSQL does it, so that it rounds alike. */
static Node *
interpolate(Node *low, Node *high, Node *share)
{
	if (getBaseType(exprType(low)) == INTERVALOID)
		return binary(F_INTERVAL_PL,
					  binary(F_INTERVAL_MUL, binary(F_INTERVAL_MI, high, low), share),
					  low);
	return binary(F_FLOAT8PL, low,
				  binary(F_FLOAT8MUL, share, binary(F_FLOAT8MI, high, low)));
}

static Node *
continuous_result(Atom *window, const Bookmark *bookmark, Node *fraction, Node *position)
{
	Node *value = list_nth(bookmark->kept, BOOKMARK_VALUE);
	Node *share = binary(
		F_FLOAT8MI, exact_position(fraction, list_nth(bookmark->kept, BOOKMARK_SIZE)),
		mm_cast(position, FLOAT8OID));
	WindowFunc *next = mm_lens_call(
		F_LEAD_ANYELEMENT, list_nth(window->values, ((Var *) value)->varattno - 1), 0);
	Node *high;

	next->wintype = exprType(value);
	high = either(binary(F_INT8LT, binary(F_INT8PL, position, mm_int8_constant(1)),
						 list_nth(bookmark->kept, BOOKMARK_THROUGH)),
				  value, (Node *) mm_operator_column(window, (Node *) next));
	return either(binary(F_FLOAT8GT, share, mm_cast(mm_int8_constant(0), FLOAT8OID)),
				  interpolate(value, high, share), value);
}

static Node *
counted_column(Atom *window, CountedColumn column)
{
	return (Node *) mm_column_var(window->rows, list_length(window->keys) + 1 + column);
}

static Node *
passed_on(Atom *window, CountedColumn column)
{
	return (Node *) mm_operator_column(window, counted_column(window, column));
}

/* Its Windows are the values up to the current one, and all of them. */
static Node *
sum_over(Atom *window, CountedColumn column, Index frame)
{
	WindowFunc *sum = mm_lens_call(F_SUM_INT8, counted_column(window, column), frame);

	return mm_call(F_INT8_NUMERIC, list_make1(mm_operator_column(window, (Node *) sum)));
}

/* The atom's keys, for rows that have them as their first columns. */
static List *
leading_keys(const Atom *atom)
{
	List *keys = NIL;

	foreach_item(Key, original, atom->keys)
	{
		Key *key = palloc(sizeof(Key));

		*key = (Key){item_index(original) + 1, original->equality};
		keys = lappend(keys, key);
	}
	return keys;
}

static Atom *
window_over_counts(const Splitting *splitting, Aggref *call, Input *counts)
{
	Atom *reader = mm_input_atom(splitting->program, counts);
	Node *zero = mm_int8_constant(0);
	Atom *window =
		mm_operator(splitting->program, ATOM_WINDOW,
					mm_term(list_make1(reader), NIL,
							list_concat(list_delete_last(mm_column_vars(reader)),
										list_make3(zero, zero, mm_null_like(zero)))));
	Window *frames = palloc0(2 * sizeof(Window));

	window->keys = leading_keys(splitting->atom);
	frames[0].order = list_make1(sort_key(call, list_length(window->keys) + 1));
	window->windows = list_make2(&frames[0], &frames[1]);
	return window;
}

static Bookmark *
describe_bookmark(Program *program, Atom *window, const Aggref *call, Node *fraction)
{
	Bookmark *bookmark = palloc0(sizeof(Bookmark));
	Node *through = binary(F_INT8PL,
						   binary(F_INT8MI, passed_on(window, COUNTED_BELOW),
								  sum_over(window, COUNTED_PASSED, 1)),
						   sum_over(window, COUNTED_ROWS, 0));
	Node *size =
		mm_coalesce(passed_on(window, COUNTED_SIZE), sum_over(window, COUNTED_ROWS, 1));

	bookmark->kept = list_make4(
		passed_on(window, COUNTED_VALUE),
		binary(F_INT8MI, through, passed_on(window, COUNTED_ROWS)), through, size);
	bookmark->moved = mm_atom(program, ATOM_INPUT);
	bookmark->moved->columns = mm_expression_columns(bookmark->kept);
	bookmark->position = position_in(
		call, fraction, (Node *) mm_column_var(bookmark->moved, BOOKMARK_SIZE + 1));
	return bookmark;
}

/* A row for each group that has any value: its keys, and the result. */
static Input *
stage_fraction(Splitting *splitting, Aggref *call, Node *fraction)
{
	Program *program = splitting->program;
	Atom *window = window_over_counts(splitting, call, count_values(splitting, call));
	Bookmark *bookmark = describe_bookmark(program, window, call, fraction);
	Node *position = mm_substitute(bookmark->position, bookmark->moved, bookmark->kept);
	Node *result = is_named(call, "percentile_cont")
					   ? continuous_result(window, bookmark, fraction, position)
					   : list_nth(bookmark->kept, BOOKMARK_VALUE);
	Stage *stage = mm_operator_stage(program, RULE_KEYED, window,
									 lappend(key_columns(window), result));

	((Term *) linitial(stage->arms))->quals = list_make2(
		binary(F_INT8LE, list_nth(bookmark->kept, BOOKMARK_BELOW), position),
		binary(F_INT8LT, position, list_nth(bookmark->kept, BOOKMARK_THROUGH)));
	stage->leading = palloc0(sizeof(Leading));
	stage->leading->order = ((Window *) linitial(window->windows))->order;
	stage->bookmark = bookmark;
	stage->bookkeeping = bookmark->kept;
	return stage->result;
}

/* Gives the last stage an arm with these keys, which has none of the results so far. */
static Term *
add_arm(Atom *rows, Atom *atom, List *keys)
{
	Term *arm = mm_term(list_make1(atom), NIL, keys);

	foreach_item(Node, column, list_copy_tail(mm_column_vars(rows), list_length(keys)))
		arm->outputs = lappend(arm->outputs, mm_null_like(column));
	rows->arms = lappend(rows->arms, arm);
	return arm;
}

/* The result that one arm has, as a column of the last stage. */
static Node *
gather(Atom *last, const Term *owner, Node *result)
{
	Node *column = (Node *) mm_add_column(last->rows, result);
	Aggref *any = (Aggref *) mm_aggregate_call(mm_internal_function("any_value"),
											   exprType(result), list_make1(column),
											   mm_null_test(column, IS_NOT_NULL));

	foreach_item(Term, arm, last->rows->arms)
		arm->outputs =
			lappend(arm->outputs, arm == owner ? result : mm_null_like(result));
	any->aggcollid = exprCollation(result);
	return (Node *) mm_operator_column(last, (Node *) any);
}

static Node *
gather_percentile(Splitting *splitting, Aggref *call)
{
	ArrayExpr *array = makeNode(ArrayExpr);

	foreach_item(Node, fraction, fractions_of((Node *) call))
	{
		Atom *reader =
			mm_input_atom(splitting->program, stage_fraction(splitting, call, fraction));
		List *columns = list_delete_last(mm_column_vars(reader));
		Node *result = llast(columns);
		Term *arm = add_arm(splitting->last->rows, reader, list_delete_last(columns));

		array->elements = lappend(array->elements, gather(splitting->last, arm, result));
	}
	if (exprType(linitial(call->aggdirectargs)) == FLOAT8OID)
		return linitial(array->elements);
	array->array_typeid = call->aggtype;
	array->element_typeid = get_element_type(call->aggtype);
	array->array_collid = call->aggcollid;
	return mm_when(mm_null_test(linitial(array->elements), IS_NOT_NULL), (Node *) array);
}

static Node *
gather_value(Splitting *splitting, Node *value)
{
	Atom *others = splitting->others;

	if (fractions_of(value) != NIL)
		return gather_percentile(splitting, (Aggref *) value);
	foreach_item(Key, key, others->keys)
		if (IsA(value, Var) && ((Var *) value)->varattno == key->column)
			return list_nth(key_columns(splitting->last), item_index(key));
	if (!IsA(value, Aggref))
		return value;
	value = mm_substitute(value, splitting->atom->rows, mm_column_vars(others->rows));
	return gather(splitting->last, linitial(splitting->last->rows->arms),
				  (Node *) mm_operator_column(others, value));
}

static bool
has_percentiles_and_totals(const Atom *atom)
{
	bool has_percentile = false;

	foreach_item(Node, value, atom->values)
		if (fractions_of(value) != NIL)
			has_percentile = true;
		else if (IsA(value, Aggref) && !mm_has_total((Aggref *) value))
			return false;
	return has_percentile && list_length(atom->keys) <= MAX_KEYS;
}

/* The first arm has a row for every group, even one whose values are all NULL. */
Stage *
mm_percentile_stage(Program *program, Atom *atom)
{
	Splitting splitting = {program, atom};
	List *outputs = NIL;

	if (atom->kind != ATOM_AGGREGATE || !has_percentiles_and_totals(atom) ||
		!mm_should_store_in_order(program, atom))
		return NULL;
	splitting.others = regroup(&splitting, NIL, mm_column_vars(atom->rows));
	splitting.last = mm_operator(
		program, ATOM_AGGREGATE,
		mm_term(list_make1(splitting.others), NIL, key_columns(splitting.others)));
	splitting.last->keys = leading_keys(atom);
	foreach_item(Node, value, atom->values)
		outputs = lappend(outputs, gather_value(&splitting, value));
	if (splitting.others->values == NIL)
		splitting.last->rows->arms = list_delete_first(splitting.last->rows->arms);
	mm_linearize_rows(program, splitting.last);
	return mm_operator_stage(program, RULE_KEYED, splitting.last, outputs);
}

void
mm_lay_out_bookmark(Program *program, Stage *stage)
{
	Bookmark *bookmark = stage->bookmark;
	List *positions = NIL;

	foreach_item(Node, value, bookmark->kept)
		positions = lappend_int(positions, mm_store_hidden(stage, value));
	bookmark->table = mm_input_atom(program, stage->result);
	bookmark->table->columns = stage->stored;
	for (int i = 0; i < list_length(positions); i++)
		bookmark->stored = lappend(
			bookmark->stored, mm_column_var(bookmark->table, list_nth_int(positions, i)));
}
