/*
 * steps.c
 *		Joins that take several statements.
 *
 * The earlier rows of an input are its current ones less its change, so an updated
 * row shows as three, two of which cancel.  In one statement, n such inputs make 3^n
 * rows.  So they are joined one at a time, and the rows set aside and netted between.
 *
 * The change to a join has a part for each changed input, in which those before it
 * are current and those after it are as they were.  Neighbouring parts agree on every
 * input but their own.  So once both have reached the same atoms, they are added up
 * and go on as one, and n inputs take n log n joins.
 *
 * A probe has another reason.  Two hundred contracts may lead to ten firms, and those
 * to ten towns, so duplicates are removed before each join that multiplies them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "common/names.h"
#include "delta/algebra/spelling.h"
#include "delta/emit/steps.h"
#include "delta/lookup/fan_out.h"

/* The id under which a statement reads what was set aside; no real atom has it. */
#define ASIDE 0

#define MAX_FAN_OUT_OF_DUPLICATES 4

typedef struct Stepping
{
	Emitter *emitter;
	const Term *term;
	List *joints;  /* for the atoms that may be joined in a step */
	List *changed; /* atoms, in the order of their parts */
	bool is_probe;
} Stepping;

/* The rows of a change, joined to some of the term's atoms. */
typedef struct Partial
{
	Bitmapset *atoms;
	Atom *change; /* if they are still just the change to this */
	List *parts;  /* otherwise, queries for them; none if there are no rows */
	List *reads;  /* the names of what those queries read */
} Partial;

static List *
atoms_among(const Term *term, const Bitmapset *ids)
{
	List *atoms = NIL;

	foreach_item(Atom, atom, term->atoms)
		if (bms_is_member(atom->id, ids))
			atoms = lappend(atoms, atom);
	return atoms;
}

/* What is left of the term to do, once these atoms are joined. */
static Term *
remainder_of(const Term *term, const Bitmapset *joined)
{
	return mm_term(list_difference_ptr(term->atoms, atoms_among(term, joined)),
				   list_difference_ptr(term->quals, mm_quals_within(term->quals, joined)),
				   term->outputs);
}

static int
compare_vars(const ListCell *one, const ListCell *other)
{
	const Var *a = lfirst(one);
	const Var *b = lfirst(other);

	return a->varno != b->varno ? a->varno - b->varno : a->varattno - b->varattno;
}

/* The columns of these atoms that the term reads, each once and always in one order. */
static List *
vars_read(const Stepping *stepping, const Term *term, const Bitmapset *atoms)
{
	List *all = mm_all_vars(term);
	List *vars = NIL;

	list_sort(all, compare_vars);
	foreach_item(Var, var, all)
	{
		const Atom *atom = mm_atom_by_id(stepping->emitter->program, var->varno);
		const Var *last = vars != NIL ? llast(vars) : NULL;

		if (bms_is_member(atom->id, atoms) && bms_is_member(var->varattno, atom->used) &&
			(last == NULL || last->varno != var->varno ||
			 last->varattno != var->varattno))
			vars = lappend(vars, var);
	}
	return vars;
}

static List *
vars_carried(const Stepping *stepping, const Bitmapset *joined)
{
	return vars_read(stepping, remainder_of(stepping->term, joined), joined);
}

static char *
carried_name(const Var *var)
{
	return psprintf("t%d_%d", var->varno, var->varattno);
}

static Atom *
stand_in(int id, char *table)
{
	Atom *atom = palloc0(sizeof(Atom));

	*atom = (Atom){.id = id, .kind = ATOM_INPUT, .input = palloc0(sizeof(Input))};
	atom->input->id = -1;
	atom->input->table = table;
	return atom;
}

/* Puts the rows first in the term, and gives their columns back their own names. */
static Term *
reading(const Stepping *stepping, Term *term, char *name, const Bitmapset *joined)
{
	List *vars = vars_read(stepping, term, joined);
	List *atoms = list_make1(stand_in(ASIDE, name));

	foreach_item(Atom, atom, atoms_among(stepping->term, joined))
	{
		List *items = NIL;

		foreach_item(Var, var, vars)
			if (var->varno == atom->id)
				items = lappend(
					items,
					psprintf("t%d.%s AS %s", ASIDE, carried_name(var),
							 quote_identifier(
								 ((Column *) list_nth(atom->columns, var->varattno - 1))
									 ->name)));
		if (items != NIL)
			atoms =
				lappend(atoms, stand_in(atom->id, psprintf("LATERAL (SELECT %s)",
														   mm_names_join(items, ", "))));
	}
	term->atoms = list_concat(atoms, term->atoms);
	return term;
}

/*
 * Returns the name of the rows, and sets "has_rows".  The statement must run under the
 * model's settings, not those for deparsing.
 */
