/*
 * driver.c
 *		Stages for outer joins and correlated subqueries.
 *
 * Such a stage joins a linear driver to atoms that depend on it, and is keyed
 * by the driving row.  A key is affected if the driver has changed under it, or
 * if some dependent atom gives another answer for it.
 *
 * For the second, put all the inputs inside in some order, and consider the
 * first one whose rows differ for this driving row.  Those before it have the
 * same rows now as they had, so joining the driver to their current rows and
 * then to its change finds the key.  That join is a Probe.  No earlier state of
 * anything is needed, and leaving out an atom or a qual only finds more keys.
 *
 * The same rows need not give the same answer twice, though: among ties a probe
 * might pick others than the stage did.  So it takes every row that a LIMIT or a
 * DISTINCT ON chooses from, and leaves out any other atom that has a choice.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/lists.h"
#include "delta/cut/cut.h"
#include "delta/cut/narrow.h"
#include "query/instant.h"

/* What a probe can join before the changed input, and the quals it may apply. */
typedef struct Prefix
{
	List *atoms;
	List *quals;
} Prefix;

/* Taking some atoms out of a term, into a stage. */
typedef struct Extraction
{
	Bitmapset *members;
	Atom *reader; /* a union of the one term that has them, and then the stage's reader */
} Extraction;

static bool
is_joined_to(const Atom *atom, const Bitmapset *others, List *quals)
{
	foreach_item(Node, qual, quals)
	{
		Bitmapset *references = mm_expression_references(qual);

		if (bms_is_member(atom->id, references) && bms_overlap(references, others))
			return true;
	}
	return false;
}

/* An input that is joined to the prefix keeps the probe narrow. */
static Atom *
next_atom(List *remaining, const Prefix *prefix)
{
	Bitmapset *placed = mm_atom_ids(prefix->atoms);

	foreach_item(Atom, atom, remaining)
		if (atom->kind == ATOM_INPUT &&
			is_joined_to(atom, placed,
						 mm_quals_within(prefix->quals,
										 bms_add_member(bms_copy(placed), atom->id))))
			return atom;
	return linitial(remaining);
}

static bool
leads_to(const Atom *atom, List *remaining, List *quals)
{
	return bms_is_member(atom->id, mm_term_references(&(Term){remaining})) ||
		   is_joined_to(atom, mm_atom_ids(remaining), quals);
}

/* Whether the order in which an operator meets its rows can show in its result. */
static bool
has_choice(const Atom *atom)
{
	if (atom->kind != ATOM_AGGREGATE)
		return atom->rows != NULL && atom->kind != ATOM_SCALAR;
	foreach_item(Node, value, atom->values)
		if (IsA(value, Aggref) && !mm_has_total((Aggref *) value))
			return true;
	return false;
}

/* Whether the atom, in a probe, is sure to have all the rows that it had in the stage. */
static bool
is_covered(Atom *atom, bool may_have_more)
{
	if (!mm_is_dependent(atom))
		return true;
	may_have_more &= mm_picks_rows(atom) || atom->kind == ATOM_UNION;
	if (has_choice(atom) && !may_have_more)
		return false;
	foreach_item(Term, term, mm_atom_terms(atom))
		foreach_item(Atom, inner, term->atoms)
			if (!is_covered(inner, may_have_more))
				return false;
	return true;
}

static bool
may_join(const Prefix *prefix, Atom *atom)
{
	return is_covered(atom, true) &&
		   bms_is_subset(mm_atom_references(atom), mm_atom_ids(prefix->atoms));
}

static void
add_probe(Stage *stage, const Prefix *prefix)
{
	Probe *probe = palloc(sizeof(Probe));

	probe->changed = llast(prefix->atoms);
	probe->term = mm_term(list_copy(prefix->atoms),
						  mm_quals_within(prefix->quals, mm_atom_ids(prefix->atoms)),
						  stage->key_values);
	stage->probes = lappend(stage->probes, probe);
}

static void
add_probes(Stage *stage, const Prefix *outer, List *atoms, List *quals)
{
	Prefix prefix = {list_copy(outer->atoms), list_concat_copy(outer->quals, quals)};
	List *remaining = list_copy(atoms);

	check_stack_depth();
	while (remaining != NIL)
	{
		Atom *atom = next_atom(remaining, &prefix);

		remaining = list_delete_ptr(remaining, atom);
		if (mm_is_dependent(atom))
			foreach_item(Term, inner, mm_atom_terms(atom))
				add_probes(stage, &prefix, inner->atoms, inner->quals);
		if (may_join(&prefix, atom) &&
			(!mm_is_dependent(atom) || leads_to(atom, remaining, prefix.quals)))
			prefix.atoms = lappend(prefix.atoms, atom);
		if (atom->kind == ATOM_INPUT)
			add_probe(stage, &prefix);
	}
}

