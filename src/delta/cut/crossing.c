/*
 * crossing.c
 *		Comparing with a value that moves, as in amount > (SELECT avg(...)).
 *
 * When the value changes, the linear rule takes out every row that passed with
 * the old one and puts in every row that passes with the new one.  Nearly all
 * of that cancels.  Joining the change to itself keeps only the rows that pass
 * with one value and not with the other, which lie in a range.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"

static int
count_uses(List *vars, const Atom *atom)
{
	int uses = 0;

	foreach_item(Var, var, vars)
		uses += var->varno == atom->id;
	return uses;
}

/* The side of the comparison that is the value, if the other has no part of it. */
static Node *
moving_side(Node *qual, const Atom *atom)
{
	Bitmapset *only = bms_make_singleton(atom->id);
	Bitmapset *left = mm_expression_references(get_leftop(qual));
	Bitmapset *right = mm_expression_references(get_rightop(qual));

	if (bms_equal(left, only) && !bms_overlap(right, only))
		return get_leftop(qual);
	if (bms_equal(right, only) && !bms_overlap(left, only))
		return get_rightop(qual);
	return NULL;
}

/* A row fails with the other value if the opposite holds, or if that value is NULL. */
static void
add_crossings(Program *program, Atom *atom, Node *qual, Node *value)
{
	Atom *second_copy = mm_input_atom(program, atom->input);
	OpExpr *opposite = (OpExpr *) mm_substitute(qual, atom, mm_column_vars(second_copy));

	opposite->opno = get_negator(opposite->opno);
	opposite->opfuncid = get_opcode(opposite->opno);
	atom->second_copy = second_copy;
	atom->crossings = list_make2(
		opposite,
		mm_null_test(mm_substitute(value, atom, mm_column_vars(second_copy)), IS_NULL));
}

void
mm_find_crossings(Program *program, const Term *term, List *atoms)
{
	List *quals = mm_quals_within(term->quals, mm_atom_ids(atoms));

	foreach_item(Atom, atom, atoms)
	{
		if (!mm_is_single_row(atom))
			continue;
		foreach_item(Node, qual, quals)
			if (mm_is_inequality(qual) &&
				OidIsValid(get_negator(((OpExpr *) qual)->opno)) &&
				moving_side(qual, atom) != NULL &&
				count_uses(mm_expression_vars(qual), atom) ==
					count_uses(mm_all_vars(term), atom))
				add_crossings(program, atom, qual, moving_side(qual, atom));
	}
}
