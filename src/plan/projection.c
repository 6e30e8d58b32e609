/*
 * projection.c
 *		Whether a query differs from another only by columns added to it.
 *
 * The two trees are walked together.  From each SELECT of the new one we take
 * out the targets that the old one lacks, if they are harmless; what is left
 * must then be equal.  Raw trees are compared because the old query may no
 * longer analyse, and a remote one may never have.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_target.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "common/lists.h"
#include "plan/projection.h"

#define QUERY_CHANGED "the query changed"

/* What encloses a SELECT and bears on its columns. */
typedef struct Surroundings
{
	int last_ordinal; /* the highest position that a clause refers to */
	bool compared;	  /* an arm of INTERSECT or EXCEPT */
	bool fragile;	  /* see mm_projection_is_fragile */
	bool nested;
} Surroundings;

typedef struct Calls
{
	bool aggregate;
	bool set;
} Calls;

static bool
is_plain_distinct(const SelectStmt *select)
{
	return select->distinctClause != NIL && linitial(select->distinctClause) == NULL;
}

static bool
collect_selects(Node *node, void *selects)
{
	if (node != NULL && IsA(node, SelectStmt))
	{
		*(List **) selects = lappend(*(List **) selects, node);
		return false;
	}
	return raw_expression_tree_walker(node, collect_selects, selects);
}

static List *
nested_selects(SelectStmt *select)
{
	List *selects = NIL;

	(void) raw_expression_tree_walker((Node *) select, collect_selects, &selects);
	return selects;
}

/* Without types to resolve it by, a name counts for every function that has it. */
static bool
collect_calls(Node *node, void *arg)
{
	Calls *calls = arg;

	if (node == NULL || IsA(node, SelectStmt))
		return false;
	if (IsA(node, FuncCall) && ((FuncCall *) node)->over == NULL)
	{
		CatCList *functions = SearchSysCacheList1(
			PROCNAMEARGSNSP,
			CStringGetDatum(strVal(llast(((FuncCall *) node)->funcname))));

		for (int i = 0; i < functions->n_members; i++)
		{
			Form_pg_proc function =
				(Form_pg_proc) GETSTRUCT(&functions->members[i]->tuple);

			calls->aggregate |= function->prokind == PROKIND_AGGREGATE;
			calls->set |= function->proretset;
		}
		ReleaseSysCacheList(functions);
	}
	return raw_expression_tree_walker(node, collect_calls, arg);
}

static Calls
calls_in(void *node)
{
	Calls calls = {0};

	(void) collect_calls(node, &calls);
	return calls;
}

/* The items of GROUP BY, ORDER BY and DISTINCT ON, any of which may name a target. */
static List *
clause_items(const SelectStmt *select)
{
	List *items = list_concat(list_concat_copy(select->groupClause, select->sortClause),
							  is_plain_distinct(select) ? NIL : select->distinctClause);

	foreach_item(Node, item, items)
	{
		if (IsA(item, SortBy))
			items = lappend(items, ((SortBy *) item)->node);
		else if (IsA(item, GroupingSet))
			items = list_concat(items, ((GroupingSet *) item)->content);
		else if (IsA(item, RowExpr))
			items = list_concat(items, ((RowExpr *) item)->args);
	}
	return items;
}

static int
last_ordinal(const SelectStmt *select)
{
	int last = 0;

	foreach_item(Node, item, clause_items(select))
	{
		A_Const *constant = (A_Const *) item;

		if (IsA(item, A_Const) && !constant->isnull && IsA(&constant->val, Integer))
			last = Max(last, intVal(&constant->val));
	}
	return last;
}

/* ORDER BY x means the output column x, once there is one. */
static bool
captures_a_name(const SelectStmt *select, const ResTarget *target)
{
	const char *name = target->name ? target->name : FigureColname(target->val);

	foreach_item(Node, item, clause_items(select))
	{
		List *fields = IsA(item, ColumnRef) ? ((ColumnRef *) item)->fields : NIL;

		if (list_length(fields) == 1 && IsA(linitial(fields), String) &&
			strcmp(strVal(linitial(fields)), name) == 0 &&
			!(IsA(target->val, ColumnRef) &&
			  strcmp(FigureColname(target->val), name) == 0))
			return true;
	}
	return false;
}