/* The atoms that depend on no input but those beside them. */
static List *
driving_atoms(const Term *term)
{
	List *atoms = NIL;

	foreach_item(Atom, atom, term->atoms)
		if (!mm_is_dependent(atom) &&
			bms_is_subset(mm_atom_references(atom), mm_atom_ids(atoms)))
			atoms = lappend(atoms, atom);
	return atoms;
}

/* Other atoms, such as a calendar from generate_series, serve if no table does. */
static List *
driving_keys(Program *program, const Term *term, List *driver)
{
	List *keys = NIL;

	foreach_item(Atom, atom, driver)
		if (atom->kind == ATOM_INPUT && !mm_is_single_row(atom))
			keys = list_concat(keys, mm_row_identity(program, term, atom));
	if (keys != NIL)
		return keys;
	foreach_item(Atom, atom, driver)
		if (!atom->is_filter)
			keys = list_concat(keys, mm_row_identity(program, term, atom));
	return keys;
}

static Stage *
driven_stage(Program *program, Term *term)
{
	Stage *stage = mm_stage(program, RULE_KEYED, list_make1(term));
	List *driver = driving_atoms(term);

	stage->key_values = driving_keys(program, term, driver);
	stage->driver = mm_term(driver, mm_quals_within(term->quals, mm_atom_ids(driver)),
							stage->key_values);
	add_probes(stage, &(Prefix){driver, NIL}, list_difference_ptr(term->atoms, driver),
			   term->quals);
	mm_refuse_whole_source(program, stage->driver, stage->key_values,
						   "an outer join or subquery whose driving rows have no key");
	return stage;
}

/* A record cannot be stored, so it is made afterwards unless the stage needs it. */
static Bitmapset *
all_but_records(const Term *term)
{
	Bitmapset *members = NULL;

	for (int i = list_length(term->atoms) - 1; i >= 0; i--)
	{
		Atom *atom = list_nth(term->atoms, i);

		if (atom->kind != ATOM_RECORD || bms_is_member(atom->id, members))
			members =
				bms_add_member(bms_union(members, mm_atom_references(atom)), atom->id);
	}
	return members;
}

/*
 * The step of a recursion must read the last round itself, not through another stage.
 * These are the atom that does so, while its stage is being made, and what needs it.
 */
static Bitmapset *
last_round(const Term *term)
{
	Bitmapset *ids = NULL;

	foreach_item(Atom, atom, term->atoms)
		if ((atom->input && atom->input->stage && atom->input->stage->lacks_step) ||
			bms_overlap(mm_atom_references(atom), ids))
			ids = bms_add_member(ids, atom->id);
	return ids;
}

/*
 * If one input drives all the dependent atoms, the others are better joined
 * afterwards: in the stage, each change to them would redo that work.  But those
 * that only filter it go in, or the stage would hold rows that nothing wants.
 * Not if an atom chooses among ties, though: it would choose again for each row
 * of theirs, and the answers could all be kept or all be lost.
 */
static Bitmapset *
stage_members(Program *program, const Term *term)
{
	Bitmapset *members = NULL;
	int inside = 0;
	int outside = 0;
	bool chooses = false;

	for (int i = list_length(term->atoms) - 1; i >= 0; i--)
	{
		Atom *atom = list_nth(term->atoms, i);
		bool is_member = mm_is_dependent(atom) || bms_is_member(atom->id, members);

		if (is_member)
			members =
				bms_add_member(bms_union(members, mm_atom_references(atom)), atom->id);
		chooses |= !is_covered(atom, false);
		if (atom->kind != ATOM_INPUT || mm_is_single_row(atom))
			continue;
		if (is_member)
			inside++;
		else
			outside++;
	}
	if (members == NULL)
		return NULL;
	if (inside == 1 && outside > 0)
		return chooses ? members
					   : bms_union(members, mm_filtering_inputs(program, term, members));
	return bms_union(members, bms_difference(all_but_records(term), last_round(term)));
}

