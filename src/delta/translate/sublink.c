/*
 * sublink.c
 *		Subqueries in expressions, and the conditions that hold them.
 *
 * ANY and ALL become EXISTS, so that a change to the subquery leads to the
 * rows that it is compared with.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/translate/translate.h"
#include "query/instant.h"

/* "Some row passes the test", in three-valued logic. */
typedef struct Quantifier
{
	Node *is_true;
	List *unknown_if; /* any of these holds, and it is not true; NIL if nobody asked */
} Quantifier;

static Node *
negation(Node *expression)
{
	return (Node *) make_notclause((Expr *) expression);
}

Node *
mm_add_exists(Program *program, Term *term, Term *subquery, bool is_filter)
{
	Atom *atom = mm_atom(program, ATOM_EXISTS);

	subquery->outputs = NIL;
	atom->arms = list_make1(subquery);
	atom->is_filter = is_filter;
	term->atoms = lappend(term->atoms, atom);
	return (Node *) mm_add_column(atom, makeBoolConst(true, false));
}

static Node *
translate_test(Scope *scope, SubLink *sublink, const Term *subquery)
{
	List *outer = scope->parameters;
	Node *test;

	scope->parameters = subquery->outputs;
	test = mm_translate(sublink->testexpr, scope);
	scope->parameters = outer;
	return test;
}

/* Whether a copy of the subquery has a row for which the condition holds. */
static Node *
has_row(Scope *scope, const Term *subquery, Node *condition, bool is_filter)
{
	List *quals =
		list_concat_copy(subquery->quals, make_ands_implicit((Expr *) condition));

	return mm_add_exists(
		scope->program, scope->term,
		mm_copy_term(scope->program, mm_term(subquery->atoms, quals, NIL), NULL),
		is_filter);
}

/*
 * A plain comparison is unknown when either side is NULL, which can be asked
 * of the subquery once for all rows.
 */
static List *
unknown_comparison(Scope *scope, const Term *subquery, Node *test)
{
	Node *null_inside = mm_null_test(get_rightop(test), IS_NULL);
	Node *null_outside = mm_null_test(get_leftop(test), IS_NULL);

	return list_make2(has_row(scope, subquery, null_inside, false),
					  mm_and(null_outside, has_row(scope, subquery, NULL, false)));
}

/*
 * Rows compare as unknown only if their first fields are equal or one of those
 * is NULL.  An index finds each of the three, and the last two are seldom asked.
 */
static List *
unknown_rows(Scope *scope, const Term *subquery, Node *test, bool is_filter)
{
	Node *first = linitial(((BoolExpr *) test)->args);
	Node *unknown = mm_null_test(test, IS_NULL);
	Node *null_inside = mm_null_test(get_rightop(first), IS_NULL);
	Node *null_outside = mm_null_test(get_leftop(first), IS_NULL);
	List *ways = list_make1(has_row(scope, subquery, mm_and(first, unknown), is_filter));
	Node *has_null = has_row(scope, subquery, null_inside, false);

	ways = lappend(ways, mm_and(has_null, has_row(scope, subquery,
												  mm_and(null_inside, unknown), false)));
	return lappend(
		ways, mm_and(null_outside,
					 has_row(scope, subquery, mm_and(null_outside, unknown), false)));
}

static List *
unknown_ways(Scope *scope, const Term *subquery, Node *test, bool is_filter)
{
	if (mm_is_equality(test) || mm_is_inequality(test))
		return unknown_comparison(scope, subquery, test);
	if (is_andclause(test) && mm_is_equality(linitial(((BoolExpr *) test)->args)))
		return unknown_rows(scope, subquery, test, is_filter);
	return list_make1(has_row(scope, subquery, mm_null_test(test, IS_NULL), false));
}

/* For ALL, the test is the opposite one. */
static Quantifier
quantify(Scope *scope, SubLink *sublink, bool needs_unknown, bool is_filter)
{
	Term *subquery = mm_translate_visible((Query *) sublink->subselect, scope);
	Quantifier quantifier = {NULL, NIL};
	Node *test;

	/* Before the test ties it to the outer row, its own subqueries can have a stage. */
	mm_share(scope->program, subquery);
	test = translate_test(scope, sublink, subquery);
	if (sublink->subLinkType == ALL_SUBLINK)
		test = negate_clause(test);
	if (needs_unknown)
		quantifier.unknown_if = unknown_ways(scope, subquery, test, is_filter);
	subquery->quals = list_concat(subquery->quals, make_ands_implicit((Expr *) test));
	quantifier.is_true = mm_add_exists(scope->program, scope->term, subquery, is_filter);
	return quantifier;
}

