/*
 * cut.c
 *		Cutting a Term into stages.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/large.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/decorrelate.h"
#include "delta/cut/narrow.h"
#include "delta/cut/ordered.h"
#include "delta/cut/padding.h"
#include "query/instant.h"

/* A shared term with more atoms is stored, or its copies could multiply. */
#define MAX_SHARED_ATOMS 12

/* A union with more is stored before it is joined, or a change would be joined to each.
 */
#define MAX_JOINED_ATOMS 40

static void cut_atoms(Program *program, Term *term);

static void
describe_result(Stage *stage, List *columns)
{
	Column *key = palloc(sizeof(Column));

	*key = (Column){KEY_COLUMN, INT8OID, -1, InvalidOid};
	stage->result->columns = lappend(columns, key);
}

Stage *
mm_stage(Program *program, Rule rule, List *arms)
{
	Stage *stage = palloc0(sizeof(Stage));
	List *columns = mm_expression_columns(((Term *) linitial(arms))->outputs);

	/*
	 * If one arm gives varchar(5) and another varchar(9), the column can promise
	 * neither length.  So it keeps a type modifier only if every arm has the same.
	 */
	foreach_item(Term, arm, arms)
		foreach_item(Column, column, mm_expression_columns(arm->outputs))
		{
			Column *common = list_nth(columns, item_index(column));

			if (column->type != common->type)
				common->type = getBaseType(common->type);
			if (column->typmod != common->typmod)
				common->typmod = -1;
		}
	stage->rule = rule;
	stage->arms = arms;
	stage->result = mm_input(program, NIL);
	stage->result->stage = stage;
	describe_result(stage, columns);
	return stage;
}

Stage *
mm_operator_stage(Program *program, Rule rule, Atom *atom, List *outputs)
{
	Stage *stage =
		mm_stage(program, rule, list_make1(mm_term(list_make1(atom), NIL, outputs)));

	foreach_item(Key, key, atom->keys)
		stage->key_values = lappend(
			stage->key_values,
			mm_operator_column(atom, (Node *) mm_column_var(atom->rows, key->column)));
	stage->single_row =
		mm_is_subquery_value(atom) || (atom->kind == ATOM_AGGREGATE && atom->keys == NIL);
	return stage;
}

void
mm_become_input(Atom *atom, Input *input)
{
	*atom = (Atom){
		.id = atom->id, .kind = ATOM_INPUT, .columns = input->columns, .input = input};
}

static Term *
read_all(Program *program, Input *input)
{
	Atom *atom = mm_input_atom(program, input);

	return mm_term(list_make1(atom), NIL, list_delete_last(mm_column_vars(atom)));
}

Input *
mm_copy_stage(Program *program, Input *input)
{
	return mm_stage(program, RULE_LINEAR, list_make1(read_all(program, input)))->result;
}

/* The stage that the term alone reads, and is all that the term reads, or NULL. */
static Stage *
private_stage(const Term *term)
{
	const Atom *atom = list_length(term->atoms) == 1 ? linitial(term->atoms) : NULL;

	if (atom == NULL || atom->kind != ATOM_INPUT || atom->input->stage == NULL ||
		atom->input->stage->shared)
		return NULL;
	return atom->input->stage;
}

/*
 * Has a stage do the filtering and projecting of the term above it, which saves
 * storing both.  Totals and slides must keep the rows that a filter would drop, and
 * what the clock decides must be found again without redoing the stage.
 */
static void
absorb(Term *term)
{
	Stage *stage = private_stage(term);
	Atom *atom;
	Term *arm;

	if (stage == NULL || stage->rule == RULE_LINEAR ||
		((stage->rule == RULE_TOTALS || stage->rule == RULE_SLIDING) &&
		 term->quals != NIL) ||
		!bms_is_empty(mm_term_references(term)) ||
		mm_reads_instant(list_make2(term->quals, term->outputs)))
		return;
	atom = linitial(term->atoms);
	arm = linitial(stage->arms);
	stage->single_row &= term->quals == NIL;
	arm->quals = list_concat(
		arm->quals, (List *) mm_substitute((Node *) term->quals, atom, arm->outputs));
	arm->outputs = (List *) mm_substitute((Node *) term->outputs, atom, arm->outputs);
	describe_result(stage, mm_expression_columns(arm->outputs));
	atom->columns = stage->result->columns;
	term->quals = NIL;
	term->outputs = list_delete_last(mm_column_vars(atom));
}

static List *
linear_arms(Program *program, List *terms)
{
	List *arms = NIL;

	foreach_item(Term, term, terms)
		arms = list_concat(arms, mm_linear_terms(program, term));
	return arms;
}

