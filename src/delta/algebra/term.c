/*
 * term.c
 *		Making, searching, rewriting and copying terms.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/clock.h"
#include "delta/algebra/term.h"

/* Copies can double with every level of a query. */
#define MAX_ATOMS 5000

typedef struct Rewriting
{
	VarRewriter rewriter;
	void *arg;
} Rewriting;

typedef struct Export
{
	Atom *atom;
	List *clock_uses;
} Export;

typedef struct Substitution
{
	int atom;
	List *values;
} Substitution;

void
mm_refuse(Program *program, const char *reason)
{
	if (program->refusal == NULL)
		program->refusal = pstrdup(reason);
}

Term *
mm_term(List *atoms, List *quals, List *outputs)
{
	Term *term = palloc(sizeof(Term));

	*term = (Term){atoms, quals, outputs, false};
	return term;
}

Atom *
mm_atom(Program *program, AtomKind kind)
{
	Atom *atom = palloc0(sizeof(Atom));

	program->atoms = lappend(program->atoms, atom);
	atom->id = list_length(program->atoms);
	atom->kind = kind;
	return atom;
}

Atom *
mm_atom_by_id(const Program *program, int id)
{
	return list_nth(program->atoms, id - 1);
}

Input *
mm_input(Program *program, List *columns)
{
	Input *input = palloc0(sizeof(Input));

	input->id = program->input_count++;
	input->changes = psprintf("changes_%d", input->id + 1);
	input->columns = columns;
	return input;
}

Atom *
mm_input_atom(Program *program, Input *input)
{
	Atom *atom = mm_atom(program, ATOM_INPUT);

	atom->input = input;
	atom->columns = input->columns;
	return atom;
}

Atom *
mm_arms_atom(Program *program, AtomKind kind, List *arms)
{
	Atom *atom = mm_atom(program, kind);

	atom->arms = arms;
	atom->columns = mm_expression_columns(((Term *) linitial(arms))->outputs);
	return atom;
}

Atom *
mm_operator(Program *program, AtomKind kind, Term *rows)
{
	Atom *atom = mm_atom(program, kind);

	atom->rows = mm_arms_atom(program, ATOM_UNION, list_make1(rows));
	return atom;
}

/* An expression can lack a collation, but a column of a collatable type cannot. */
Column *
mm_expression_column(const Node *expression, int number)
{
	Column *column = palloc(sizeof(Column));

	*column = (Column){psprintf("c%d", number), exprType(expression),
					   exprTypmod(expression), exprCollation(expression)};
	if (!OidIsValid(column->collation))
		column->collation = get_typcollation(column->type);
	return column;
}

List *
mm_expression_columns(List *expressions)
{
	List *columns = NIL;

	foreach_item(Node, expression, expressions)
		columns = lappend(columns,
						  mm_expression_column(expression, item_index(expression) + 1));
	return columns;
}

Var *
mm_add_column(Atom *atom, const Node *like)
{
	int number = list_length(atom->columns) + 1;

	atom->columns = lappend(atom->columns, mm_expression_column(like, number));
	return mm_column_var(atom, number);
}

Var *
mm_column_var(const Atom *atom, int column)
{
	const Column *described = list_nth(atom->columns, column - 1);

	return makeVar(atom->id, (AttrNumber) column, described->type, described->typmod,
				   described->collation, 0);
}

List *
mm_column_vars(const Atom *atom)
{
	List *vars = NIL;

	for (int column = 1; column <= list_length(atom->columns); column++)
		vars = lappend(vars, mm_column_var(atom, column));
	return vars;
}

static Var *
find_column(Atom *atom, List **expressions, Node *wanted)
{
	foreach_item(Node, expression, *expressions)
		if (equal(expression, wanted))
			return mm_column_var(atom, item_index(expression) + 1);
	*expressions = lappend(*expressions, wanted);
	return mm_add_column(atom, wanted);
}

Var *
mm_operator_column(Atom *atom, Node *value)
{
	return find_column(atom, &atom->values, value);
}

Var *
mm_export(Atom *sole_arm_union, Node *output)
{
	return find_column(sole_arm_union,
					   &((Term *) linitial(sole_arm_union->arms))->outputs, output);
}

