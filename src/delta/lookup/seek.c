/*
 * seek.c
 *		Indexes that give the rows of a key in order.
 *
 * The index only spares reading: the statement has every key and the whole order
 * in any case.  So it may lack a key, or the end of the order.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "common/identity.h"
#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/lookup/lookups.h"

/* Three wide columns of this many bytes, and the narrow ones, still fit in a B-tree. */
#define MAX_WIDE_BYTES INT64CONST(800)
#define MAX_WIDE_COLUMNS 3
#define MAX_NARROW_BYTES 16
#define MAX_SEEK_COLUMNS 8

typedef struct Room
{
	int columns;
	int wide;
} Room;

typedef struct IndexedTable
{
	const Atom *atom;
	Oid relid;
} IndexedTable;

static SortedValue *
sorted_as(Node *value, bool descending, bool nulls_first)
{
	SortedValue *sorted = palloc(sizeof(SortedValue));
	Node *bare = mm_without_relabeling(value);

	*sorted = (SortedValue){exprCollation(bare) == exprCollation(value) ? bare : value,
							descending, nulls_first};
	return sorted;
}

static TypeCacheEntry *
sorting_of(const Node *value)
{
	return lookup_type_cache(exprType(value), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR |
												  TYPECACHE_BTREE_OPFAMILY);
}

SortedValue *
mm_sorted_value(Node *value, const Key *key)
{
	SortedValue *sorted = sorted_as(value, false, key->nulls_first);
	TypeCacheEntry *type = sorting_of(sorted->value);

	sorted->descending = key->order == type->gt_opr;
	return sorted->descending || key->order == type->lt_opr ? sorted : NULL;
}

List *
mm_sorted_values(List *values, List *keys)
{
	List *order = NIL;

	foreach_item(Key, key, keys)
	{
		SortedValue *sorted = mm_sorted_value(list_nth(values, key->column - 1), key);

		if (sorted == NULL)
			break;
		order = lappend(order, sorted);
	}
	return order;
}

const char *
mm_sorted_direction(const SortedValue *sorted, bool backward)
{
	bool nulls_first = sorted->nulls_first != backward;

	if (sorted->descending != backward)
		return nulls_first ? " DESC" : " DESC NULLS LAST";
	return nulls_first ? " NULLS FIRST" : "";
}

/* NULL unless the operand is a string. */
static Node *
byte_length(Node *operand)
{
	Oid type = getBaseType(exprType(operand));

	if (type == BPCHAROID || type == BYTEAOID)
		return mm_call(type == BYTEAOID ? F_OCTET_LENGTH_BYTEA : F_OCTET_LENGTH_BPCHAR,
					   list_make1(mm_cast(operand, type)));
	return IsBinaryCoercible(type, TEXTOID)
			   ? mm_call(F_OCTET_LENGTH_TEXT, list_make1(mm_cast(operand, TEXTOID)))
			   : NULL;
}

static bool
take_room(Room *room, Node *value)
{
	bool is_string = byte_length(value) != NULL;
	bool is_wide = is_string || get_typlen(exprType(value)) > MAX_NARROW_BYTES;

	if (room->columns == MAX_SEEK_COLUMNS ||
		(is_wide && room->wide == MAX_WIDE_COLUMNS) ||
		!(is_string || mm_is_bounded(value)))
		return false;
	room->columns++;
	room->wide += is_wide;
	return true;
}

int
mm_indexable_prefix(List *order)
{
	Room room = {1, 0};

	foreach_item(SortedValue, sorted, order)
		if (!take_room(&room, sorted->value))
			return item_index(sorted);
	return list_length(order);
}

/* The bytes in the longest of the values that have no bound; NULL if all have one. */
static Node *
longest(List *columns)
{
	MinMaxExpr *greatest = makeNode(MinMaxExpr);

	greatest->minmaxtype = INT8OID;
	greatest->op = IS_GREATEST;
	greatest->args = list_make1(mm_int8_constant(0));
	foreach_item(SortedValue, column, columns)
		if (!mm_is_bounded(column->value))
			greatest->args =
				lappend(greatest->args, mm_cast(byte_length(column->value), INT8OID));
	return list_length(greatest->args) > 1 ? (Node *) greatest : NULL;
}

Node *
mm_seek_fits(const Seek *seek)
{
	return seek->longest ? mm_comparison(Int8LessOperator, seek->longest,
										 mm_int8_constant(MAX_WIDE_BYTES))
						 : NULL;
}

static Node *
as_column_of_table(Var *var, void *arg)
{
	const IndexedTable *table = arg;
	const Column *column = list_nth(table->atom->columns, var->varattno - 1);

	return (Node *) makeVar(1, get_attnum(table->relid, column->name), var->vartype,
							var->vartypmod, var->varcollid, 0);
}