static Input *
store_linear(Program *program, List *arms)
{
	Term *first = linitial(arms);
	Stage *stage = list_length(arms) == 1 ? private_stage(first) : NULL;

	if (stage != NULL && first->quals == NIL &&
		equal(first->outputs, list_delete_last(mm_column_vars(linitial(first->atoms)))))
		return stage->result;
	return mm_stage(program, RULE_LINEAR, arms)->result;
}

Input *
mm_materialize(Program *program, List *terms)
{
	return store_linear(program, linear_arms(program, terms));
}

void
mm_linearize_rows(Program *program, Atom *atom)
{
	atom->rows->arms = linear_arms(program, atom->rows->arms);
}

const char *
mm_whole_source(const Term *term)
{
	foreach_item(Atom, atom, term->atoms)
	{
		const Input *input = atom->input;

		if (input != NULL && (input->stage == NULL || input->stage->as_large_as != NULL))
			return input->stage ? input->stage->as_large_as : input->table;
	}
	return NULL;
}

/*
 * If the keys are all constants, as with no PARTITION BY, there is one group, and any
 * change would reread the term's sources whole.  Refuses if it has one.
 */
void
mm_refuse_whole_source(Program *program, const Term *term, List *keys,
					   const char *construct)
{
	if (mm_expression_vars(keys) == NIL && mm_whole_source(term) != NULL)
		mm_refuse(program, psprintf("%s needs all the rows of %s after any change",
									construct, mm_whole_source(term)));
}

static const char *
operator_name(const Atom *atom)
{
	switch (atom->kind)
	{
		case ATOM_WINDOW:
			return "a window function with no PARTITION BY, unless it is rank, row_number, "
				   "lag, lead, a running total or a constant frame over plain sort keys,";
		case ATOM_FIRST:
			return "with no ORDER BY on plain values, DISTINCT ON a constant";
		case ATOM_LIMIT:
			return "OFFSET with no LIMIT, or LIMIT with no ORDER BY on plain values,";
		default:
			return "an aggregate with no GROUP BY and no running total";
	}
}

/*
 * An operator with no key rereads all its rows after any change.  That is refused
 * before they are stored, since rereading a copy of a source is a full refresh too.
 * A key that is constant in some arms only, such as an outer join's NULL padding,
 * still divides the rows into groups.
 */
static void
check_keys(Program *program, const Atom *atom)
{
	List *keys = NIL;

	foreach_item(Term, arm, atom->rows->arms)
		keys = list_concat(keys, mm_arm_keys(atom, arm));
	foreach_item(Term, arm, atom->rows->arms)
		mm_refuse_whole_source(program, arm, keys, operator_name(atom));
}

Input *
mm_store_rows(Program *program, Atom *atom)
{
	Input *rows = store_linear(program, atom->rows->arms);

	atom->rows->arms = list_make1(read_all(program, rows));
	return rows;
}

/*
 * A subquery's value, or a LIMIT that no index serves, rereads its rows from where they
 * are stored.  If that LIMIT over one table is the whole query, a full refresh does the
 * same without a copy.
 */
static Input *
stage_whole_groups(Program *program, Atom *atom, RankBound bound)
{
	Term *first = linitial(atom->rows->arms);
	Stage *stage;

	if (atom->is_outermost && list_length(atom->rows->arms) == 1 &&
		list_length(first->atoms) == 1)
		mm_refuse_whole_source(program, first, NIL, operator_name(atom));
	if (atom->kind != ATOM_LIMIT && !mm_is_subquery_value(atom))
		check_keys(program, atom);
	else
	{
		Input *rows = mm_store_rows(program, atom);

		if (atom->kind == ATOM_SCALAR && rows->stage->single_row)
			return rows;
	}
	stage = mm_operator_stage(program, RULE_KEYED, atom, mm_column_vars(atom));
	mm_apply_rank_bound(stage, bound);
	return stage->result;
}

static void
part_outer_joins(Program *program, Atom *aggregate)
{
	List *arms = NIL;

	foreach_item(Term, arm, aggregate->rows->arms)
	{
		mm_narrow(program, arm);
		if (mm_has_sole_outer_join(arm))
		{
			cut_atoms(program, arm);
			arms = list_concat(arms, mm_part_padding(program, arm));
		}
		else
			arms = lappend(arms, arm);
	}
	aggregate->rows->arms = arms;
}

