/*
 * term.h
 *		The algebra that queries are translated into.
 *
 * A Term joins its atoms, filters by its quals and projects its outputs.  An
 * atom is a set of rows, which may depend on the atoms before it and on those
 * of enclosing terms, as if everything were LATERAL.  Outer joins and
 * subqueries are thus all one thing: an atom that depends on a driving row.
 *
 * Expressions are PostgreSQL's own nodes, in which a Var's varno is the id of
 * an atom, at whatever depth.  They are never changed in place.
 */
#ifndef MM_TERM_H
#define MM_TERM_H

#include "delta/algebra/stage.h"

struct Term
{
	List *atoms;
	List *quals;
	List *outputs;
	bool ordered; /* it came with an ORDER BY, which it has lost */
};

typedef enum AtomKind
{
	ATOM_INPUT,

	/* Made from "values" alone */
	ATOM_FUNCTIONS, /* RangeTblFunctions, as in ROWS FROM */
	ATOM_SETS,		/* set-returning calls, as in a select list */
	ATOM_RECORD,	/* one row with one record, of these TargetEntries */

	/* Made from "arms" */
	ATOM_UNION,	 /* all their rows */
	ATOM_LEFT,	 /* the rows of the only arm, or else one of NULLs */
	ATOM_EXISTS, /* one row, which says whether the only arm has any */

	/* Operators: "values", an expression for each column, over the atom "rows" */
	ATOM_AGGREGATE, /* by "keys" */
	ATOM_WINDOW,	/* partitioned by "keys" */
	ATOM_FIRST,		/* in "order", for each value of "keys" */
	ATOM_LIMIT,		/* in "order"; "bounds" are the count and the offset */
	ATOM_SCALAR,	/* one row, as from a scalar subquery */
	ATOM_ARRAY		/* one row, as from ARRAY(subquery) in "order" */
} AtomKind;

/* A WindowFunc's winref is its index; "bounds" has the offsets of each in turn. */
typedef struct Window
{
	List *order;
	int frame;
	Oid in_range[2]; /* for the offsets of a RANGE */
} Window;

struct Atom
{
	int id;
	AtomKind kind;
	List *columns;
	Bitmapset *used;

	Input *input;
	List *arms;
	Atom *rows; /* a union */
	List *values;
	List *keys; /* Keys among the columns of "rows" */
	List *order;
	List *bounds;
	List *windows;

	bool with_ordinality;
	bool with_ties;
	bool is_by_bucket; /* an aggregate that buckets.c has made */
	bool is_outermost; /* a LIMIT that ends the whole query */
	bool is_filter;	   /* an EXISTS that appears once, as a qual or the negation of one */

	/* For an input, in one statement only: a condition to look its rows up by */
	const char *search_condition;

	/* For a union, in one statement only: a query for those of its rows that matter */
	const char *narrowed;

	/* For an input of one row that is only compared with; see crossing.c */
	Atom *second_copy;
	List *crossings;
};

/* Says what each Var becomes. */
typedef Node *(*VarRewriter)(Var *var, void *arg);

/* The copies made so far, so that terms copied in turn refer to one another. */
typedef struct Renaming
{
	Program *program;
	List *originals;
	List *copies;
} Renaming;

/* Only the first reason is kept.  Work can go on, but its result is not used. */
extern void mm_refuse(Program *program, const char *reason);

extern Term *mm_term(List *atoms, List *quals, List *outputs);
extern Atom *mm_atom(Program *program, AtomKind kind);
extern Atom *mm_atom_by_id(const Program *program, int id);
extern Atom *mm_input_atom(Program *program, Input *input);
extern Input *mm_input(Program *program, List *columns);

/* An atom whose columns are the outputs of the first arm. */
extern Atom *mm_arms_atom(Program *program, AtomKind kind, List *arms);

/* An operator with no columns yet, over the outputs of a term. */
extern Atom *mm_operator(Program *program, AtomKind kind, Term *rows);

extern Column *mm_expression_column(const Node *expression, int number);
extern List *mm_expression_columns(List *expressions);
extern Var *mm_add_column(Atom *atom, const Node *like);
extern Var *mm_column_var(const Atom *atom, int column);
extern List *mm_column_vars(const Atom *atom);

/* The column that has this expression, added if need be. */
extern Var *mm_operator_column(Atom *atom, Node *value);
extern Var *mm_export(Atom *sole_arm_union, Node *output);

/* The expression over columns of that union: one for each Var and use of the clock. */
extern Node *mm_export_vars(Atom *sole_arm_union, Node *expression);

/* The terms directly inside an atom. */
extern List *mm_atom_terms(const Atom *atom);

/* The keys of an operator, as expressions in one arm of its rows. */
extern List *mm_arm_keys(const Atom *atom, const Term *arm);

/* These go to any depth. */
extern List *mm_all_atoms(const Term *term);
extern List *mm_all_quals(const Term *term);
extern List *mm_all_expressions(const Term *term);
extern List *mm_all_vars(const Term *term);

extern List *mm_expression_vars(const void *expression);

/* The ids of the atoms that something refers to without containing them. */
extern Bitmapset *mm_expression_references(const void *expression);
extern Bitmapset *mm_term_references(const Term *term);
extern Bitmapset *mm_atom_references(Atom *atom);

extern Bitmapset *mm_atom_ids(List *atoms);

/* Those that refer to no other atoms than these. */
extern List *mm_quals_within(List *quals, const Bitmapset *atoms);

extern bool mm_has_inputs(Atom *atom);
extern bool mm_is_single_row(const Atom *atom);

/* Whether it has inputs without being one, and so cannot stay in a linear term. */
extern bool mm_is_dependent(Atom *atom);

/* Whether it makes rows out of nothing, as generate_series or VALUES can. */
extern bool mm_is_generator(Atom *atom);

/* Whether it is an operator that makes one value of a subquery. */
extern bool mm_is_subquery_value(const Atom *atom);

/* Whether it is an operator that passes on some of its rows as they are. */
extern bool mm_picks_rows(const Atom *atom);

extern Node *mm_rewrite(Node *expression, VarRewriter rewriter, void *arg);
extern void mm_rewrite_term(Term *term, VarRewriter rewriter, void *arg);

/* Passes each list of expressions in the term, at any depth, through a tree mutator. */
extern void mm_map_expressions(Term *term, Node *(*mutator)(Node *node, void *arg),
							   void *arg);

/* Replaces the Vars of an atom by the expressions for its columns. */
extern Node *mm_substitute(Node *expression, const Atom *atom, List *values);
extern void mm_substitute_in_term(Term *term, const Atom *atom, List *values);

/* With atoms of its own.  A NULL renaming stands for a new one. */
extern Term *mm_copy_term(Program *program, Term *term, Renaming *renaming);

#endif
