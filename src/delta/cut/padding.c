/*
 * padding.c
 *		An outer join under running totals.
 *
 * To count each customer's orders, a stage of the outer join would hold every order,
 * and redo all of a customer's when one changes.  But totals need only the change.  So
 * the join is taken as an inner one, which is linear, plus the customers who have no
 * order, and only those are stored.  Several outer joins would double the terms for each.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/cut/narrow.h"
#include "delta/cut/padding.h"

/* bool_and and bool_or are extremes to the catalog, but are kept as counts. */
bool
mm_only_adds_up(const Atom *aggregate)
{
	foreach_item(Aggref, call, aggregate->values)
		if (IsA(call, Aggref) &&
			(!mm_has_total(call) ||
			 (OidIsValid(mm_extreme_operator(call)) && call->aggfnoid != F_BOOL_AND &&
			  call->aggfnoid != F_BOOL_OR && call->aggfnoid != F_EVERY)))
			return false;
	return true;
}

bool
mm_has_sole_outer_join(const Term *term)
{
	int joins = 0;

	foreach_item(Atom, atom, mm_all_atoms(term))
	{
		if (!mm_is_dependent(atom))
			continue;
		if (atom->kind == ATOM_LEFT && list_member_ptr(term->atoms, atom))
			joins++;
		else if (atom->kind == ATOM_LEFT || !bms_is_empty(mm_atom_references(atom)))
			return false;
	}
	return joins == 1;
}

static Atom *
outer_join_of(const Term *term)
{
	foreach_item(Atom, atom, term->atoms)
		if (atom->kind == ATOM_LEFT && mm_has_inputs(atom))
			return atom;
	elog(ERROR, "term has no outer join");
}

static void
keep_unmatched(Term *term, Atom *join)
{
	List *nulls = NIL;

	foreach_item(Node, column, mm_column_vars(join))
		nulls = lappend(nulls, mm_null_like(column));
	mm_substitute_in_term(term, join, nulls);
	((Term *) linitial(join->arms))->outputs = NIL;
	*join = (Atom){
		.id = join->id, .kind = ATOM_EXISTS, .arms = join->arms, .is_filter = true};
	term->quals =
		lappend(term->quals,
				make_notclause((Expr *) mm_add_column(join, makeBoolConst(true, false))));
}

List *
mm_part_padding(Program *program, Term *term)
{
	Term *unmatched = mm_copy_term(program, term, NULL);

	keep_unmatched(unmatched, outer_join_of(unmatched));
	mm_make_inner(program, term, outer_join_of(term));
	return list_make2(term, unmatched);
}
