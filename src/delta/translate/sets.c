/*
 * sets.c
 *		GROUPING SETS, ROLLUP and CUBE.
 *
 * Running totals need each row only once, so they are one aggregate over the rows
 * times a list of the sets, in which a key is NULL where its set leaves it out.  But
 * no index could find the rows of such a key again, so other aggregates are a union,
 * with an arm for each set.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/ordered.h"
#include "delta/cut/padding.h"
#include "delta/translate/sets.h"

/* The items of GROUP BY are the first keys of the atom, in their order. */
static bool
set_has_key(List *set, List *items, int key)
{
	return key >= list_length(items) || list_member_int(set, list_nth_int(items, key));
}

static Node *
grouping_bits(const GroupingFunc *call, List *set)
{
	int bits = 0;
	ListCell *cell;

	foreach(cell, call->refs)
		bits = bits << 1 | !list_member_int(set, lfirst_int(cell));
	return (Node *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32), Int32GetDatum(bits),
							  false, true);
}

/* Drops the keys that are not in the set. */
static void
restrict_to_set(Atom *atom, List *items, List *set)
{
	List *shown = mm_column_vars(atom->rows);
	List *keys = NIL;
	ListCell *cell;

	foreach_item(Key, key, atom->keys)
	{
		ListCell *value = list_nth_cell(shown, key->column - 1);

		if (set_has_key(set, items, item_index(key)))
			keys = lappend(keys, key);
		else
			lfirst(value) = mm_null_like(lfirst(value));
	}
	atom->keys = keys;
	foreach(cell, atom->values)
	{
		Node *value = lfirst(cell);

		if (IsA(value, GroupingFunc))
			lfirst(cell) = grouping_bits((GroupingFunc *) value, set);
		else if (IsA(value, Var))
			lfirst(cell) = mm_substitute(value, atom->rows, shown);
		else
			((Aggref *) value)->aggdirectargs = (List *) mm_substitute(
				(Node *) ((Aggref *) value)->aggdirectargs, atom->rows, shown);
	}
}

static void
unite_sets(Program *program, Atom *atom, List *items, List *sets)
{
	Term *groups = mm_term(list_make1(atom), NIL, mm_column_vars(atom));
	List *arms = NIL;

	foreach_item(List, set, sets)
	{
		Term *arm = mm_copy_term(program, groups, NULL);

		restrict_to_set(linitial(arm->atoms), items, set);
		arms = lappend(arms, arm);
	}
	*atom = (Atom){
		.id = atom->id, .kind = ATOM_UNION, .columns = atom->columns, .arms = arms};
}

/* Whether the set has each key; then its number, and its answer to each GROUPING(). */
static List *
describe_set(const Atom *atom, List *items, List *set, int number)
{
	List *values = NIL;

	for (int key = 0; key < list_length(atom->keys); key++)
		values = lappend(values, makeBoolConst(set_has_key(set, items, key), false));
	values = lappend(values, mm_int8_constant(number));
	foreach_item(Node, value, atom->values)
		if (IsA(value, GroupingFunc))
			values = lappend(values, grouping_bits((GroupingFunc *) value, set));
	return values;
}

/* Gives the arm more outputs: the new keys, and whether its rows are real. */
static void
add_set_keys(const Atom *atom, Term *arm, List *description, bool is_real)
{
	List *keys = mm_arm_keys(atom, arm);

	arm->outputs = list_copy(arm->outputs);
	foreach_item(Node, key, keys)
		arm->outputs =
			lappend(arm->outputs,
					is_real ? mm_when(list_nth(description, item_index(key)), key) : key);
	arm->outputs =
		list_concat(arm->outputs, list_copy_tail(description, list_length(keys)));
	arm->outputs = lappend(arm->outputs, makeBoolConst(is_real, false));
}

/* A grand total has its row even over no rows, so it gets one that no aggregate counts.
 */