static char *
set_aside(const Stepping *stepping, const Partial *partial, bool *has_rows)
{
	Emitter *emitter = stepping->emitter;
	JoinStep step = {psprintf("step_%d", ++emitter->stepper->count), NIL, NULL,
					 partial->reads, stepping->is_probe};

	foreach_item(Var, var, vars_carried(stepping, partial->atoms))
	{
		step.columns = lappend(step.columns, mm_expression_column((Node *) var, 0));
		((Column *) llast(step.columns))->name = carried_name(var);
	}
	if (partial->parts != NIL)
		step.sql = mm_names_join(partial->parts, "\nUNION ALL\n");
	AtEOXact_GUC(false, emitter->guc_level);
	*has_rows = emitter->stepper->take(emitter->stepper, &step);
	emitter->guc_level = mm_begin_deparsing();
	return step.name;
}

/* With "less", the rows that take that atom's change out of its current rows. */
static char *
write_part(const Stepping *stepping, const Partial *from, const Term *step, List *vars,
		   const Bitmapset *earlier, const Atom *less)
{
	Emitter part = *stepping->emitter;

	initStringInfo(&part.sql);
	part.depth = 0;
	part.changes = mm_atom_ids(from->change ? list_make1(from->change) : NIL);
	part.earlier = bms_copy(earlier);
	mm_emit(&part, "SELECT ");
	foreach_item(Var, var, vars)
		if (from->change == NULL && bms_is_member(var->varno, from->atoms))
			mm_emit(&part, "t%d.%s, ", ASIDE, carried_name(var));
		else
			mm_emit(&part, "%s, ", mm_deparse(&part, var));
	mm_emit(&part, "t%d." WEIGHT_COLUMN, from->change ? from->change->id : ASIDE);
	if (less != NULL)
	{
		mm_emit(&part, " * -t%d." WEIGHT_COLUMN, less->id);
		part.changes = bms_add_member(part.changes, less->id);
	}
	mm_emit_from_where(&part, step);
	return part.sql.data;
}

/* Of the atoms that are wanted as they were, at most one has more than a single row. */
static Partial
join_atoms(const Stepping *stepping, const Partial *from, List *atoms,
		   const Bitmapset *as_they_were)
{
	Partial to = {bms_union(from->atoms, mm_atom_ids(atoms))};
	Term *step = mm_term(atoms, mm_quals_within(stepping->term->quals, to.atoms), NIL);
	Bitmapset *earlier = NULL;
	const Atom *less = NULL;
	bool has_rows = true;
	List *vars;

	CHECK_FOR_INTERRUPTS();
	if (from->change != NULL)
		step->atoms = lcons(from->change, list_copy(atoms));
	else
	{
		to.reads = list_make1(set_aside(stepping, from, &has_rows));
		step->quals =
			list_difference_ptr(step->quals, mm_quals_within(step->quals, from->atoms));
		step = reading(stepping, step, linitial(to.reads), from->atoms);
	}
	if (!has_rows)
		return to;
	foreach_item(Atom, atom, atoms)
		if (bms_is_member(atom->id, as_they_were) && mm_is_single_row(atom))
			earlier = bms_add_member(earlier, atom->id);
		else if (bms_is_member(atom->id, as_they_were))
			less = atom;
	vars = vars_carried(stepping, to.atoms);
	to.parts = list_make1(write_part(stepping, from, step, vars, earlier, NULL));
	if (less != NULL)
		to.parts =
			lappend(to.parts, write_part(stepping, from, step, vars, earlier, less));
	return to;
}

/* The atom that adds the fewest rows, or NULL.  Sets the atoms by which it is found. */
static Joint *
next_joint(const Stepping *stepping, const Bitmapset *joined, Bitmapset **through,
		   double *fan_out)
{
	Joint *best = NULL;

	foreach_item(Joint, joint, stepping->joints)
	{
		Bitmapset *by;
		double rows;

		if (bms_is_member(joint->atom->id, joined) ||
			!bms_is_subset(joint->needs, joined))
			continue;
		rows = mm_fan_out(joint, joined, &by);
		if ((best == NULL || rows < *fan_out) && (by != NULL || !stepping->is_probe))
		{
			best = joint;
			*through = by;
			*fan_out = rows;
		}
	}
	return best;
}

