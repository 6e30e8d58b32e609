/*
 * leading.c
 *		Stages that need only the first few rows of each key.
 *
 * LIMIT, DISTINCT ON and a window under "rank <= 10" all stay keyed.  But the rows of an
 * affected key are read along an index on the keys and the order, and only that far.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/ordered.h"
#include "delta/lookup/lookups.h"

/* The column of the window that the operand is, if that is a rank; otherwise 0. */
static int
rank_column(const Atom *atom, Node *operand)
{
	Node *value;

	if (IsA(operand, FuncExpr) && ((FuncExpr *) operand)->funcid == F_INT4_INT8)
		operand = linitial(((FuncExpr *) operand)->args);
	if (!IsA(operand, Var) || ((Var *) operand)->varno != atom->id)
		return 0;
	value = list_nth(atom->values, ((Var *) operand)->varattno - 1);
	return IsA(value, WindowFunc) && mm_is_rank((WindowFunc *) value)
			   ? ((Var *) operand)->varattno
			   : 0;
}

/* False unless it is an integer constant, or a list of them. */
static bool
find_greatest(Node *operand, int64 *greatest)
{
	Oid type = exprType(operand);
	Node *value;

	if (IsA(operand, ArrayExpr))
	{
		foreach_item(Node, element, ((ArrayExpr *) operand)->elements)
			if (!find_greatest(element, greatest))
				return false;
		return true;
	}
	if (type != INT2OID && type != INT4OID && type != INT8OID)
		return false;
	value = eval_const_expressions(NULL, mm_cast(operand, INT8OID));
	if (!IsA(value, Const) || ((Const *) value)->constisnull)
		return false;
	*greatest = Max(*greatest, DatumGetInt64(((Const *) value)->constvalue));
	return true;
}

static RankBound
bound_by(const Atom *atom, Oid comparison, List *operands)
{
	for (int side = 0; side < 2 && list_length(operands) == 2; side++)
	{
		RankBound bound = {rank_column(atom, list_nth(operands, side)), 0};
		const char *name = get_opname(comparison);
		bool is_strict = strcmp(name, side == 0 ? "<" : ">") == 0;

		if (bound.column > 0 && comparison < FirstNormalObjectId &&
			(is_strict || strcmp(name, "=") == 0 ||
			 strcmp(name, side == 0 ? "<=" : ">=") == 0) &&
			find_greatest(list_nth(operands, !side), &bound.most))
			return (RankBound){bound.column, Max(bound.most - is_strict, 0)};
	}
	return (RankBound){0};
}

RankBound
mm_rank_bound(const Atom *atom, List *quals)
{
	RankBound least = {0};

	foreach_item(Node, qual, atom->kind == ATOM_WINDOW ? quals : NIL)
	{
		const ScalarArrayOpExpr *among = (ScalarArrayOpExpr *) qual;
		RankBound bound = {0};

		if (IsA(qual, OpExpr))
			bound = bound_by(atom, ((OpExpr *) qual)->opno, ((OpExpr *) qual)->args);
		else if (IsA(qual, ScalarArrayOpExpr) && among->useOr)
			bound = bound_by(atom, among->opno, among->args);
		if (bound.column > 0 && (least.column == 0 || bound.most < least.most))
			least = bound;
	}
	return least;
}

/* Left to a later stage, as after a join, the bound would have every rank stored. */
void
mm_apply_rank_bound(Stage *stage, RankBound bound)
{
	Term *arm = linitial(stage->arms);

	if (bound.column > 0)
		arm->quals = list_make1(
			mm_comparison(get_negator(Int8LessOperator), mm_int8_constant(bound.most),
						  (Node *) mm_column_var(linitial(arm->atoms), bound.column)));
}