/* Only the rows of an operator can be had for two instants, so they read the clock. */
static Node *
export_part(Node *node, Export *export)
{
	if (node != NULL && (IsA(node, Var) || list_member(export->clock_uses, node)))
		return (Node *) mm_export(export->atom, node);
	return expression_tree_mutator(node, export_part, export);
}

Node *
mm_export_vars(Atom *sole_arm_union, Node *expression)
{
	return export_part(
		expression,
		&(Export){sole_arm_union,
				  mm_clock_uses(expression, mm_expression_references(expression))});
}

List *
mm_atom_terms(const Atom *atom)
{
	return atom->rows != NULL ? atom->rows->arms : atom->arms;
}

List *
mm_arm_keys(const Atom *atom, const Term *arm)
{
	List *values = NIL;

	foreach_item(Key, key, atom->keys)
		values = lappend(values, list_nth(arm->outputs, key->column - 1));
	return values;
}

static List *
add_atoms(List *atoms, const Term *term)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	foreach_item(Atom, atom, term->atoms)
	{
		atoms = lappend(atoms, atom);
		if (atom->rows != NULL)
			atoms = lappend(atoms, atom->rows);
		foreach_item(Term, inner, mm_atom_terms(atom))
			atoms = add_atoms(atoms, inner);
	}
	return atoms;
}

List *
mm_all_atoms(const Term *term)
{
	return add_atoms(NIL, term);
}

static List *
all_terms(const Term *term)
{
	List *terms = list_make1(unconstify(Term *, term));

	foreach_item(Atom, atom, mm_all_atoms(term))
		terms = list_concat(terms, atom->arms);
	return terms;
}

List *
mm_all_quals(const Term *term)
{
	List *quals = NIL;

	foreach_item(Term, inner, all_terms(term))
		quals = list_concat(quals, inner->quals);
	return quals;
}

List *
mm_expression_vars(const void *expression)
{
	return pull_var_clause(unconstify(void *, expression),
						   PVC_RECURSE_AGGREGATES | PVC_RECURSE_WINDOWFUNCS);
}

List *
mm_all_expressions(const Term *term)
{
	List *expressions = NIL;

	foreach_item(Term, inner, all_terms(term))
		expressions = lappend(lappend(expressions, inner->quals), inner->outputs);
	foreach_item(Atom, atom, mm_all_atoms(term))
		expressions = lappend(lappend(expressions, atom->values), atom->bounds);
	return expressions;
}

List *
mm_all_vars(const Term *term)
{
	return mm_expression_vars(mm_all_expressions(term));
}

Bitmapset *
mm_expression_references(const void *expression)
{
	Bitmapset *ids = NULL;

	foreach_item(Var, var, mm_expression_vars(expression))
		ids = bms_add_member(ids, var->varno);
	return ids;
}

Bitmapset *
mm_atom_ids(List *atoms)
{
	Bitmapset *ids = NULL;

	foreach_item(Atom, atom, atoms)
		ids = bms_add_member(ids, atom->id);
	return ids;
}

Bitmapset *
mm_term_references(const Term *term)
{
	return bms_del_members(mm_expression_references(mm_all_vars(term)),
						   mm_atom_ids(mm_all_atoms(term)));
}

Bitmapset *
mm_atom_references(Atom *atom)
{
	return mm_term_references(&(Term){list_make1(atom)});
}

List *
mm_quals_within(List *quals, const Bitmapset *atoms)
{
	List *within = NIL;

	foreach_item(Node, qual, quals)
		if (bms_is_subset(mm_expression_references(qual), atoms))
			within = lappend(within, qual);
	return within;
}

bool
mm_has_inputs(Atom *atom)
{
	foreach_item(Atom, inner, mm_all_atoms(&(Term){list_make1(atom)}))
		if (inner->kind == ATOM_INPUT)
			return true;
	return false;
}

bool
mm_is_dependent(Atom *atom)
{
	return atom->kind != ATOM_INPUT && mm_has_inputs(atom);
}

bool
mm_is_generator(Atom *atom)
{
	return (atom->kind == ATOM_FUNCTIONS || atom->kind == ATOM_SETS ||
			atom->kind == ATOM_UNION) &&
		   !mm_has_inputs(atom) && bms_is_empty(mm_atom_references(atom));
}

bool
mm_is_single_row(const Atom *atom)
{
	return atom->kind == ATOM_INPUT && atom->input->stage != NULL &&
		   atom->input->stage->single_row;
}