/* The atoms to join, in order: the targets, and those by which they are found. */
static List *
way_to(const Stepping *stepping, const Bitmapset *start, const Bitmapset *targets)
{
	Bitmapset *joined = bms_copy(start);
	Bitmapset *wanted = bms_copy(targets);
	List *latest_first = NIL;
	List *parents = NIL;
	List *way = NIL;

	while (!bms_is_subset(targets, joined))
	{
		Bitmapset *through = NULL;
		Atom *atom = next_joint(stepping, joined, &through, &(double){0})->atom;

		joined = bms_add_member(joined, atom->id);
		latest_first = lcons(atom, latest_first);
		parents = lcons(through, parents);
	}
	foreach_item(Atom, atom, latest_first)
		if (bms_is_member(atom->id, wanted))
		{
			wanted = bms_add_members(wanted, list_nth(parents, item_index(atom)));
			way = lcons(atom, way);
		}
	return way;
}

/* The changed atoms from position "end" on are taken as they were. */
static Partial
follow(const Stepping *stepping, Partial partial, List *way, int end)
{
	Bitmapset *as_they_were = mm_atom_ids(list_copy_tail(stepping->changed, end));
	List *atoms = NIL;

	foreach_item(Atom, atom, way)
	{
		if (atoms != NIL && bms_is_member(atom->id, as_they_were) &&
			!mm_is_single_row(atom))
		{
			partial = join_atoms(stepping, &partial, atoms, as_they_were);
			atoms = NIL;
		}
		atoms = lappend(atoms, atom);
	}
	return atoms != NIL ? join_atoms(stepping, &partial, atoms, as_they_were) : partial;
}

/* The sum of the parts of the changed atoms from position "start" to before "end". */
static Partial
sum_parts(const Stepping *stepping, int start, int end)
{
	Atom *first = list_nth(stepping->changed, start);
	int middle = (start + end) / 2;
	Stepping within = *stepping;
	Partial left;
	Partial right;

	if (end - start == 1)
		return (Partial){bms_make_singleton(first->id), first};
	left = sum_parts(stepping, start, middle);
	right = sum_parts(stepping, middle, end);
	left = follow(stepping, left, way_to(stepping, left.atoms, right.atoms), middle);

	/* The right must end at the same atoms, and so may not go by way of others. */
	within.joints = NIL;
	foreach_item(Joint, joint, stepping->joints)
		if (bms_is_member(joint->atom->id, left.atoms))
			within.joints = lappend(within.joints, joint);
	right = follow(stepping, right, way_to(&within, right.atoms, left.atoms), end);
	left.parts = list_concat(left.parts, right.parts);
	left.reads = list_concat(left.reads, right.reads);
	return left;
}

/* A record cannot be set aside, and a filter is not in FROM. */
static bool
can_be_set_aside(Atom *atom)
{
	foreach_item(Column, column, atom->columns)
		if (get_typtype(column->type) == TYPTYPE_PSEUDO &&
			bms_is_member(item_index(column) + 1, atom->used))
			return false;
	return !atom->is_filter && !mm_is_dependent(atom);
}

static Stepping
begin_stepping(Emitter *emitter, const Term *term, List *changed, bool is_probe)
{
	Stepping stepping = {emitter, term, NIL, changed, is_probe};

	foreach_item(Atom, atom, term->atoms)
		if (can_be_set_aside(atom))
			stepping.joints = lappend(stepping.joints, mm_joint(term, atom));
	return stepping;
}

static Term *
finish_stepping(const Stepping *stepping, const Partial *partial)
{
	return reading(stepping, remainder_of(stepping->term, partial->atoms),
				   set_aside(stepping, partial, &(bool){false}), partial->atoms);
}

Term *
mm_change_in_steps(Emitter *emitter, const Term *term, List *changed, List *later)
{
	Stepping stepping =
		begin_stepping(emitter, term, list_concat_copy(changed, later), false);
	Partial sum = sum_parts(&stepping, 0, list_length(changed));

	return finish_stepping(&stepping, &sum);
}

/* Once a row has its keys, it is seldom a duplicate. */
Term *
mm_probe_in_steps(Emitter *emitter, const Probe *probe)
{
	Stepping stepping = begin_stepping(emitter, probe->term, NIL, true);
	Bitmapset *keyed = mm_expression_references(probe->term->outputs);
	Partial partial = {bms_make_singleton(probe->changed->id), probe->changed};
	Bitmapset *joined = bms_copy(partial.atoms);
	Bitmapset *through;
	List *atoms = NIL;
	double fan_out;
	Joint *joint;

	while (!bms_overlap(joined, keyed) &&
		   (joint = next_joint(&stepping, joined, &through, &fan_out)) != NULL)
	{
		if (fan_out > MAX_FAN_OUT_OF_DUPLICATES)
		{
			partial = join_atoms(&stepping, &partial, atoms, NULL);
			atoms = NIL;
		}
		atoms = lappend(atoms, joint->atom);
		joined = bms_add_member(joined, joint->atom->id);
	}
	return partial.change != NULL ? NULL : finish_stepping(&stepping, &partial);
}