static Node *
read_from_stage(Var *var, void *arg)
{
	Extraction *extraction = arg;

	if (!bms_is_member(var->varno, extraction->members))
		return (Node *) var;
	return (Node *) mm_export(extraction->reader, (Node *) var);
}

/*
 * In "(SELECT max(ts) ...) > now()", the stage could tell the rows that time changes
 * only by redoing them all.  So it stores the value, and the comparison is left above.
 */
static List *
quals_for_stage(const Term *driven, List *quals)
{
	Bitmapset *driver = mm_atom_ids(driving_atoms(driven));
	List *taken = NIL;

	foreach_item(Node, qual, mm_quals_within(quals, mm_atom_ids(driven->atoms)))
		if (!mm_reads_instant(qual) ||
			bms_is_subset(mm_expression_references(qual), driver))
			taken = lappend(taken, qual);
	return taken;
}

static void
extract(Program *program, Term *term, Bitmapset *members)
{
	Extraction extraction = {members, NULL};
	Term *driven = mm_term(NIL, NIL, NIL);
	Atom *reader;

	if (members == NULL)
		return;
	foreach_item(Atom, atom, term->atoms)
		if (bms_is_member(atom->id, members))
			driven->atoms = lappend(driven->atoms, atom);
	driven->quals = quals_for_stage(driven, term->quals);
	term->atoms = list_difference_ptr(term->atoms, driven->atoms);
	term->quals = list_difference_ptr(term->quals, driven->quals);
	extraction.reader = reader = mm_arms_atom(program, ATOM_UNION, list_make1(driven));
	mm_rewrite_term(term, read_from_stage, &extraction);

	reader->kind = ATOM_INPUT;
	reader->arms = NIL;
	reader->input = driven_stage(program, driven)->result;
	reader->columns = reader->input->columns;
	term->atoms = lcons(reader, term->atoms);
}

/* Takes out the scalar subqueries that its conditions use, if they need nothing in it. */
static List *
hoist_scalars(Atom *atom, const Bitmapset *outside)
{
	List *hoisted = NIL;

	foreach_item(Atom, holder, mm_all_atoms(&(Term){list_make1(atom)}))
		foreach_item(Term, arm, holder->arms)
			foreach_item(Atom, inner, list_copy(arm->atoms))
				if (inner->kind == ATOM_SCALAR && mm_is_dependent(inner) &&
					bms_is_member(inner->id, mm_expression_references(arm->quals)) &&
					bms_is_subset(mm_atom_references(inner), outside))
				{
					arm->atoms = list_delete_ptr(arm->atoms, inner);
					hoisted = lcons(inner, hoisted);
				}
	return hoisted;
}

static bool
holds_operator(Atom *atom)
{
	foreach_item(Atom, inner, mm_all_atoms(&(Term){list_make1(atom)}))
		if (inner->rows != NULL && mm_is_dependent(inner))
			return true;
	return false;
}

/*
 * The first atom with an operator whose result a later dependent one goes by.
 * A probe can seldom work back through an operator to the driving rows, so that
 * result is stored.
 */
static Atom *
first_barrier(const Term *term)
{
	Bitmapset *needed = NULL;
	Atom *barrier = NULL;

	for (int i = list_length(term->atoms) - 1; i >= 0; i--)
	{
		Atom *atom = list_nth(term->atoms, i);
		bool is_needed = bms_is_member(atom->id, needed);

		if (is_needed && holds_operator(atom))
			barrier = atom;
		if (is_needed || mm_is_dependent(atom))
			needed = bms_union(needed, mm_atom_references(atom));
	}
	return barrier;
}

/* Later inputs are kept, since the earlier ones may be joined only through them. */
static Term *
up_to(const Term *term, const Atom *last)
{
	Term *part = mm_term(NIL, NIL, NIL);

	foreach_item(Atom, atom, term->atoms)
		if (atom->kind == ATOM_INPUT || !list_member_ptr(part->atoms, last))
			part->atoms = lappend(part->atoms, atom);
	return part;
}

void
mm_stage_dependents(Program *program, Term *term)
{
	List *atoms = NIL;
	Atom *barrier;

	foreach_item(Atom, atom, term->atoms)
		atoms =
			lappend(list_concat(atoms, hoist_scalars(atom, mm_atom_ids(atoms))), atom);
	term->atoms = atoms;
	while ((barrier = first_barrier(term)) != NULL)
		extract(program, term, stage_members(program, up_to(term, barrier)));
	extract(program, term, stage_members(program, term));
}
