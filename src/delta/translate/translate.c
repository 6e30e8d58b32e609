/*
 * translate.c
 *		One level of a query, clause by clause in the order SQL applies them.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "common/compat.h"
#include "common/lists.h"
#include "delta/cut/cut.h"
#include "delta/translate/translate.h"

/* Their columns are the positions in the target list. */
List *
mm_translate_keys(List *clauses, List *target_list)
{
	List *keys = NIL;

	foreach_item(SortGroupClause, clause, clauses)
	{
		Key *key = palloc(sizeof(Key));

		*key = (Key){get_sortgroupclause_tle(clause, target_list)->resno, clause->eqop,
					 clause->sortop, clause->nulls_first};
		keys = lappend(keys, key);
	}
	return keys;
}

bool
mm_reads_one_item(const Scope *scope)
{
	List *from = scope->query->jointree->fromlist;

	return list_length(from) == 1 && IsA(linitial(from), RangeTblRef);
}

/* SQL does not promise that order, but short of a join PostgreSQL keeps it. */
void
mm_refuse_lost_order(Scope *scope, const char *construct)
{
	if (scope->reads_ordered && mm_reads_one_item(scope))
		mm_refuse(
			scope->program,
			psprintf("%s relies on the ORDER BY of a subquery, not on one of its own",
					 construct));
}

/* A field is selected along with the call, since an anonymous record has no names. */
static bool
is_set_call(const Node *node)
{
	if (IsA(node, FieldSelect))
		return is_set_call((Node *) ((const FieldSelect *) node)->arg);
	return (IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcretset) ||
		   (IsA(node, OpExpr) && ((const OpExpr *) node)->opretset);
}

static Node *
lift_sets(Node *node, Atom *atom)
{
	if (node != NULL && is_set_call(node))
		return (Node *) mm_operator_column(atom, node);
	return expression_tree_mutator(node, lift_sets, atom);
}

/* They share one atom, because calls in one list advance in step. */
List *
mm_lift_sets(Program *program, Term *term, List *expressions)
{
	Atom *atom;

	if (!expression_returns_set((Node *) expressions))
		return expressions;
	atom = mm_atom(program, ATOM_SETS);
	term->atoms = lappend(term->atoms, atom);
	return (List *) lift_sets((Node *) expressions, atom);
}

/* Gives the operator a column for each of its rows', and returns them. */
static Term *
pass_through(Atom *atom)
{
	atom->values = mm_column_vars(atom->rows);
	atom->columns = list_copy(atom->rows->columns);
	return mm_term(list_make1(atom), NIL, mm_column_vars(atom));
}

static Term *
apply_distinct(Scope *scope, Term *term)
{
	Query *query = scope->query;
	List *keys = mm_translate_keys(query->distinctClause, query->targetList);
	Atom *atom = mm_operator(scope->program,
							 query->hasDistinctOn ? ATOM_FIRST : ATOM_AGGREGATE, term);

	atom->keys = keys;
	if (query->hasDistinctOn)
		atom->order = mm_translate_keys(query->sortClause, query->targetList);

	/* The order matters only if there is a column besides the keys for it to pick. */
	if (query->hasDistinctOn && list_length(atom->order) <= list_length(keys) &&
		list_length(query->targetList) > list_length(keys))
		mm_refuse_lost_order(scope, "DISTINCT ON");
	return pass_through(atom);
}

/* LIMIT ALL and OFFSET 0 are written only to steer the planner. */
static Node *
translate_bound(Scope *scope, Node *bound, bool is_offset)
{
	Node *translated = mm_translate(bound, scope);
	Node *value = eval_const_expressions(NULL, translated);

	if (value != NULL && IsA(value, Const) &&
		(((Const *) value)->constisnull ||
		 (is_offset && DatumGetInt64(((Const *) value)->constvalue) == 0)))
		return NULL;
	return translated;
}

static Term *
apply_limit(Scope *scope, Term *term)
{
	Query *query = scope->query;
	Node *count;
	Node *offset;
	Atom *atom;

	/* For subqueries in the bounds, which the operator then depends on */
	scope->term = mm_term(NIL, NIL, NIL);
	count = translate_bound(scope, query->limitCount, false);
	offset = translate_bound(scope, query->limitOffset, true);
	if (count == NULL && offset == NULL)
		return term;
	if (query->sortClause == NIL)
	{
		mm_refuse_lost_order(scope, "LIMIT");
		mm_refuse_lazy_recursion(scope, term);
	}
	atom = mm_operator(scope->program, ATOM_LIMIT, term);
	atom->order = mm_translate_keys(query->sortClause, query->targetList);
	atom->bounds = list_make2(count, offset);
	atom->with_ties = query->limitOption == LIMIT_OPTION_WITH_TIES;
	atom->is_outermost = scope->parent->query == NULL;
	term = pass_through(atom);
	term->atoms = list_concat(scope->term->atoms, term->atoms);
	return term;
}

static Term *
translate_select(Scope *scope, bool grouped)
{
	Query *query = scope->query;
	Term *term;

	scope->term = mm_term(NIL, NIL, NIL);
	mm_translate_from(scope);
	if (grouped)
		mm_grouping_begin(scope);
	term = scope->term;
	mm_translate_condition(scope, query->havingQual);
	foreach_item(TargetEntry, entry, query->targetList)
		term->outputs =
			lappend(term->outputs, grouped ? mm_grouping_translate_entry(scope, entry)
										   : mm_translate((Node *) entry->expr, scope));
	if (grouped)
		mm_grouping_finish(scope);

	if (query->hasWindowFuncs)
		term = mm_translate_windows(scope, term);
	term->outputs = mm_lift_sets(scope->program, term, term->outputs);
	return query->distinctClause != NIL ? apply_distinct(scope, term) : term;
}

Term *
mm_translate_query(Query *query, Scope *parent)
{
	Scope scope = {parent->program, parent->survey, parent, query};
	bool grouped = query->hasAggs || query->groupClause != NIL ||
				   query->groupingSets != NIL || query->havingQual != NULL;
	Term *term;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	scope.ranges = palloc0(sizeof(List *) * (list_length(query->rtable) + 1));
	scope.ctes = palloc0(sizeof(Term *) * list_length(query->cteList));
	term = query->setOperations ? mm_translate_set_operation(&scope, query->setOperations)
								: translate_select(&scope, grouped);
	term = apply_limit(&scope, term);
	term->ordered = query->sortClause != NIL ? !query->hasDistinctOn
											 : scope.reads_ordered && !grouped;
	return term;
}

Term *
mm_translate_visible(Query *query, Scope *parent)
{
	Term *term = mm_translate_query(query, parent);

	term->outputs =
		list_truncate(term->outputs, count_nonjunk_tlist_entries(query->targetList));
	return term;
}
