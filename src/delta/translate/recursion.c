/*
 * recursion.c
 *		WITH RECURSIVE, as a stage that reads itself.
 *
 * Its arms are those of the query's first part, the anchor, and then those of
 * the recursive part, the step.  Each row is stored with the round that made
 * it, so the step leads from the rows of one round to those of the next.  If the
 * step is linear, so does the linear rule from the change to one round to the
 * change to the next; src/refresh/apply/rounds.c is that loop.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/translate/translate.h"

/*
 * The stage's columns are the bookkeeping of stage.h, the query's own, and what
 * SEARCH and CYCLE add.  Their paths are arrays of anonymous records, which cannot be
 * stored.  So each has a NULL in its place, which layout.c refuses if anything reads
 * it, and the last column is the path of CYCLE as an array of the column's own type.
 */
typedef struct RecursiveQuery
{
	Scope *scope;
	const CommonTableExpr *cte;
	const SetOperationStmt *operation;
	Stage *stage;
	int bookkeeping;  /* how many columns that is */
	int cycle_column; /* among the query's own, from 0; -1 if it has none that serves */
} RecursiveQuery;

static void
refuse(const RecursiveQuery *query, const char *reason)
{
	mm_refuse(query->scope->program,
			  psprintf("recursive query \"%s\" %s", query->cte->ctename, reason));
}

static int
find_cycle_column(const RecursiveQuery *query)
{
	const CTECycleClause *cycle = query->cte->cycle_clause;

	if (query->cte->search_clause != NULL && !query->operation->all)
		refuse(query, "has SEARCH with UNION; use UNION ALL");
	if (cycle == NULL)
		return -1;
	foreach_item(Node, name, query->cte->ctecolnames)
		if (list_length(cycle->cycle_col_list) == 1 &&
			equal(name, linitial(cycle->cycle_col_list)) &&
			OidIsValid(
				get_array_type(list_nth_oid(query->cte->ctecoltypes, item_index(name)))))
			return item_index(name);
	refuse(query, "has CYCLE over several columns or an array; "
				  "keep the path in a column of its own");
	return -1;
}

static Node *
array_of(Node *element)
{
	ArrayExpr *array = makeNode(ArrayExpr);

	array->element_typeid = exprType(element);
	array->array_typeid = get_array_type(array->element_typeid);
	array->array_collid = exprCollation(element);
	array->elements = list_make1(element);
	return (Node *) array;
}

/* Whether the row closes a cycle, and its path.  "previous" is NULL in the anchor. */
static List *
cycle_outputs(const CTECycleClause *cycle, Node *value, Node *previous)
{
	Node *unused = (Node *) makeNullConst(RECORDARRAYOID, -1, InvalidOid);
	CaseExpr *mark;
	FuncExpr *path;

	if (previous == NULL)
		return list_make3(cycle->cycle_mark_default, unused, array_of(value));
	mark = (CaseExpr *) mm_when(
		mm_null_test(mm_call(F_ARRAY_POSITION_ANYCOMPATIBLEARRAY_ANYCOMPATIBLE,
							 list_make2(previous, value)),
					 IS_NOT_NULL),
		cycle->cycle_mark_value);
	mark->defresult = (Expr *) cycle->cycle_mark_default;
	path = makeFuncExpr(F_ARRAY_APPEND, exprType(previous), list_make2(previous, value),
						exprCollation(previous), InvalidOid, COERCE_EXPLICIT_CALL);
	return list_make3(mark, unused, path);
}

/* Gives an arm the stage's columns.  "self" is NULL in the anchor. */
static void
complete_arm(const RecursiveQuery *query, Term *arm, const Atom *self)
{
	const CTESearchClause *search = query->cte->search_clause;
	const CTECycleClause *cycle = query->cte->cycle_clause;
	List *previous = self ? list_delete_last(mm_column_vars(self)) : NIL;
	List *outputs = list_make1(
		self ? mm_call(F_INT8PL, list_make2(linitial(previous), mm_int8_constant(1)))
			 : mm_int8_constant(0));

	if (!query->operation->all)
		outputs =
			lappend(lappend(outputs, mm_int8_constant(1)), makeBoolConst(true, false));
	outputs = list_concat(outputs, arm->outputs);
	if (search != NULL)
		outputs =
			lappend(outputs, makeNullConst(search->search_breadth_first ? RECORDOID
																		: RECORDARRAYOID,
										   -1, InvalidOid));
	if (cycle != NULL && self != NULL)
		arm->quals =
			lappend(arm->quals, mm_comparison(cycle->cycle_mark_neop,
											  list_nth(previous, list_length(outputs)),
											  cycle->cycle_mark_value));
	if (cycle != NULL)
		outputs = list_concat(
			outputs, cycle_outputs(cycle,
								   query->cycle_column < 0
									   ? mm_int8_constant(0)
									   : list_nth(arm->outputs, query->cycle_column),
								   self ? llast(previous) : NULL));
	arm->outputs = outputs;
}