static Node *
translate_quantified(Scope *scope, SubLink *sublink)
{
	Quantifier quantifier = quantify(scope, sublink, true, false);
	Node *unknown =
		mm_and((Node *) make_orclause(quantifier.unknown_if), makeBoolConst(false, true));
	Node *any = (Node *) make_orclause(list_make2(quantifier.is_true, unknown));

	return sublink->subLinkType == ALL_SUBLINK ? negation(any) : any;
}

static Node *
translate_value(Scope *scope, SubLink *sublink)
{
	Query *query = (Query *) sublink->subselect;
	bool is_array = sublink->subLinkType == ARRAY_SUBLINK;
	Term *subquery =
		is_array ? mm_translate_query(query, scope) : mm_translate_visible(query, scope);
	Atom *atom;

	if (sublink->subLinkType == ROWCOMPARE_SUBLINK)
		subquery->outputs = list_make1(translate_test(scope, sublink, subquery));

	/* (SELECT now() - '1 day') is written to have the server compute it once. */
	if (!is_array && subquery->atoms == NIL && subquery->quals == NIL &&
		mm_reads_instant(subquery->outputs))
		return linitial(subquery->outputs);
	if (is_array && subquery->ordered && query->sortClause == NIL)
		mm_refuse(scope->program,
				  "ARRAY() relies on the ORDER BY of a subquery within it");
	atom = mm_operator(scope->program, is_array ? ATOM_ARRAY : ATOM_SCALAR, subquery);
	atom->values = list_make1(mm_column_var(atom->rows, 1));
	atom->order =
		is_array ? mm_translate_keys(query->sortClause, query->targetList) : NIL;
	scope->term->atoms = lappend(scope->term->atoms, atom);
	return (Node *) mm_add_column(atom, (Node *) sublink);
}

static Node *
translate_exists(Scope *scope, SubLink *sublink, bool is_filter)
{
	Term *subquery = mm_translate_query((Query *) sublink->subselect, scope);

	return mm_add_exists(scope->program, scope->term, subquery, is_filter);
}

Node *
mm_translate_sublink(Scope *scope, SubLink *sublink)
{
	switch (sublink->subLinkType)
	{
		case EXISTS_SUBLINK:
			return translate_exists(scope, sublink, false);
		case ANY_SUBLINK:
		case ALL_SUBLINK:
			return translate_quantified(scope, sublink);
		default:
			return translate_value(scope, sublink);
	}
}

/* The quals for a subquery that is a whole condition, or NIL if it is no such thing. */
static List *
translate_filter(Scope *scope, Node *condition, bool negated)
{
	SubLink *sublink = (SubLink *) condition;
	Quantifier quantifier;
	List *quals;

	if (mm_is_grouping_key(scope, condition))
		return NIL;
	if (is_notclause(condition))
		return translate_filter(scope, (Node *) get_notclausearg(condition), !negated);
	if (!IsA(condition, SubLink))
		return NIL;
	if (sublink->subLinkType == EXISTS_SUBLINK)
	{
		Node *exists = translate_exists(scope, sublink, true);

		return list_make1(negated ? negation(exists) : exists);
	}
	if (sublink->subLinkType != ANY_SUBLINK && sublink->subLinkType != ALL_SUBLINK)
		return NIL;

	negated ^= sublink->subLinkType == ALL_SUBLINK;
	quantifier = quantify(scope, sublink, negated, true);
	quals = list_make1(negated ? negation(quantifier.is_true) : quantifier.is_true);
	foreach_item(Node, way, quantifier.unknown_if)
		quals = lappend(quals, negation(way));
	return quals;
}

/*
 * Each part of a conjunction is a qual of its own, and so is whatever the
 * branches of a disjunction have in common, which is often the join condition.
 */
void
mm_translate_condition(Scope *scope, Node *condition)
{
	List *quals;

	if (condition == NULL)
		return;
	if (is_andclause(condition) && !mm_is_grouping_key(scope, condition))
	{
		foreach_item(Node, part, ((BoolExpr *) condition)->args)
			mm_translate_condition(scope, part);
		return;
	}
	quals = translate_filter(scope, condition, false);
	if (quals == NIL)
		quals = make_ands_implicit(
			canonicalize_qual((Expr *) mm_translate(condition, scope), false));
	scope->term->quals = list_concat(scope->term->quals, quals);
}
