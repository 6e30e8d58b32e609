/*
 * from.c
 *		The FROM and WHERE clauses of one level of a query.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/rel.h"

#include "common/command.h"
#include "common/compat.h"
#include "common/lists.h"
#include "delta/algebra/large.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/translate/translate.h"

/* One side of an outer join, translated apart. */
typedef struct Side
{
	Term *term;
	List *members; /* its range table indexes */
} Side;

static List *translate_item(Scope *scope, Node *node);

static List *
add_atom(Scope *scope, Atom *atom)
{
	scope->term->atoms = lappend(scope->term->atoms, atom);
	return mm_column_vars(atom);
}

static Term *
merge_into(Term *term, const Term *other)
{
	term->atoms = list_concat(term->atoms, other->atoms);
	term->quals = list_concat(term->quals, other->quals);
	return term;
}

static List *
merge_subquery(Scope *scope, const Term *subquery)
{
	(void) merge_into(scope->term, subquery);
	scope->reads_ordered |= subquery->ordered;
	return mm_isolate_large(scope->program, scope->term, subquery->outputs);
}

static void
inherit_order(Scope *scope, const Query *query, List *outputs)
{
	scope->inherited_order = query->sortClause;
	foreach_item(SortGroupClause, clause, query->sortClause)
	{
		TargetEntry *entry =
			flatCopyTargetEntry(get_sortgroupclause_tle(clause, query->targetList));

		entry->expr = list_nth(outputs, entry->resno - 1);
		scope->inherited_entries = lappend(scope->inherited_entries, entry);
	}
}

static List *
translate_subquery(Scope *scope, Query *query, Scope *parent)
{
	Term *term = mm_translate_query(query, parent);

	if (mm_reads_one_item(scope))
		inherit_order(scope, query, term->outputs);
	return list_truncate(merge_subquery(scope, term),
						 count_nonjunk_tlist_entries(query->targetList));
}

/* A dropped column keeps its place, with a type that nothing minds. */
static Input *
source_input(Scope *scope, const RangeTblEntry *entry, TupleDesc desc)
{
	Program *program = scope->program;
	Input *input;

	foreach_item(Input, known, program->inputs)
		if (known->source && known->source->relid == entry->relid &&
			known->source->inherited == entry->inh)
			return known;

	input = mm_input(program, NIL);
	input->table =
		psprintf("%s%s", entry->inh ? "" : "ONLY ", mm_relation_name(entry->relid));
	foreach_item(Source, source, scope->survey->sources)
		if (source->relid == entry->relid && source->inherited == entry->inh)
			input->source = source;
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		Column *column = palloc(sizeof(Column));

		*column = (Column){pstrdup(NameStr(attribute->attname)),
						   attribute->attisdropped ? INT4OID : attribute->atttypid,
						   attribute->atttypmod, attribute->attcollation};
		input->columns = lappend(input->columns, column);
	}
	program->inputs = lappend(program->inputs, input);
	return input;
}

static Node *
read_from_atom(Var *var, void *atom)
{
	return var->varattno > 0 ? (Node *) mm_column_var(atom, var->varattno)
							 : mm_null_like((Node *) var);
}

static List *
translate_relation(Scope *scope, const RangeTblEntry *entry)
{
	Relation table = table_open(entry->relid, NoLock);
	TupleDesc desc = RelationGetDescr(table);
	Atom *atom = mm_input_atom(scope->program, source_input(scope, entry, desc));
	List *values = add_atom(scope, atom);

	foreach_item(Node, value, values)
	{
		int i = item_index(value);

		if (TupleDescAttr(desc, i)->attisdropped)
			lfirst(list_nth_cell(values, i)) = mm_null_like(value);
		else if (mm_column_is_virtual(TupleDescAttr(desc, i)))
			lfirst(list_nth_cell(values, i)) =
				mm_rewrite(build_column_default(table, i + 1), read_from_atom, atom);
	}
	table_close(table, NoLock);
	return values;
}

/* A model that is not built yet has columns, and nothing else to know. */
static List *
translate_placeholder(Scope *scope, const Query *placeholder)
{
	Input *input = mm_input(scope->program, NIL);

	input->table = pstrdup(mm_placeholder_model(placeholder));
	foreach_item(TargetEntry, entry, placeholder->targetList)
		if (!entry->resjunk)
			input->columns = lappend(
				input->columns, mm_expression_column((Node *) entry->expr, entry->resno));
	scope->program->inputs = lappend(scope->program->inputs, input);
	return add_atom(scope, mm_input_atom(scope->program, input));
}

