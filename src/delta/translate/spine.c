/*
 * spine.c
 *		A left join from generated rows, such as a spine of dates, to facts.
 *
 * The keyed rule would join a whole day again for each fact that changes.  So this
 * join is a union: the inner join, which is linear, and the days that have no fact,
 * which one lookup each can tell.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/translate/translate.h"

static Term *
inner_join(const Term *kept, const Term *padded)
{
	return mm_term(list_concat_copy(kept->atoms, padded->atoms),
				   list_concat_copy(kept->quals, padded->quals),
				   list_concat_copy(kept->outputs, padded->outputs));
}

/* Both sides are read twice, which is cheap only for what needs no stage. */
bool
mm_is_spine_join(const Term *kept, const Term *padded)
{
	Term *joined = inner_join(kept, padded);
	bool has_generator = false;

	foreach_item(Atom, atom, joined->atoms)
		if (atom->kind != ATOM_INPUT && mm_has_inputs(atom))
			return false;
	foreach_item(Atom, atom, kept->atoms)
		has_generator |= mm_is_generator(atom);
	return has_generator && bms_is_empty(mm_term_references(joined));
}

Atom *
mm_spine_join(Program *program, Term *kept, Term *padded)
{
	Renaming renaming = {program, NIL, NIL};
	Term *unmatched = mm_copy_term(program, kept, &renaming);
	Node *exists =
		mm_add_exists(program, unmatched, mm_copy_term(program, padded, &renaming), true);

	unmatched->quals = lappend(unmatched->quals, make_notclause((Expr *) exists));
	foreach_item(Node, output, padded->outputs)
		unmatched->outputs = lappend(unmatched->outputs, mm_null_like(output));
	return mm_arms_atom(program, ATOM_UNION,
						list_make2(inner_join(kept, padded), unmatched));
}
