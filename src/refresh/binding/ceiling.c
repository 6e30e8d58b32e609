/*
 * ceiling.c
 *		The greatest value that a table's bounds and constraints allow in a column.
 *
 * A partition's constraint includes those of its ancestors, so ranges and lists count at
 * any level.  Children by inheritance, such as the chunks of a hypertable, have CHECKs.
 * Nothing is evaluated, since a CHECK may call the functions of the table's owner.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "common/lists.h"
#include "refresh/binding/ceiling.h"

/* A literal such as 100 is an integer, whatever it is compared with. */
static bool
is_whole(Oid column, Oid limit)
{
	if (column == INT8OID && limit == INT4OID)
		return true;
	return column == limit &&
		   (column == INT2OID || column == INT4OID || column == INT8OID ||
			column == DATEOID || column == TIMESTAMPOID || column == TIMESTAMPTZOID);
}

/* The greatest value of a time is infinity, and those just before it are out of range. */
static int64
whole_value(const Const *constant)
{
	int64 value = constant->constlen == sizeof(int64)
					  ? DatumGetInt64(constant->constvalue)
					  : DatumGetInt32(constant->constvalue);
	int64 greatest = constant->constlen == sizeof(int64) ? PG_INT64_MAX : PG_INT32_MAX;

	return value == greatest || value == -greatest - 1 ? NO_CEILING : value;
}

static int64
of_comparison(Oid operator, const Node * left, const Node *right, AttrNumber column)
{
	const Const *limit = (const Const *) right;
	Oid type = exprType(left);
	int strategy;
	int64 value;

	if (!IsA(left, Var) || ((const Var *) left)->varattno != column ||
		!IsA(right, Const) || limit->constisnull || !is_whole(type, limit->consttype))
		return NO_CEILING;
	strategy = get_op_opfamily_strategy(
		operator, lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf);
	value = whole_value(limit);
	if (strategy == BTLessStrategyNumber && value != NO_CEILING)
		return value - 1;
	return strategy == BTLessEqualStrategyNumber || strategy == BTEqualStrategyNumber
			   ? value
			   : NO_CEILING;
}

static int64
of_list(const ScalarArrayOpExpr *test, AttrNumber column)
{
	const ArrayExpr *list = lsecond(test->args);
	int64 ceiling = PG_INT64_MIN;

	if (!IsA(list, ArrayExpr) || list->elements == NIL)
		return NO_CEILING;
	foreach_item(Node, element, list->elements)
	{
		int64 part = of_comparison(test->opno, linitial(test->args), element, column);

		ceiling = Max(ceiling, part);
	}
	return ceiling;
}

static int64 of_condition(const Node *condition, AttrNumber column);

static int64
of_parts(List *parts, bool all_hold, AttrNumber column)
{
	int64 ceiling = all_hold ? NO_CEILING : PG_INT64_MIN;

	check_stack_depth();
	foreach_item(Node, condition, parts)
	{
		int64 part = of_condition(condition, column);

		ceiling = all_hold ? Min(ceiling, part) : Max(ceiling, part);
	}
	return ceiling;
}

static int64
of_condition(const Node *condition, AttrNumber column)
{
	const OpExpr *call = (const OpExpr *) condition;

	if (is_andclause(condition) || is_orclause(condition))
		return of_parts(((const BoolExpr *) condition)->args, is_andclause(condition),
						column);
	if (IsA(condition, ScalarArrayOpExpr))
		return of_list((const ScalarArrayOpExpr *) condition, column);
	if (IsA(condition, OpExpr) && list_length(call->args) == 2)
		return of_comparison(call->opno, linitial(call->args), lsecond(call->args),
							 column);
	return NO_CEILING;
}

/* Where NOT NULL can be NOT VALID, its column is marked as such all the same. */
static bool
has_only_valid_constraints(Oid relid)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool valid = true;

	ScanKeyInit(&key, Anum_pg_constraint_conrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan =
		systable_beginscan(catalog, ConstraintRelidTypidNameIndexId, true, NULL, 1, &key);
	while (valid && HeapTupleIsValid(tuple = systable_getnext(scan)))
		valid = ((Form_pg_constraint) GETSTRUCT(tuple))->convalidated;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return valid;
}

/* A NULL passes a CHECK, though never the constraint of a partition. */
static List *
conditions_of(Relation table, AttrNumber column)
{
	TupleDesc desc = RelationGetDescr(table);
	List *conditions = RelationGetPartitionQual(table);

	if (!TupleDescAttr(desc, column - 1)->attnotnull || desc->constr->num_check == 0 ||
		!has_only_valid_constraints(RelationGetRelid(table)))
		return conditions;
	for (int i = 0; i < desc->constr->num_check; i++)
		conditions = lappend(conditions, stringToNode(desc->constr->check[i].ccbin));
	return conditions;
}

int64
mm_ceiling(Oid relid, const char *column)
{
	Relation table = table_open(relid, AccessShareLock);
	AttrNumber number = get_attnum(relid, column);
	int64 ceiling = of_parts(conditions_of(table, number), true, number);

	table_close(table, NoLock);
	return ceiling;
}

Datum
mm_ceiling_datum(int64 ceiling, Oid type)
{
	return get_typlen(type) == sizeof(int64) ? Int64GetDatum(ceiling)
											 : Int32GetDatum((int32) ceiling);
}
