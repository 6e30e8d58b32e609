/*
 * stage.c
 *		What a stage is made of.
 */
#include "postgres.h"

#include "common/lists.h"
#include "delta/algebra/term.h"

bool
mm_stage_is_keyed_by_image(const Stage *stage)
{
	return stage->rule == RULE_LINEAR ||
		   (stage->rule == RULE_RECURSIVE && stage->keys == NIL);
}

Atom *
mm_stage_operator(const Stage *stage)
{
	if (stage->rule == RULE_LINEAR || stage->rule == RULE_RECURSIVE ||
		stage->driver != NULL)
		return NULL;
	return linitial(((Term *) linitial(stage->arms))->atoms);
}

List *
mm_stage_terms(const Stage *stage)
{
	const Atom *atom = mm_stage_operator(stage);

	return atom != NULL ? atom->rows->arms : stage->arms;
}

List *
mm_stage_inputs(const Stage *stage)
{
	List *arms = NIL;

	foreach_item(Term, term, mm_stage_terms(stage))
	{
		List *inputs = NIL;

		foreach_item(Atom, atom, mm_all_atoms(term))
			if (atom->kind == ATOM_INPUT)
				inputs = lappend(inputs, atom->input);
		arms = lappend(arms, inputs);
	}
	return arms;
}

bool
mm_stage_has_inputs(const Stage *stage)
{
	foreach_item(List, arm, mm_stage_inputs(stage))
		if (arm != NIL)
			return true;
	return false;
}

List *
mm_stage_key_columns(const Stage *stage)
{
	return stage->affected->columns;
}