bool
mm_is_subquery_value(const Atom *atom)
{
	return atom->kind == ATOM_SCALAR || atom->kind == ATOM_ARRAY;
}

bool
mm_picks_rows(const Atom *atom)
{
	return atom->kind == ATOM_LIMIT || atom->kind == ATOM_FIRST;
}

static Node *
rewrite_node(Node *node, void *arg)
{
	Rewriting *rewriting = arg;

	if (node != NULL && IsA(node, Var))
		return rewriting->rewriter((Var *) node, rewriting->arg);
	return expression_tree_mutator(node, rewrite_node, rewriting);
}

Node *
mm_rewrite(Node *expression, VarRewriter rewriter, void *arg)
{
	return rewrite_node(expression, &(Rewriting){rewriter, arg});
}

void
mm_map_expressions(Term *term, Node *(*mutator)(Node *node, void *arg), void *arg)
{
	foreach_item(Term, inner, all_terms(term))
	{
		inner->quals = (List *) mutator((Node *) inner->quals, arg);
		inner->outputs = (List *) mutator((Node *) inner->outputs, arg);
	}
	foreach_item(Atom, atom, mm_all_atoms(term))
	{
		atom->values = (List *) mutator((Node *) atom->values, arg);
		atom->bounds = (List *) mutator((Node *) atom->bounds, arg);
	}
}

void
mm_rewrite_term(Term *term, VarRewriter rewriter, void *arg)
{
	mm_map_expressions(term, rewrite_node, &(Rewriting){rewriter, arg});
}

static Node *
substitute_var(Var *var, void *arg)
{
	const Substitution *substitution = arg;

	if (var->varno != substitution->atom)
		return (Node *) var;
	return list_nth(substitution->values, var->varattno - 1);
}

Node *
mm_substitute(Node *expression, const Atom *atom, List *values)
{
	return mm_rewrite(expression, substitute_var, &(Substitution){atom->id, values});
}

void
mm_substitute_in_term(Term *term, const Atom *atom, List *values)
{
	mm_rewrite_term(term, substitute_var, &(Substitution){atom->id, values});
}

static Term *copy_structure(const Term *term, Renaming *renaming);

static Atom *
copy_atom(Atom *atom, Renaming *renaming)
{
	Atom *copy = mm_atom(renaming->program, atom->kind);
	int id = copy->id;

	*copy = *atom;
	copy->id = id;
	copy->columns = list_copy(atom->columns);
	copy->keys = list_copy(atom->keys);
	copy->rows = atom->rows ? copy_atom(atom->rows, renaming) : NULL;
	copy->arms = NIL;
	foreach_item(Term, arm, atom->arms)
		copy->arms = lappend(copy->arms, copy_structure(arm, renaming));
	if (atom->input != NULL && atom->input->stage != NULL)
		atom->input->stage->shared = true;
	renaming->originals = lappend_int(renaming->originals, atom->id);
	renaming->copies = lappend_int(renaming->copies, id);
	return copy;
}

static Term *
copy_structure(const Term *term, Renaming *renaming)
{
	Term *copy = palloc(sizeof(Term));

	check_stack_depth();
	*copy = *term;
	copy->atoms = NIL;
	foreach_item(Atom, atom, term->atoms)
		copy->atoms = lappend(copy->atoms, copy_atom(atom, renaming));
	return copy;
}

static Node *
rename_var(Var *var, void *arg)
{
	const Renaming *renaming = arg;

	for (int i = 0; i < list_length(renaming->originals); i++)
		if (list_nth_int(renaming->originals, i) == var->varno)
			return (Node *) makeVar(list_nth_int(renaming->copies, i), var->varattno,
									var->vartype, var->vartypmod, var->varcollid, 0);
	return (Node *) var;
}

Term *
mm_copy_term(Program *program, Term *term, Renaming *renaming)
{
	Renaming fresh = {program, NIL, NIL};
	Term *copy;

	if (list_length(program->atoms) > MAX_ATOMS)
		ereport(ERROR, (errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
						errmsg("query is too complex to be maintained incrementally")));
	renaming = renaming ? renaming : &fresh;
	copy = copy_structure(term, renaming);
	mm_rewrite_term(copy, rename_var, renaming);
	return copy;
}