static bool
is_column_of(const Seek *seek, const SortedValue *sorted, Relation index, int position)
{
	const int16 *columns = index->rd_index->indkey.values;
	Node *value = mm_rewrite(sorted->value, as_column_of_table,
							 &(IndexedTable){seek->atom, index->rd_index->indrelid});
	int expressions = 0;

	if (position >= IndexRelationGetNumberOfKeyAttributes(index) ||
		index->rd_indcollation[position] != exprCollation(value) ||
		index->rd_opfamily[position] != sorting_of(value)->btree_opf)
		return false;
	mm_require_model_identity();
	value = mm_without_relabeling(eval_const_expressions(NULL, value));
	if (columns[position] != 0)
		return IsA(value, Var) && ((Var *) value)->varattno == columns[position];
	for (int i = 0; i < position; i++)
		expressions += columns[i] == 0;
	return equal(value, mm_without_relabeling(
							list_nth(RelationGetIndexExpressions(index), expressions)));
}

static SortedValue
as_in_index(Node *value, Relation index, int position, bool backward)
{
	int16 options = index->rd_indoption[position];

	return (SortedValue){value, ((options & INDOPTION_DESC) != 0) != backward,
						 ((options & INDOPTION_NULLS_FIRST) != 0) != backward};
}

/* After the columns of a unique index, there is next to nothing left to sort. */
static bool
has_order(const Seek *seek, Relation index, bool backward)
{
	foreach_item(SortedValue, sorted, seek->order)
	{
		int position = list_length(seek->keys) + item_index(sorted);
		SortedValue indexed;

		if (position == IndexRelationGetNumberOfKeyAttributes(index))
			return index->rd_index->indisunique;
		if (!is_column_of(seek, sorted, index, position))
			return false;
		indexed = as_in_index(sorted->value, index, position, backward);
		if (indexed.descending != sorted->descending ||
			indexed.nulls_first != sorted->nulls_first)
			return false;
	}
	return true;
}

/* The keys may come in any order and direction; "keys" gets them as the index has. */
static bool
match_index(const Seek *seek, Relation index, List **keys)
{
	List *remaining = list_copy(seek->keys);
	bool backward;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		IndexRelationGetNumberOfKeyAttributes(index) < list_length(seek->keys))
		return false;
	backward = !has_order(seek, index, false);
	if (backward && !has_order(seek, index, true))
		return false;
	*keys = NIL;
	for (int position = 0; position < list_length(seek->keys); position++)
		foreach_item(SortedValue, key, remaining)
			if (is_column_of(seek, key, index, position))
			{
				SortedValue *indexed = palloc(sizeof(SortedValue));

				*indexed = as_in_index(key->value, index, position, backward);
				*keys = lappend(*keys, indexed);
				remaining = list_delete_ptr(remaining, key);
				break;
			}
	return remaining == NIL;
}

bool
mm_index_serves_seek(const Seek *seek, Relation index)
{
	List *keys;

	return match_index(seek, index, &keys);
}

static void
find_index_of_source(Seek *seek)
{
	Relation table = table_open(seek->atom->input->source->relid, NoLock);
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		List *keys;

		if (mm_index_finds_values(index) && match_index(seek, index, &keys))
		{
			seek->keys = keys;
			seek->has_index = true;
		}
		index_close(index, AccessShareLock);
	}
	table_close(table, NoLock);
}

static bool
can_follow(const Seek *seek, Room *room, Node *value)
{
	const Input *input = seek->atom->input;

	if (!bms_equal(mm_expression_references(value), bms_make_singleton(seek->atom->id)) ||
		!mm_can_be_indexed(input, value) || !OidIsValid(sorting_of(value)->lt_opr))
		return false;
	return mm_is_ours(input) ? take_room(room, value) : room->columns++ < INDEX_MAX_KEYS;
}

/* Whether it does more than add, subtract and multiply, which fail only by overflow. */
static bool
may_fail(Node *node, void *arg)
{
	if (node != NULL && IsA(node, OpExpr))
	{
		Oid operator=((OpExpr *) node)->opno;

		if (operator>= FirstNormalObjectId ||
			strstr("+ - *", get_opname(operator)) == NULL)
			return true;
	}
	else if (node != NULL && IsA(node, FuncExpr))
	{
		if (((FuncExpr *) node)->funcformat != COERCE_IMPLICIT_CAST)
			return true;
	}
	else if (node != NULL && IsA(node, CoerceViaIO))
		return true;
	return expression_tree_walker(node, may_fail, arg);
}

/* For max(a / b) WHERE b <> 0, an index would divide in the rows that the query does not.
 */
