/*
 * narrow.c
 *		Applying a term's conditions before any part of it is stored.
 *
 * A query may join ten years of sales to their returns and then keep one week.  The
 * planner would find the week first, but it sees only one stage at a time.  So a stage
 * must be given every condition that it can apply.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"

#include "common/lists.h"
#include "delta/algebra/large.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/cut/narrow.h"
#include "delta/lookup/lookups.h"
#include "query/equality.h"
#include "query/instant.h"

/* An outer join whose rows of NULLs would all fail some qual, or NULL. */
static Atom *
reducible_join(const Term *term)
{
	foreach_item(Atom, atom, term->atoms)
		if (atom->kind == ATOM_LEFT &&
			bms_is_member(atom->id, find_nonnullable_rels((Node *) term->quals)))
			return atom;
	return NULL;
}

void
mm_make_inner(Program *program, Term *term, const Atom *join)
{
	Term *arm = linitial(join->arms);
	List *outputs = mm_outputs_for(program, arm, term);
	List *atoms = NIL;

	foreach_item(Atom, atom, term->atoms)
		atoms = atom == join ? list_concat(atoms, arm->atoms) : lappend(atoms, atom);
	term->atoms = atoms;
	mm_substitute_in_term(term, join, outputs);
	term->quals = list_concat_copy(arm->quals, term->quals);
}

/* A group may hold both 1.0 and 1.00, which a qual such as k::text = '1.0' would part. */
static bool
is_key_column(const Atom *atom, const Var *column)
{
	const Var *value = list_nth(atom->values, column->varattno - 1);

	foreach_item(Key, key, IsA(value, Var) ? atom->keys : NIL)
		if (value->varno == atom->rows->id && value->varattno == key->column)
			return mm_equal_is_identical(value->vartype, value->vartypmod,
										 value->varcollid);
	return false;
}

/* The qual over the union in or under the atom; NULL if it would mean something else. */
static Node *
qual_within(const Atom *atom, Node *qual)
{
	if (atom->kind == ATOM_UNION)
		return qual;
	if (atom->kind != ATOM_AGGREGATE && atom->kind != ATOM_WINDOW &&
		atom->kind != ATOM_FIRST)
		return NULL;
	foreach_item(Var, column, mm_expression_vars(qual))
		if (!is_key_column(atom, column))
			return NULL;
	return mm_substitute(qual, atom, atom->values);
}

/* What the clock decides stays above, where it is found again without redoing a stage. */
static bool
push_down(const Term *term, Node *qual)
{
	Bitmapset *references = mm_expression_references(qual);

	foreach_item(Atom, atom, term->atoms)
	{
		Node *within;

		if (!bms_equal(references, bms_make_singleton(atom->id)) ||
			!mm_is_dependent(atom) || mm_is_large(qual) || mm_reads_instant(qual) ||
			(within = qual_within(atom, qual)) == NULL)
			continue;
		foreach_item(Term, arm, mm_atom_terms(atom))
			arm->quals = list_append_unique(
				list_copy(arm->quals),
				mm_substitute(within, atom->rows ? atom->rows : atom, arm->outputs));
		return true;
	}
	return false;
}

/* Whether it holds only where two columns of one type have the very same value. */
static bool
equates_columns(const Comparison *comparison)
{
	const Var *one = (const Var *) comparison->operand;
	const Var *other = (const Var *) mm_without_relabeling(comparison->other);

	return IsA(one, Var) && IsA(other, Var) && one->vartype == other->vartype &&
		   one->vartypmod == other->vartypmod && one->varcollid == other->varcollid &&
		   comparison->qual->inputcollid == one->varcollid &&
		   comparison->qual->opno == mm_type_equality(one->vartype) &&
		   mm_equal_is_identical(one->vartype, one->vartypmod, one->varcollid);
}

/* It will meet values that the query never gave it, so it must be unable to fail. */
static bool
is_safe_condition_on(Node *qual, const Var *column)
{
	List *columns = mm_is_large(qual) ? NIL : mm_expression_vars(qual);

	foreach_item(Var, var, columns)
		if (var->varno != column->varno || var->varattno != column->varattno)
			return false;
	return columns != NIL && !contain_leaked_vars(qual) && !mm_reads_instant(qual);
}

