/*
 * tick.c
 *		Finding where the passing of time can change each stage.
 *
 * A refresh is taken as two steps: the inputs change while the clock stands at the
 * last data timestamp, and then the clock moves while the inputs stand.  The first
 * is the usual rule.  For the second, a stage has Ticks: linear terms whose rows
 * can differ only where one of their uses of the clock does.
 *
 * A use inside a dependent atom is reached as a Probe reaches a change, by joining
 * to the driver what leads there.  Whatever else depends on the clock is left out
 * of that join, which only finds more keys.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "common/lists.h"
#include "delta/algebra/clock.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"

static List *
those_in_use(List *values, const Bitmapset *used)
{
	List *kept = NIL;

	foreach_item(Node, value, values)
		if (bms_is_member(item_index(value) + 1, used))
			kept = lappend(kept, value);
	return kept;
}

/* What the SQL of an atom evaluates, apart from the terms inside it. */
static List *
own_expressions(const Atom *atom)
{
	return list_make2(atom->rows ? those_in_use(atom->values, atom->used) : atom->values,
					  atom->bounds);
}

static List *
inner_outputs(const Atom *atom, const Term *term)
{
	return those_in_use(term->outputs, atom->rows ? atom->rows->used : atom->used);
}

static List *
all_expressions(List *atoms)
{
	List *expressions = NIL;

	foreach_item(Atom, atom, mm_all_atoms(&(Term){atoms}))
	{
		expressions = lappend(expressions, own_expressions(atom));
		foreach_item(Term, arm, atom->arms)
			expressions =
				lappend(lappend(expressions, arm->quals), inner_outputs(atom, arm));
	}
	return expressions;
}

static void
add_tick(Stage *stage, Term *term, List *expressions)
{
	Tick *tick = palloc(sizeof(Tick));

	*tick = (Tick){term, mm_clock_uses(expressions, mm_atom_ids(term->atoms))};
	if (tick->uses != NIL)
		stage->ticks = lappend(stage->ticks, tick);
}

/* "shown" are the outputs of the term that the stage depends on. */
static void
add_linear_tick(Stage *stage, const Term *term, List *outputs, List *shown)
{
	add_tick(stage, mm_term(term->atoms, term->quals, outputs),
			 list_make3(term->quals, shown, all_expressions(term->atoms)));
}

/* An operator may have a choice among its rows, and choose otherwise in a probe. */
static bool
may_lead_on(Atom *atom, const Term *prefix)
{
	if (mm_is_dependent(atom))
		foreach_item(Atom, inner, mm_all_atoms(&(Term){list_make1(atom)}))
			if (inner->kind != ATOM_LEFT && inner->kind != ATOM_INPUT)
				return false;
	return !mm_reads_instant(all_expressions(list_make1(atom))) &&
		   bms_is_subset(mm_atom_references(atom), mm_atom_ids(prefix->atoms));
}

static void
add_dependent_ticks(Stage *stage, const Term *outer, const Term *term, List *shown)
{
	Term *prefix =
		mm_term(list_copy(outer->atoms), list_copy(outer->quals), outer->outputs);
	List *expressions = list_make2(term->quals, shown);

	check_stack_depth();
	foreach_item(Atom, atom, term->atoms)
	{
		if (may_lead_on(atom, prefix))
			prefix->atoms = lappend(prefix->atoms, atom);
		expressions = lappend(expressions, mm_is_dependent(atom)
											   ? own_expressions(atom)
											   : all_expressions(list_make1(atom)));
	}
	foreach_item(Node, qual, mm_quals_within(term->quals, mm_atom_ids(prefix->atoms)))
		if (!mm_reads_instant(qual))
			prefix->quals = lappend(prefix->quals, qual);
	add_tick(stage, prefix, expressions);

	foreach_item(Atom, atom, term->atoms)
		foreach_item(Term, inner, mm_is_dependent(atom) ? mm_atom_terms(atom) : NIL)
			add_dependent_ticks(stage, prefix, inner, inner_outputs(atom, inner));
}

static void
add_driver_ticks(Stage *stage)
{
	const Term *term = linitial(stage->arms);
	const Term *driver = stage->driver;

	add_linear_tick(stage, driver, driver->outputs, driver->outputs);
	add_dependent_ticks(stage, driver,
						mm_term(list_difference_ptr(term->atoms, driver->atoms),
								list_difference_ptr(term->quals, driver->quals), NIL),
						term->outputs);
}