/* One that is read twice is cut first, so that its readers share its stages. */
static List *
translate_cte(Scope *scope, const RangeTblEntry *entry)
{
	Scope *owner = scope;

	for (Index level = entry->ctelevelsup; level > 0; level--)
		owner = owner->parent;
	foreach_item(CommonTableExpr, cte, owner->query->cteList)
	{
		Term **translated = &owner->ctes[item_index(cte)];

		if (strcmp(cte->ctename, entry->ctename) != 0)
			continue;
		if (cte->cterecursive && *translated == NULL)
			mm_translate_recursion(owner, cte, translated);
		if (!cte->cterecursive && cte->cterefcount == 1)
			return translate_subquery(scope, (Query *) cte->ctequery, owner);
		if (*translated == NULL)
		{
			*translated = mm_translate_visible((Query *) cte->ctequery, owner);
			mm_share(scope->program, *translated);
		}
		return merge_subquery(scope, mm_copy_term(scope->program, *translated, NULL));
	}
	elog(ERROR, "could not find WITH query \"%s\"", entry->ctename);
}

static List *
translate_functions(Scope *scope, RangeTblEntry *entry, int index)
{
	Atom *atom = mm_atom(scope->program, ATOM_FUNCTIONS);
	List *columns;
	List *values = NIL;

	atom->values = (List *) mm_translate((Node *) entry->functions, scope);
	atom->with_ordinality = entry->funcordinality;
	mm_expand_entry(entry, index, &columns);
	foreach_item(Node, column, columns)
		values = lappend(values, IsA(column, Var) ? (Node *) mm_add_column(atom, column)
												  : column);
	(void) add_atom(scope, atom);
	return values;
}

static List *
translate_values(Scope *scope, RangeTblEntry *entry)
{
	Term *outer = scope->term;
	List *arms = NIL;
	Atom *atom;

	foreach_item(Node, row, entry->values_lists)
	{
		scope->term = mm_term(NIL, NIL, NIL);
		foreach_item(Node, value, (List *) mm_translate(row, scope))
			scope->term->outputs = lappend(
				scope->term->outputs,
				mm_conform(value, exprType(value),
						   list_nth_oid(entry->colcollations, item_index(value))));
		arms = lappend(arms, scope->term);
	}
	scope->term = outer;
	atom = mm_arms_atom(scope->program, ATOM_UNION, arms);
	foreach_item(Column, column, atom->columns)
	{
		column->typmod = list_nth_int(entry->coltypmods, item_index(column));
		column->collation = list_nth_oid(entry->colcollations, item_index(column));
	}
	return add_atom(scope, atom);
}

static List *
translate_entry(Scope *scope, int index)
{
	RangeTblEntry *entry = rt_fetch(index, scope->query->rtable);

	switch (entry->rtekind)
	{
		case RTE_RELATION:
			return translate_relation(scope, entry);
		case RTE_SUBQUERY:
			if (mm_placeholder_model(entry->subquery) != NULL)
				return translate_placeholder(scope, entry->subquery);
			return translate_subquery(scope, entry->subquery, scope);
		case RTE_CTE:
			return translate_cte(scope, entry);
		case RTE_FUNCTION:
			return translate_functions(scope, entry, index);
		case RTE_VALUES:
			return translate_values(scope, entry);
		default:
			elog(ERROR, "unexpected kind of range table entry: %d", (int) entry->rtekind);
	}
}

/* The term's outputs are the columns of all its members. */
static Side
translate_side(Scope *scope, Node *node)
{
	Term *outer = scope->term;
	Side side = {mm_term(NIL, NIL, NIL), NIL};
	ListCell *cell;

	scope->term = side.term;
	side.members = translate_item(scope, node);
	scope->term = outer;
	foreach(cell, side.members)
		side.term->outputs =
			list_concat(side.term->outputs, scope->ranges[lfirst_int(cell)]);
	return side;
}