/* "quals" are those of the term that the operator is in. */
static Input *
stage_operator(Program *program, const Atom *original, List *quals)
{
	Atom *atom = mm_atom(program, original->kind);
	int id = atom->id;
	RankBound bound = mm_rank_bound(original, quals);
	Stage *stage;

	*atom = *original;
	atom->id = id;
	if (atom->kind == ATOM_AGGREGATE && mm_only_adds_up(atom))
		part_outer_joins(program, atom);
	if (atom->kind == ATOM_AGGREGATE)
		mm_spread_over_buckets(program, atom);
	if (atom->kind == ATOM_AGGREGATE && (stage = mm_totals_stage(program, atom)) != NULL)
		return stage->result;

	mm_linearize_rows(program, atom);
	if ((stage = mm_leading_stage(program, atom, bound)) != NULL ||
		(stage = mm_sliding_stage(program, atom)) != NULL ||
		(stage = mm_percentile_stage(program, atom)) != NULL)
		return stage->result;
	return stage_whole_groups(program, atom, bound);
}

/*
 * An EXISTS is stored as a count, so that its stage hands on a change only when the
 * count reaches or leaves zero.
 */
static Input *
stage_exists(Program *program, const Atom *atom)
{
	Atom *counter = mm_operator(program, ATOM_AGGREGATE, linitial(atom->arms));
	Var *count =
		mm_operator_column(counter, mm_aggregate_call(F_COUNT_, INT8OID, NIL, NULL));

	return mm_materialize(
		program, list_make1(mm_term(list_make1(counter), NIL,
									list_make1(mm_is_positive((Node *) count)))));
}

static void
cut_atom(Program *program, Atom *atom, List *quals)
{
	if (atom->kind == ATOM_INPUT || !mm_has_inputs(atom))
		return;
	mm_decorrelate(program, atom);
	if (atom->kind == ATOM_LEFT || !bms_is_empty(mm_atom_references(atom)))
		foreach_item(Term, inner, mm_atom_terms(atom))
			cut_atoms(program, inner);
	else if (atom->kind == ATOM_UNION)
		mm_become_input(atom, mm_materialize(program, atom->arms));
	else if (atom->kind == ATOM_EXISTS)
		mm_become_input(atom, stage_exists(program, atom));
	else
		mm_become_input(atom, stage_operator(program, atom, quals));
}

static void
cut_atoms(Program *program, Term *term)
{
	check_stack_depth();
	mm_narrow(program, term);
	foreach_item(Atom, atom, term->atoms)
	{
		mm_store_calendar(program, term, atom);
		cut_atom(program, atom, term->quals);
	}
}

/* The first union, unless copies of the term for its arms would cost more than storing
 * it. */
static Atom *
unstored_union(const Term *term)
{
	Atom *found = NULL;
	bool is_joined = false;

	foreach_item(Atom, atom, term->atoms)
	{
		if (!mm_has_inputs(atom))
			continue;
		if (atom->kind == ATOM_LEFT || !bms_is_empty(mm_atom_references(atom)))
			return NULL;
		if (found == NULL && atom->kind == ATOM_UNION)
			found = atom;
		else
			is_joined = true;
	}
	if (found != NULL && is_joined &&
		(list_length(term->atoms) > MAX_SHARED_ATOMS ||
		 list_length(mm_all_atoms(&(Term){list_make1(found)})) > MAX_JOINED_ATOMS))
		return NULL;
	return found;
}

/*
 * A copy of the term for each arm of its union, with that arm in the union's place.
 * The other atoms are cut first, so that the copies share their stages.
 */
static List *
distribute(Program *program, Term *term, Atom *atom)
{
	List *terms = NIL;

	term->atoms = list_delete_ptr(term->atoms, atom);
	foreach_item(Atom, other, term->atoms)
		cut_atom(program, other, term->quals);
	foreach_item(Term, arm, atom->arms)
	{
		Term *copy = mm_copy_term(program, term, NULL);

		mm_substitute_in_term(copy, atom, mm_outputs_for(program, arm, term));
		copy->atoms = list_concat_copy(arm->atoms, copy->atoms);
		copy->quals = list_concat_copy(arm->quals, copy->quals);
		terms = lappend(terms, copy);
	}
	return terms;
}

static void
linearize(Program *program, Term *term)
{
	cut_atoms(program, term);
	mm_stage_dependents(program, term);
	absorb(term);
}

List *
mm_linear_terms(Program *program, Term *term)
{
	Atom *atom;

	check_stack_depth();
	mm_narrow(program, term);
	atom = unstored_union(term);
	if (atom != NULL)
		return linear_arms(program, distribute(program, term, atom));
	linearize(program, term);
	return list_make1(term);
}

void
mm_share(Program *program, Term *term)
{
	bool ordered = term->ordered;

	if (!bms_is_empty(mm_term_references(term)))
	{
		cut_atoms(program, term);
		return;
	}
	linearize(program, term);
	if (list_length(term->atoms) > MAX_SHARED_ATOMS)
		*term = *read_all(
			program, store_linear(program, list_make1(mm_term(term->atoms, term->quals,
															  term->outputs))));
	term->ordered = ordered;
}