/* The arguments of aggregates and windows have had their uses moved into the rows. */
static void
add_operator_ticks(Program *program, Stage *stage, const Atom *atom)
{
	if (mm_reads_instant(own_expressions(atom)))
		mm_refuse(program, "the clock decides a LIMIT, an OFFSET, a window frame or the "
						   "fraction of a percentile; use a constant there");
	foreach_item(Term, arm, atom->rows->arms)
		add_linear_tick(stage, arm,
						stage->rule != RULE_KEYED ? arm->outputs : mm_arm_keys(atom, arm),
						inner_outputs(atom, arm));
}

/* Whether the input has fewer rows than the sources, as far as its stages can tell. */
static bool
is_summary(const Input *input)
{
	const Atom *atom = input->stage ? mm_stage_operator(input->stage) : NULL;

	check_stack_depth();
	if (atom != NULL && (atom->kind == ATOM_AGGREGATE || mm_picks_rows(atom) ||
						 input->stage->leading != NULL))
		return true;
	foreach_item(List, arm, input->stage ? mm_stage_inputs(input->stage) : NIL)
		foreach_item(Input, inner, arm)
			if (inner != input && is_summary(inner))
				return true;
	return false;
}

/* A calendar has no inputs, but its joins are redone for each row that moves. */
static bool
is_unrounded_calendar(const Program *program, const Stage *stage, const Tick *tick)
{
	if (stage->rule != RULE_LINEAR || stage == llast(program->stages) ||
		program->inputs == NIL ||
		mm_moves_in_steps(
			(Node *) list_make2(tick->term->outputs, all_expressions(tick->term->atoms))))
		return false;
	foreach_item(Node, output, tick->term->outputs)
		if (!mm_is_rounded(output) && mm_is_time(exprType(output)))
			return true;
	return false;
}

static bool
spans_sources(const Program *program, const Stage *stage, const Tick *tick)
{
	bool has_inputs = false;

	foreach_item(Atom, atom, tick->term->atoms)
	{
		if (atom->kind == ATOM_INPUT && !mm_is_single_row(atom) &&
			is_summary(atom->input))
			return false;
		has_inputs |= atom->kind == ATOM_INPUT && !mm_is_single_row(atom);
	}
	return has_inputs ||
		   (!mm_stage_has_inputs(stage) && is_unrounded_calendar(program, stage, tick));
}

static const char *
place_of(const Program *program, const Stage *stage, const Tick *tick,
		 const Node *reading)
{
	if (stage->rule == RULE_LINEAR && stage == llast(program->stages))
		foreach_item(Node, output, tick->term->outputs)
			if (list_member(mm_clock_readings(output), reading))
				return psprintf(
					"column \"%s\" of every row",
					((Column *) list_nth(stage->stored, item_index(output)))->name);
	return "every row";
}

/* A Tick sees no comparison with a column that its own atoms do not have. */
static bool
is_only_compared(const Stage *stage, const Node *reading)
{
	foreach_item(Term, arm, stage->arms)
		if (list_member(mm_clock_uses(list_make3(arm->quals, arm->outputs,
												 all_expressions(arm->atoms)),
									  mm_atom_ids(mm_all_atoms(arm))),
						reading))
			return false;
	return true;
}

/* Computing all the rows again at each refresh is a full refresh, and is called one. */
static void
check_readings(Program *program, const Stage *stage, const Tick *tick)
{
	foreach_item(Node, use, tick->uses)
	{
		if (!tick->spans_sources || !mm_is_reading(use) || mm_moves_in_steps(use))
			continue;
		if (is_only_compared(stage, use))
			mm_refuse(
				program,
				"now() or the like is compared with a value that a subquery computes "
				"for each row; select that value, and compare it outside the subquery");
		else
			mm_refuse(program,
					  psprintf("now() or the like is used outside a comparison, so the "
							   "clock changes %s at each refresh; round it, as "
							   "current_date does, or move that part to a VIEW model",
							   place_of(program, stage, tick, use)));
	}
}

void
mm_find_ticks(Program *program)
{
	foreach_item(Stage, stage, program->stages)
	{
		if (stage->driver != NULL)
			add_driver_ticks(stage);
		else if (mm_stage_operator(stage) != NULL)
			add_operator_ticks(program, stage, mm_stage_operator(stage));
		else
			foreach_item(Term, arm, stage->arms)
				add_linear_tick(stage, arm, arm->outputs, arm->outputs);

		foreach_item(Tick, tick, stage->ticks)
		{
			tick->spans_sources = spans_sources(program, stage, tick);
			check_readings(program, stage, tick);
		}
	}
}
