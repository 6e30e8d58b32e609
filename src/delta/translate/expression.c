/*
 * expression.c
 *		Expressions, with their columns turned into those of atoms.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/translate/translate.h"

/* How many levels up a column or an aggregate belongs. */
static int
level_of(const Node *node)
{
	if (IsA(node, Var))
		return (int) ((const Var *) node)->varlevelsup;
	if (IsA(node, Aggref))
		return (int) ((const Aggref *) node)->agglevelsup;
	if (IsA(node, GroupingFunc))
		return (int) ((const GroupingFunc *) node)->agglevelsup;
	return 0;
}

static Node *
translate_in_parent(Node *node, Scope *scope)
{
	node = copyObject(node);
	IncrementVarSublevelsUp(node, -1, 1);
	return mm_translate(node, scope->parent);
}

/* ROW() would lose the names of the fields, which to_jsonb() and others show. */
static Node *
anonymous_row(Scope *scope, const Node *like, List *names, List *fields)
{
	Atom *atom = mm_atom(scope->program, ATOM_RECORD);

	foreach_item(Expr, field, fields)
		atom->values =
			lappend(atom->values,
					makeTargetEntry(field, (AttrNumber) (item_index(field) + 1),
									strVal(list_nth(names, item_index(field))), false));
	scope->term->atoms = lappend(scope->term->atoms, atom);
	return (Node *) mm_add_column(atom, like);
}

static Node *
typed_row(const Var *var, List *fields)
{
	RowExpr *row = makeNode(RowExpr);

	row->args = fields;
	row->row_typeid = var->vartype;
	row->row_format = COERCE_EXPLICIT_CAST;
	row->location = -1;
	return (Node *) row;
}

static Node *
whole_row(Scope *scope, const Var *var, const RangeTblEntry *entry)
{
	List *range = scope->ranges[var->varno];
	List *fields = list_truncate(list_copy(range), list_length(range) - 1);
	Node *present = llast(range);

	return mm_when(
		IsA(present, Const) ? NULL : present,
		var->vartype == RECORDOID
			? anonymous_row(scope, (const Node *) var, entry->eref->colnames, fields)
			: typed_row(var, fields));
}

static Node *
translate_var(Scope *scope, Var *var)
{
	RangeTblEntry *entry = rt_fetch(var->varno, scope->query->rtable);

	if (var->varattno > 0 && entry->rtekind == RTE_JOIN)
		return mm_translate(list_nth(entry->joinaliasvars, var->varattno - 1), scope);
	if (var->varattno > 0)
		return list_nth(scope->ranges[var->varno], var->varattno - 1);

	if (entry->rtekind != RTE_JOIN)
		return whole_row(scope, var, entry);
	mm_refuse(scope->program, "it uses the whole row of a join");
	return mm_null_like((Node *) var);
}

/* The alias of a join's USING columns is parsed into a row that has their names. */
static bool
has_own_names(const RowExpr *row)
{
	foreach_item(String, name, row->row_typeid == RECORDOID ? row->colnames : NIL)
		if (strcmp(name->sval, psprintf("f%d", item_index(name) + 1)) != 0)
			return true;
	return false;
}

/* Two bare ROW()s that a subquery brings together would be compared field by field. */
static Node *
translate_row(Scope *scope, Node *original)
{
	RowExpr *row = (RowExpr *) expression_tree_mutator(original, mm_translate, scope);

	if (has_own_names(row))
		return anonymous_row(scope, original, row->colnames, row->args);
	row->row_format = COERCE_EXPLICIT_CAST;
	return (Node *) row;
}

/* The fields of an anonymous record have names only next to the call that makes it. */
static Node *
translate_field(Scope *scope, Node *original)
{
	FieldSelect *field =
		(FieldSelect *) expression_tree_mutator(original, mm_translate, scope);
	Node *record = (Node *) field->arg;
	Atom *atom;

	if (exprType(record) != RECORDOID || IsA(record, FuncExpr))
		return (Node *) field;
	if (IsA(record, RowExpr))
		return list_nth(((RowExpr *) record)->args, field->fieldnum - 1);

	atom =
		IsA(record, Var) ? mm_atom_by_id(scope->program, ((Var *) record)->varno) : NULL;
	if (atom != NULL && atom->kind == ATOM_RECORD)
		return (Node *) list_nth_node(TargetEntry, atom->values, field->fieldnum - 1)
			->expr;
	if (atom != NULL && atom->kind == ATOM_SETS)
	{
		field->arg = list_nth(atom->values, ((Var *) record)->varattno - 1);
		return (Node *) mm_operator_column(atom, (Node *) field);
	}
	mm_refuse(scope->program, "it selects a field of an anonymous record");
	return mm_null_like(original);
}

Node *
mm_translate(Node *expression, Scope *scope)
{
	Node *grouped;

	if (expression == NULL)
		return NULL;
	check_stack_depth();
	if (level_of(expression) > 0)
		return translate_in_parent(expression, scope);
	if (scope->grouping != NULL && (grouped = mm_grouping_translate(scope, expression)))
		return grouped;
	if (IsA(expression, Var))
		return translate_var(scope, (Var *) expression);
	if (IsA(expression, SubLink))
		return mm_translate_sublink(scope, (SubLink *) expression);
	if (IsA(expression, RowExpr))
		return translate_row(scope, expression);
	if (IsA(expression, FieldSelect))
		return translate_field(scope, expression);
	if (IsA(expression, Param))
		return list_nth(scope->parameters, ((Param *) expression)->paramid - 1);
	return expression_tree_mutator(expression, mm_translate, scope);
}