Seek *
mm_seek(const Term *term, List *keys, List *order)
{
	Seek *seek = palloc0(sizeof(Seek));
	Room room = {0, 0};

	foreach_item(Atom, atom, term->atoms)
		if (order != NIL && atom->input != NULL && !mm_is_single_row(atom) &&
			bms_is_member(atom->id, mm_expression_references(
										((SortedValue *) linitial(order))->value)))
			seek->atom = atom;
	if (seek->atom == NULL)
		return NULL;
	foreach_item(Node, key, keys)
		if (can_follow(seek, &room, sorted_as(key, false, false)->value))
			seek->keys = lappend(seek->keys, sorted_as(key, false, false));
	foreach_item(SortedValue, sorted, order)
	{
		if ((term->quals != NIL && may_fail(sorted->value, NULL)) ||
			!can_follow(seek, &room, sorted->value))
			break;
		seek->order = lappend(seek->order, sorted);
	}
	if (seek->order == NIL)
		return NULL;

	seek->has_index = mm_is_ours(seek->atom->input);
	if (seek->has_index)
		seek->longest = longest(list_concat_copy(seek->keys, seek->order));
	else
		find_index_of_source(seek);
	return seek;
}

Seek *
mm_slide_seek(const Slide *slide)
{
	List *stored = mm_column_vars(slide->table);
	List *rows = NIL;
	Seek *seek = palloc0(sizeof(Seek));

	for (int i = 0; i < list_length(slide->stored); i++)
		rows =
			lappend(rows, list_nth(stored, Max(list_nth_int(slide->stored, i), 1) - 1));
	seek->atom = slide->table;
	seek->keys = list_make1(
		sorted_as(list_nth(rows, slide->partition_hash->varattno - 1), false, false));
	seek->order = mm_sorted_values(rows, slide->order);
	seek->has_index = true;
	seek->longest = longest(seek->order);
	return seek;
}

Seek *
mm_leading_seek(const Atom *atom, const Leading *leading)
{
	const Term *rows = linitial(atom->rows->arms);

	if (leading == NULL || list_length(atom->rows->arms) > 1 ||
		list_length(rows->atoms) != 1)
		return NULL;
	return mm_seek(rows, mm_arm_keys(atom, rows),
				   mm_sorted_values(rows->outputs, leading->order));
}

static Node *
extreme_value(const Atom *atom, const Aggref *call, const Term *arm)
{
	return mm_substitute((Node *) linitial_node(TargetEntry, call->args)->expr,
						 atom->rows, arm->outputs);
}

Seek *
mm_extreme_seek(const Atom *atom, const Aggref *call, const Term *arm, Term **found)
{
	Node *value = extreme_value(atom, call, arm);
	Term *counted = mm_term(arm->atoms, list_copy(arm->quals), list_make1(value));

	if (call->aggfilter != NULL)
		counted->quals = lappend(counted->quals, mm_substitute((Node *) call->aggfilter,
															   atom->rows, arm->outputs));
	*found = mm_term(arm->atoms,
					 lappend(list_copy(counted->quals), mm_null_test(value, IS_NOT_NULL)),
					 counted->outputs);
	return mm_seek(counted, mm_arm_keys(atom, arm),
				   list_make1(sorted_as(value, false, false)));
}

/* As written, a subquery cannot use an index that leaves out long strings. */
List *
mm_subquery_seeks(const Atom *atom)
{
	const Term *rows = atom->rows ? linitial(atom->rows->arms) : NULL;
	List *keys = NIL;
	List *orders = NIL;
	List *seeks = NIL;

	if (rows == NULL || list_length(rows->atoms) != 1 || atom->keys != NIL)
		return NIL;
	foreach_item(Comparison, comparison,
				 mm_comparisons(rows->quals, linitial(rows->atoms)))
		if (comparison->is_equality)
			keys = list_append_unique(keys, comparison->operand);
	if (atom->kind == ATOM_LIMIT)
		orders = list_make1(mm_sorted_values(rows->outputs, atom->order));
	foreach_item(Aggref, call, atom->values)
		if (!IsA(call, Aggref) || !bms_is_member(item_index(call) + 1, atom->used))
			continue;
		else if (OidIsValid(mm_extreme_operator(call)))
			orders = lappend(orders, list_make1(sorted_as(extreme_value(atom, call, rows),
														  false, false)));
		else
			return NIL;
	foreach_item(List, order, mm_has_small_groups(rows, keys) ? NIL : orders)
	{
		Seek *seek = mm_seek(rows, keys, order);

		if (seek != NULL && seek->longest == NULL)
			seeks = lappend(seeks, seek);
	}
	return seeks;
}
