/*
 * linear.c
 *		The linear rule: the change to a join, from the changes to its inputs.
 *
 * Only current rows and changes exist, so with A' = A + dA and so on,
 *
 *		A'B' - AB  =  dA B' + A' dB - dA dB  =  dA B' + (A' - dA) dB
 *
 * The first form has a part for each set of changed inputs, but reads tables
 * as they are, which plans best.  The second has a part for each input, and is for
 * more than a few; see steps.c.
 */
#include "postgres.h"

#include "common/lists.h"
#include "delta/emit/steps.h"

#define MAX_INPUTS_EXPANDED 3

/* The parts being written, and what they select. */
typedef struct Parts
{
	Emitter *emitter;
	List *columns;
	const Bitmapset *used;
	int count;
} Parts;

List *
mm_changed_atoms(const Term *term, const Bitmapset *changed)
{
	List *atoms = NIL;

	foreach_item(Atom, atom, term->atoms)
		if (atom->kind == ATOM_INPUT && bms_is_member(atom->input->id, changed))
			atoms = lappend(atoms, atom);
	return atoms;
}

static void
emit_join(Parts *parts, const Term *term, const Bitmapset *weighted, bool negative)
{
	Emitter *emitter = parts->emitter;
	const char *separator = negative ? " -" : " ";
	int id = -1;

	if (parts->count++ > 0)
		mm_emit_union_all(emitter);
	if (mm_emit_select(emitter, term->outputs, parts->columns, parts->used, false) > 0)
		mm_emit(emitter, ",");
	while ((id = bms_next_member(weighted, id)) >= 0)
	{
		mm_emit(emitter, "%st%d." WEIGHT_COLUMN, separator, id);
		separator = " * ";
	}
	mm_emit(emitter, " AS " WEIGHT_COLUMN);
	mm_emit_from_where(emitter, term);
}

static const Atom *
crossing_atom(List *changes)
{
	foreach_item(Atom, atom, changes)
		if (atom->second_copy != NULL)
			return atom;
	return NULL;
}

static void
emit_part(Parts *parts, const Term *term, List *changes, List *earlier, bool negative)
{
	Emitter *emitter = parts->emitter;
	const Atom *crossing = crossing_atom(changes);
	Bitmapset *weighted = mm_atom_ids(changes);

	emitter->changes = mm_atom_ids(changes);
	emitter->earlier = mm_atom_ids(earlier);
	if (crossing == NULL)
		emit_join(parts, term, weighted, negative);
	else
	{
		emitter->changes = bms_add_member(emitter->changes, crossing->second_copy->id);
		foreach_item(Node, fails, crossing->crossings)
			emit_join(parts,
					  mm_term(lappend(list_copy(term->atoms), crossing->second_copy),
							  lappend(list_copy(term->quals), fails), term->outputs),
					  weighted, negative);
	}
	emitter->changes = emitter->earlier = NULL;
}

static void
emit_expansion(Parts *parts, const Term *term, List *atoms)
{
	for (uint32 set = 1; set < 1U << list_length(atoms); set++)
	{
		List *changes = NIL;

		foreach_item(Atom, atom, atoms)
			if (set & 1U << item_index(atom))
				changes = lappend(changes, atom);
		emit_part(parts, term, changes, NIL, list_length(changes) % 2 == 0);
	}
}

/* The inputs with crossings come last, so that their parts read the tables as they are.
 */
static void
emit_in_turn(Parts *parts, const Term *term, List *atoms)
{
	Emitter *emitter = parts->emitter;
	List *crossing = NIL;
	List *others;

	foreach_item(Atom, atom, atoms)
		if (atom->second_copy != NULL)
			crossing = lappend(crossing, atom);
	others = list_difference_ptr(atoms, crossing);
	if (list_length(others) == 1)
		emit_part(parts, term, others, crossing, false);
	else if (others != NIL)
	{
		Term *rest = mm_change_in_steps(emitter, term, others, crossing);

		foreach_item(Atom, atom, crossing)
			if (list_member_ptr(rest->atoms, atom))
				emitter->earlier = bms_add_member(emitter->earlier, atom->id);
		emit_join(parts, rest, mm_atom_ids(list_make1(linitial(rest->atoms))), false);
		emitter->earlier = NULL;
	}
	foreach_item(Atom, atom, crossing)
		emit_part(parts, term, list_make1(atom),
				  list_copy_tail(crossing, item_index(atom) + 1), false);
}

void
mm_emit_change(Emitter *emitter, List *terms, List *columns, const Bitmapset *used,
			   const Bitmapset *changed)
{
	Parts parts = {emitter, columns, used, 0};
	int start = emitter->sql.len;

	foreach_item(Term, term, terms)
	{
		List *atoms = mm_changed_atoms(term, changed);

		if (list_length(atoms) <= MAX_INPUTS_EXPANDED)
			emit_expansion(&parts, term, atoms);
		else
			emit_in_turn(&parts, term, atoms);
	}
	mm_emit_ticks(emitter, columns, used, start);
}