static List *
translate_part(const RecursiveQuery *query, Node *part)
{
	Term *term = mm_translate_set_operation(query->scope, part);
	List *outputs = NIL;

	foreach_item(Node, output, term->outputs)
		outputs = lappend(
			outputs,
			mm_conform(output, list_nth_oid(query->cte->ctecoltypes, item_index(output)),
					   list_nth_oid(query->cte->ctecolcollations, item_index(output))));
	term->outputs = outputs;
	if (bms_is_empty(mm_term_references(term)))
		return mm_linear_terms(query->scope->program, term);
	refuse(query, "refers to the query around it; "
				  "start it from all those rows, and join it afterwards");
	return list_make1(term);
}

/* Makes the stage from the anchor, and returns a term that reads it. */
static Term *
begin_stage(RecursiveQuery *query, List *anchors)
{
	Program *program = query->scope->program;
	Stage *stage = query->stage = mm_stage(program, RULE_RECURSIVE, anchors);
	Atom *atom = mm_input_atom(program, stage->result);
	List *columns;

	for (int i = 0; i < list_length(query->cte->ctecoltypes); i++)
	{
		Column *column = list_nth(atom->columns, query->bookkeeping + i);

		column->type = list_nth_oid(query->cte->ctecoltypes, i);
		column->typmod = list_nth_int(query->cte->ctecoltypmods, i);
	}
	columns = list_delete_last(mm_column_vars(atom));
	stage->shared = stage->lacks_step = true;
	stage->anchors = list_length(anchors);
	stage->bookkeeping = list_copy_head(columns, query->bookkeeping);
	columns = list_copy_tail(columns, query->bookkeeping);
	foreach_item(Node, column, columns)
		if (!query->operation->all && exprType(column) != RECORDARRAYOID)
			stage->key_values = lappend(stage->key_values, column);
	if (!query->operation->all && stage->key_values == NIL)
		refuse(query, "has no columns");
	return mm_term(list_make1(atom),
				   query->operation->all ? NIL : list_make1(llast(stage->bookkeeping)),
				   query->cte->cycle_clause ? list_delete_last(columns) : columns);
}

/* How many atoms read the stage, in these terms and in the stages under them. */
static int
count_readers(List *terms, const Stage *stage, List **seen)
{
	int count = 0;

	check_stack_depth();
	foreach_item(Term, term, terms)
		foreach_item(Atom, atom, mm_all_atoms(term))
		{
			Stage *read = atom->input ? atom->input->stage : NULL;

			if (read == stage)
				count++;
			else if (read != NULL && !list_member_ptr(*seen, read))
			{
				*seen = lappend(*seen, read);
				count += count_readers(read->arms, stage, seen);
			}
		}
	return count;
}

/* The atom by which the arm reads the last round; NULL unless it is linear in that. */
static Atom *
self_reference(Term *arm, const Stage *stage)
{
	List *seen = NIL;

	foreach_item(Atom, atom, arm->atoms)
		if (atom->input == stage->result)
			return count_readers(list_make1(arm), stage, &seen) == 1 ? atom : NULL;
	return NULL;
}

static void
add_step(const RecursiveQuery *query, Term *arm)
{
	Atom *self = self_reference(arm, query->stage);

	if (self == NULL)
	{
		refuse(query, "applies an outer join, a subquery, a set operation, DISTINCT, an "
					  "aggregate, a window or LIMIT to its own rows; use inner joins "
					  "there, and move the rest after it");
		return;
	}
	complete_arm(query, arm, self);
	query->stage->arms = lappend(query->stage->arms, arm);
	if (query->stage->as_large_as == NULL)
		query->stage->as_large_as = mm_whole_source(arm);
}

void
mm_translate_recursion(Scope *owner, const CommonTableExpr *cte, Term **reader)
{
	Scope scope = {owner->program, owner->survey, owner, (Query *) cte->ctequery};
	RecursiveQuery query = {&scope, cte, (SetOperationStmt *) scope.query->setOperations};
	List *anchors;

	scope.ctes = palloc0(sizeof(Term *) * list_length(scope.query->cteList));
	query.bookkeeping = query.operation->all ? STORED_ROUND + 1 : STORED_IS_FIRST + 1;
	query.cycle_column = find_cycle_column(&query);
	anchors = translate_part(&query, query.operation->larg);
	foreach_item(Term, arm, anchors)
		complete_arm(&query, arm, NULL);
	*reader = begin_stage(&query, anchors);
	foreach_item(Term, arm, translate_part(&query, query.operation->rarg))
		add_step(&query, arm);
	query.stage->lacks_step = false;
}

/* PostgreSQL stops an endless recursion once it has enough rows; a stage cannot. */
void
mm_refuse_lazy_recursion(Scope *scope, const Term *limited)
{
	foreach_item(Atom, atom, mm_all_atoms(limited))
		if (atom->input != NULL && atom->input->stage != NULL &&
			atom->input->stage->rule == RULE_RECURSIVE)
			mm_refuse(scope->program,
					  "a LIMIT with no ORDER BY may be what ends a recursive query; "
					  "end it by a condition, and give the LIMIT an order");
}