/* A qual on a computed column could run a cast before the join that guards it. */
static bool
is_never_computed(Program *program, Node *value)
{
	const Var *column = (const Var *) mm_without_relabeling(value);
	const Atom *atom;

	check_stack_depth();
	if (!IsA(column, Var))
		return IsA(column, Const);
	atom = mm_atom_by_id(program, column->varno);
	if (atom->rows != NULL)
		return is_never_computed(program, list_nth(atom->values, column->varattno - 1));
	if (atom->kind != ATOM_UNION && atom->kind != ATOM_LEFT)
		return atom->kind == ATOM_INPUT;
	foreach_item(Term, arm, atom->arms)
		if (!is_never_computed(program, list_nth(arm->outputs, column->varattno - 1)))
			return false;
	return true;
}

static Node *
become(Var *var, void *column)
{
	return column;
}

/* Given a.year = 2000, the term's a.year = b.year implies b.year = 2000. */
static List *
implied_quals(Program *program, List *given, const Term *term)
{
	List *implied = NIL;

	foreach_item(Atom, atom, term->atoms)
		foreach_item(Comparison, join,
					 mm_is_dependent(atom) ? mm_comparisons(term->quals, atom) : NIL)
			foreach_item(Node, qual, equates_columns(join) ? given : NIL)
				if (is_safe_condition_on(qual,
										 (Var *) mm_without_relabeling(join->other)) &&
					is_never_computed(program, join->operand))
					implied = lappend(implied, mm_rewrite(qual, become, join->operand));
	return implied;
}

/* The other side of a join need not store rows that match only rejected ones. */
static void
carry_across_joins(Program *program, const Term *term)
{
	foreach_item(Node, qual, implied_quals(program, term->quals, term))
		(void) push_down(term, qual);
	foreach_item(Atom, atom, term->atoms)
		if (atom->kind == ATOM_LEFT || atom->kind == ATOM_EXISTS)
		{
			Term *arm = linitial(atom->arms);

			arm->quals = list_union(arm->quals, implied_quals(program, term->quals, arm));
		}
}

void
mm_narrow(Program *program, Term *term)
{
	List *kept = NIL;
	Atom *join;

	while ((join = reducible_join(term)) != NULL)
		mm_make_inner(program, term, join);
	carry_across_joins(program, term);
	foreach_item(Node, qual, term->quals)
		if (!push_down(term, qual))
			kept = lappend(kept, qual);
	term->quals = kept;
}

/*
 * The atoms among these by which a source's row is looked up, or NULL if it is not.  A
 * table that declares no key is given the benefit of the doubt.
 */
static Bitmapset *
looked_up_from(Program *program, const Term *term, const Atom *atom,
			   const Bitmapset *atoms)
{
	Bitmapset *from = NULL;
	List *operands = NIL;

	if (atom->kind != ATOM_INPUT || atom->input->source == NULL)
		return NULL;
	foreach_item(Comparison, comparison, mm_comparisons(term->quals, atom))
		if (comparison->is_equality && bms_is_subset(comparison->others, atoms))
		{
			from = bms_add_members(from, comparison->others);
			operands = lappend(operands, comparison->operand);
		}
	if (from == NULL || list_difference(mm_source_key(program, atom), operands) != NIL)
		return NULL;
	return from;
}

Bitmapset *
mm_filtering_inputs(Program *program, const Term *term, const Bitmapset *atoms)
{
	Bitmapset *reached = bms_copy(atoms);
	Bitmapset *wanted = NULL;
	List *order = NIL;
	List *parents = NIL;

	for (int known = -1; known < list_length(order);)
	{
		known = list_length(order);
		foreach_item(Atom, atom, term->atoms)
		{
			Bitmapset *from = bms_is_member(atom->id, reached)
								  ? NULL
								  : looked_up_from(program, term, atom, reached);

			if (from == NULL)
				continue;
			reached = bms_add_member(reached, atom->id);
			order = lcons(atom, order);
			parents = lcons(from, parents);
		}
	}

	/* Those with a condition of their own, and those that lead to one */
	foreach_item(Atom, atom, order)
		if (bms_is_member(atom->id, wanted) ||
			mm_expression_vars(
				mm_quals_within(term->quals, bms_make_singleton(atom->id))) != NIL)
			wanted = bms_add_member(
				bms_union(wanted, list_nth(parents, item_index(atom))), atom->id);
	return wanted;
}