static const char *
addition_breaks(const SelectStmt *old, ResTarget *target, int position,
				const Surroundings *around)
{
	Calls calls = calls_in(target->val);

	if (is_plain_distinct(old))
		return "a column was added under DISTINCT, so the rows can change";
	if (around->compared)
		return "a column was added under INTERSECT or EXCEPT, so the rows can change";
	if (calls.set)
		return "the added column returns a set, so the rows can change";
	if (calls.aggregate && old->groupClause == NIL && old->havingClause == NULL &&
		!calls_in(old->targetList).aggregate)
		return "the added column is the first aggregate, so the rows can change";
	if (position < around->last_ordinal || captures_a_name(old, target))
		return "the added column changes what GROUP BY, ORDER BY or DISTINCT ON refers to";
	if (around->nested && around->fragile)
		return "the added column can change the rows of the query around it";
	return NULL;
}

static const char *
remove_additions(const SelectStmt *old, SelectStmt *new, const Surroundings *around)
{
	const char *why = NULL;
	List *kept = NIL;

	foreach_item(ResTarget, target, new->targetList)
	{
		int position = list_length(kept);

		if (position < list_length(old->targetList) &&
			equal(target, list_nth(old->targetList, position)))
			kept = lappend(kept, target);
		else if (why == NULL)
			why = addition_breaks(old, target, position, around);
	}
	if (list_length(kept) < list_length(old->targetList))
		return "a column was removed, moved or changed";
	new->targetList = kept;
	return why;
}

static const char *
select_breaks(SelectStmt *old, SelectStmt *new, Surroundings around)
{
	const char *why;
	List *old_nested;
	List *new_nested;

	check_stack_depth();
	around.last_ordinal = Max(around.last_ordinal, last_ordinal(old));
	around.compared |= old->op == SETOP_INTERSECT || old->op == SETOP_EXCEPT;
	why = remove_additions(old, new, &around);
	if (why != NULL)
		return why;

	old_nested = nested_selects(old);
	new_nested = nested_selects(new);
	if (list_length(old_nested) != list_length(new_nested))
		return QUERY_CHANGED;
	foreach_item(SelectStmt, nested, old_nested)
	{
		Surroundings inside = {.fragile = around.fragile, .nested = true};
		bool is_arm = nested == old->larg || nested == old->rarg;

		why = select_breaks(nested, list_nth(new_nested, item_index(nested)),
							is_arm ? around : inside);
		if (why != NULL)
			return why;
	}
	return NULL;
}

const char *
mm_projection_breaks(SelectStmt *old, SelectStmt *new)
{
	Surroundings around = {.fragile = mm_projection_is_fragile(old)};
	const char *why = select_breaks(old, new, around);

	if (why == NULL && !equal(old, new))
		return QUERY_CHANGED;
	return why;
}

static bool
selects_star(const SelectStmt *select)
{
	check_stack_depth();
	if (select->op != SETOP_NONE)
		return selects_star(select->larg) || selects_star(select->rarg);
	foreach_item(ResTarget, target, select->targetList)
	{
		if (IsA(target->val, ColumnRef) &&
			IsA(llast(((ColumnRef *) target->val)->fields), A_Star))
			return true;
	}
	return false;
}

/* Looks for what takes columns wholesale, or by their position. */
static bool
find_fragile(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, JoinExpr) && ((JoinExpr *) node)->isNatural)
		return true;
	if (IsA(node, CommonTableExpr) && ((CommonTableExpr *) node)->aliascolnames != NIL)
		return true;
	if (IsA(node, RangeFunction))
		return find_fragile((Node *) ((RangeFunction *) node)->functions, arg);
	if (IsA(node, Alias))
		return ((Alias *) node)->colnames != NIL;
	if (IsA(node, SelectStmt))
	{
		SelectStmt *select = (SelectStmt *) node;

		if (selects_star(select) &&
			(is_plain_distinct(select) || last_ordinal(select) > 0 ||
			 (select->op != SETOP_NONE && !select->all)))
			return true;
	}
	return raw_expression_tree_walker(node, find_fragile, arg);
}

bool
mm_projection_is_fragile(SelectStmt *query)
{
	return find_fragile((Node *) query, NULL);
}