static void
multiply_rows(Program *program, const Atom *atom, List *items, List *sets)
{
	foreach_item(Term, arm, atom->rows->arms)
	{
		List *listed = NIL;

		foreach_item(List, set, sets)
			listed =
				lappend(listed, mm_term(NIL, NIL,
										describe_set(atom, items, set, item_index(set))));
		arm->atoms = lappend(arm->atoms, mm_arms_atom(program, ATOM_UNION, listed));
		add_set_keys(atom, arm, mm_column_vars(llast(arm->atoms)), true);
	}
	foreach_item(List, set, sets)
	{
		Term *blank = mm_term(NIL, NIL, NIL);

		if (set != NIL)
			continue;
		foreach_item(Node, column, mm_column_vars(atom->rows))
			blank->outputs = lappend(blank->outputs, mm_null_like(column));
		add_set_keys(atom, blank, describe_set(atom, items, set, item_index(set)), false);
		atom->rows->arms = lappend(atom->rows->arms, blank);
	}
}

static void
group_by_all_sets(Program *program, Atom *atom, List *items, List *sets)
{
	List *shown = mm_column_vars(atom->rows);
	List *original = atom->keys;
	List *added = NIL;
	int next_call = list_length(original) + 1;
	ListCell *cell;

	multiply_rows(program, atom, items, sets);
	atom->keys = NIL;
	foreach_item(Node, output,
				 list_copy_tail(((Term *) linitial(atom->rows->arms))->outputs,
								list_length(shown)))
	{
		Key *key = palloc0(sizeof(Key));
		const Key *like = item_index(output) < list_length(original)
							  ? list_nth(original, item_index(output))
							  : NULL;
		Var *column =
			mm_add_column(atom->rows, like ? list_nth(shown, like->column - 1) : output);

		key->column = column->varattno;
		key->equality = like ? like->equality : mm_type_equality(column->vartype);
		atom->keys = lappend(atom->keys, key);
		added = lappend(added, column);
		if (like != NULL)
			lfirst(list_nth_cell(shown, like->column - 1)) = column;
	}
	atom->keys = list_delete_last(atom->keys);

	foreach(cell, atom->values)
		if (IsA(lfirst(cell), GroupingFunc))
			lfirst(cell) = list_nth(added, next_call++);
		else if (IsA(lfirst(cell), Var))
			lfirst(cell) = mm_substitute(lfirst(cell), atom->rows, shown);
		else if (list_member_ptr(sets, NIL))
		{
			Aggref *call = (Aggref *) copyObjectImpl(lfirst(cell));

			call->aggfilter = (Expr *) mm_and(llast(added), (Node *) call->aggfilter);
			lfirst(cell) = call;
		}
}

static bool
has_totals(const Atom *atom)
{
	foreach_item(Aggref, call, atom->values)
		if (IsA(call, Aggref) && !mm_has_total(call))
			return false;
	return true;
}

static int
count_inputs(const Term *term)
{
	int count = 0;

	foreach_item(Atom, atom, mm_all_atoms(term))
		count += atom->kind == ATOM_INPUT;
	return count;
}

/* With min or max, a join is stored, so that its change is not worked out for each set.
 */
void
mm_apply_grouping_sets(Program *program, Atom *atom, List *items, List *sets)
{
	Term *rows = linitial(atom->rows->arms);
	bool may_store = bms_is_empty(mm_atom_references(atom)) && mm_has_inputs(atom);

	if (list_length(sets) <= 1)
	{
		restrict_to_set(atom, items, items);
		return;
	}
	if (may_store && mm_only_adds_up(atom))
	{
		mm_linearize_rows(program, atom);
		group_by_all_sets(program, atom, items, sets);
		return;
	}
	if (may_store && has_totals(atom) && count_inputs(rows) > 1)
	{
		mm_linearize_rows(program, atom);
		(void) mm_store_rows(program, atom);
	}
	else
		mm_share(program, rows);
	unite_sets(program, atom, items, sets);
}
