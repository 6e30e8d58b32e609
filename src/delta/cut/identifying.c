/*
 * identifying.c
 *		Finding the columns that tell apart the rows of a linear stage.
 *
 * In "SELECT o.id, o.amount, c.name FROM orders o JOIN customers c ON c.id =
 * o.customer_id", o.id picks one order, and the order one customer.  If rows
 * are stored under o.id alone, a new amount is an update in place, which leaves
 * the indexes alone.  Any choice is right, because a row is compared whole
 * before it is replaced; one that does not tell rows apart is only slow.
 */
#include "postgres.h"

#include "common/lists.h"
#include "delta/cut/cut.h"
#include "delta/lookup/lookups.h"

/* The Vars that pick one row of an atom, or NIL if none are known to. */
static List *
unique_key(Program *program, const Atom *atom)
{
	const Stage *stage = atom->input ? atom->input->stage : NULL;
	List *key = NIL;

	if (atom->input != NULL && atom->input->source != NULL)
		return mm_source_key(program, atom);
	if (stage == NULL || stage->rule != RULE_TOTALS)
		return NIL;
	foreach_item(Key, part, stage->keys)
	{
		int column = 0;

		if (part->column > stage->visible)
			return NIL;
		for (int i = 0; i < part->column; i++)
			column = bms_next_member(stage->result->used, column);
		key = lappend(key, mm_column_var(atom, column));
	}
	return key;
}

/* A varchar is compared as text, with the same bytes. */
static const Node *
unlabelled(const Node *value)
{
	return IsA(value, RelabelType) ? (Node *) ((const RelabelType *) value)->arg : value;
}

static bool
follows_from(const Term *term, const Atom *atom, const Var *column,
			 const Bitmapset *picked)
{
	foreach_item(Comparison, comparison, mm_comparisons(term->quals, atom))
		if (comparison->is_equality && equal(unlabelled(comparison->operand), column) &&
			bms_is_subset(comparison->others, picked))
			return true;
	return false;
}

static int
output_number(const Term *term, const Var *column)
{
	foreach_item(Node, output, term->outputs)
		if (equal(unlabelled(output), column))
			return item_index(output) + 1;
	return 0;
}

/* Whether the atoms picked so far and some outputs, which it adds, pick a row of this
 * one. */
static bool
pick(Program *program, const Term *term, const Atom *atom, const Bitmapset *picked,
	 List **outputs)
{
	List *key = unique_key(program, atom);
	List *needed = NIL;

	foreach_item(Var, column, key)
	{
		if (follows_from(term, atom, column, picked))
			continue;
		if (output_number(term, column) == 0)
			return false;
		needed = lappend_int(needed, output_number(term, column));
	}
	*outputs = list_concat(*outputs, needed);
	return key != NIL || mm_is_single_row(atom);
}

static List *
outputs_starting_at(Program *program, const Term *term, const Atom *first)
{
	List *outputs = NIL;
	Bitmapset *picked = bms_make_singleton(first->id);
	bool progress = pick(program, term, first, NULL, &outputs);

	if (!progress)
		return NIL;
	while (progress)
	{
		progress = false;
		foreach_item(Atom, atom, term->atoms)
			if (!bms_is_member(atom->id, picked) &&
				pick(program, term, atom, picked, &outputs))
			{
				picked = bms_add_member(picked, atom->id);
				progress = true;
			}
	}
	return bms_num_members(picked) == list_length(term->atoms) ? outputs : NIL;
}

/* The fewer the columns, the more updates leave them as they are. */
List *
mm_identifying_columns(Program *program, const Stage *stage)
{
	const Term *term = linitial(stage->arms);
	List *best = NIL;

	if (stage->rule != RULE_LINEAR || list_length(stage->arms) > 1)
		return NIL;
	foreach_item(Atom, atom, term->atoms)
	{
		List *outputs = outputs_starting_at(program, term, atom);

		if (outputs != NIL && (best == NIL || list_length(outputs) < list_length(best)))
			best = outputs;
	}
	return list_length(best) < list_length(stage->stored) ? best : NIL;
}