/* False if some function looks beyond its own row's peers, or in another order. */
static bool
lead_window(Leading *leading, const Atom *atom, RankBound bound)
{
	const WindowFunc *rank = list_nth(atom->values, bound.column - 1);
	Slide slide = {0};

	leading->order = mm_call_order(atom, rank);
	leading->count = mm_int8_constant(bound.most);
	leading->with_ties = rank->winfnoid != F_ROW_NUMBER;
	leading->counts_ties_once = rank->winfnoid == F_DENSE_RANK_;
	foreach_item(WindowFunc, call, mm_lens_calls(atom))
	{
		if (!mm_same_order(mm_call_order(atom, call), leading->order) ||
			!mm_add_reach(&slide, atom, call))
			return false;
		leading->with_ties |= !mm_ignores_frame(call);
	}

	/* For lead(), the rows after the last that is kept are read too. */
	if (slide.after.groups > 0 && bound.most < PG_INT64_MAX - slide.after.groups)
	{
		leading->count = mm_int8_constant(bound.most + slide.after.groups);
		leading->counts_ties_once = leading->with_ties;
	}
	return slide.after.ranges == NIL;
}

/* An absurd count is halved, so that adding the offset cannot overflow. */
static bool
lead_limit(Leading *leading, const Atom *atom)
{
	Node *count = linitial(atom->bounds);
	Node *offset = lsecond(atom->bounds);

	if (count != NULL && offset != NULL)
	{
		count =
			mm_call(F_INT8SMALLER, list_make2(count, mm_int8_constant(PG_INT64_MAX / 2)));
		count = mm_call(F_INT8PL, list_make2(count, offset));
	}
	*leading = (Leading){atom->order, count, atom->with_ties};
	return count != NULL;
}

static List *
without_keys(List *order, List *keys)
{
	List *rest = list_copy(order);

	foreach_item(Key, sorted, order)
		foreach_item(Key, key, keys)
			if (key->column == sorted->column)
				rest = list_delete_ptr(rest, sorted);
	return rest;
}

static Leading *
describe_leading(const Atom *atom, RankBound bound)
{
	Leading *leading = palloc0(sizeof(Leading));
	List *order;

	if (atom->kind == ATOM_FIRST)
		*leading = (Leading){atom->order, mm_int8_constant(1)};
	else if (!(atom->kind == ATOM_LIMIT && lead_limit(leading, atom)) &&
			 !(bound.column > 0 && lead_window(leading, atom, bound)))
		return NULL;
	leading->order = without_keys(leading->order, atom->keys);
	order = mm_sorted_values(mm_column_vars(atom->rows), leading->order);
	if (list_length(order) < list_length(leading->order))
		return NULL;
	return mm_indexable_prefix(order) > 0 ? leading : NULL;
}

/*
 * A filter could reject any number of rows along an index, and a join has none.  With
 * no key, a source that lacked the index would be read whole, so it must have it now.
 */
static bool
can_seek_in_place(Program *program, const Atom *atom, const Leading *leading)
{
	const Term *rows = linitial(atom->rows->arms);
	const Seek *seek = mm_leading_seek(atom, leading);

	if (seek == NULL || rows->quals != NIL)
		return false;
	foreach_item(Key, key, list_concat_copy(atom->keys, leading->order))
		if (!IsA(list_nth(rows->outputs, key->column - 1), Var))
			return false;
	return mm_is_ours(seek->atom->input) || atom->keys != NIL ||
		   mm_keep_choice(program, seek->has_index);
}

Stage *
mm_leading_stage(Program *program, Atom *atom, RankBound bound)
{
	Leading *leading = describe_leading(atom, bound);
	Stage *stage;

	if (leading == NULL)
		return NULL;
	if (!can_seek_in_place(program, atom, leading))
	{
		if (atom->kind != ATOM_LIMIT && !mm_should_store_in_order(program, atom))
			return NULL;
		(void) mm_store_rows(program, atom);
	}
	stage = mm_operator_stage(program, RULE_KEYED, atom, mm_column_vars(atom));
	stage->leading = leading;
	mm_apply_rank_bound(stage, bound);
	return stage;
}