/* From here on, the columns of the members are these expressions. */
static void
rebind(Scope *scope, List *members, List *values)
{
	ListCell *cell;

	foreach(cell, members)
	{
		List **range = &scope->ranges[lfirst_int(cell)];
		int width = list_length(*range);

		*range = list_truncate(list_copy(values), width);
		values = list_copy_tail(values, width);
	}
}

static void
translate_condition_into(Scope *scope, Term *term, Node *condition)
{
	Term *outer = scope->term;

	scope->term = term;
	mm_translate_condition(scope, condition);
	scope->term = outer;
}

static List *
translate_left_join(Scope *scope, Node *kept, Node *padded, Node *condition)
{
	Side left = translate_side(scope, kept);
	Side right = translate_side(scope, padded);
	List *members = list_concat_copy(left.members, right.members);

	translate_condition_into(scope, right.term, condition);
	if (mm_is_spine_join(left.term, right.term))
		rebind(scope, members,
			   add_atom(scope, mm_spine_join(scope->program, left.term, right.term)));
	else
	{
		(void) merge_into(scope->term, left.term);
		rebind(scope, right.members,
			   add_atom(scope,
						mm_arms_atom(scope->program, ATOM_LEFT, list_make1(right.term))));
	}
	return members;
}

/* The rows of the right side that nothing matches, padded on the left. */
static Term *
unmatched_rows(Program *program, Term *left, Term *right, Term *condition)
{
	Renaming renaming = {program, NIL, NIL};
	Term *matches = mm_copy_term(program, left, &renaming);
	Term *rows = mm_copy_term(program, right, &renaming);
	List *padding = NIL;
	Node *exists;

	foreach_item(Node, output, left->outputs)
		padding = lappend(padding, mm_null_like(output));
	(void) merge_into(matches, mm_copy_term(program, condition, &renaming));
	exists = mm_add_exists(program, rows, matches, true);
	rows->quals = lappend(rows->quals, make_notclause((Expr *) exists));
	rows->outputs = list_concat(padding, rows->outputs);
	return rows;
}

/* A left join, and then the rows that it leaves out. */
static List *
translate_full_join(Scope *scope, JoinExpr *join)
{
	Program *program = scope->program;
	Side left = translate_side(scope, join->larg);
	Side right = translate_side(scope, join->rarg);
	List *members = list_concat_copy(left.members, right.members);
	Term *condition = mm_term(NIL, NIL, NIL);
	Term *unmatched;
	Atom *matches;

	mm_share(program, left.term);
	mm_share(program, right.term);
	rebind(scope, members, list_concat_copy(left.term->outputs, right.term->outputs));
	translate_condition_into(scope, condition, join->quals);
	unmatched = unmatched_rows(program, left.term, right.term, condition);

	matches =
		mm_arms_atom(program, ATOM_LEFT, list_make1(merge_into(right.term, condition)));
	left.term->atoms = lappend(left.term->atoms, matches);
	left.term->outputs = list_concat(left.term->outputs, mm_column_vars(matches));
	rebind(scope, members,
		   add_atom(scope,
					mm_arms_atom(program, ATOM_UNION, list_make2(left.term, unmatched))));
	return members;
}

static List *
translate_inner_join(Scope *scope, List *items, Node *condition)
{
	List *members = NIL;

	foreach_item(Node, item, items)
		members = list_concat(members, translate_item(scope, item));
	mm_translate_condition(scope, condition);
	return members;
}

/* Returns the range table indexes that it covers, those of joins apart. */
static List *
translate_item(Scope *scope, Node *node)
{
	JoinExpr *join = (JoinExpr *) node;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
	{
		int index = ((RangeTblRef *) node)->rtindex;

		scope->ranges[index] =
			lappend(translate_entry(scope, index), makeBoolConst(true, false));
		return list_make1_int(index);
	}
	switch (castNode(JoinExpr, node)->jointype)
	{
		case JOIN_LEFT:
			return translate_left_join(scope, join->larg, join->rarg, join->quals);
		case JOIN_RIGHT:
			return translate_left_join(scope, join->rarg, join->larg, join->quals);
		case JOIN_FULL:
			return translate_full_join(scope, join);
		default:
			return translate_inner_join(scope, list_make2(join->larg, join->rarg),
										join->quals);
	}
}

void
mm_translate_from(Scope *scope)
{
	FromExpr *from = scope->query->jointree;

	(void) translate_inner_join(scope, from->fromlist, from->quals);
}
