/*
 * buckets.c
 *		Aggregates whose results merge, such as hll_add_agg, ST_Union and bit_or.
 *
 * A value cannot be taken out of such a result, and rereading its group would cost the
 * group.  So the distinct values of a group are spread over buckets by their hash, each
 * bucket is aggregated, and the results are merged a few at a time, up a tree of fixed
 * height.  A change redoes one bucket at each level.  Every level is an ordinary keyed
 * aggregate, which stores results and never an aggregate's internal state.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_func.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/hashes.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"

/* 32,768 buckets for a group, merged 32 at a time */
#define LEVELS 3
#define BITS_PER_LEVEL 5

/* In each of these, neither the order of the values nor their repetition matters. */
typedef struct Mergeable
{
	const char *extension; /* NULL if it is built in */
	const char *aggregate;
	const char *merger;
} Mergeable;

static const Mergeable mergeables[] = {
	{NULL, "bit_and", "bit_and"},
	{NULL, "bit_or", "bit_or"},
	{NULL, "range_agg", "range_agg"},
	{NULL, "range_intersect_agg", "range_intersect_agg"},
	{"hll", "hll_add_agg", "hll_union_agg"},
	{"hll", "hll_union_agg", "hll_union_agg"},
	{"postgis", "st_union", "st_union"}};

static const Mergeable *
find_mergeable(Oid aggregate)
{
	Oid extension = getExtensionOfObject(ProcedureRelationId, aggregate);

	for (size_t i = 0; i < lengthof(mergeables); i++)
		if (strcmp(get_func_name(aggregate), mergeables[i].aggregate) == 0 &&
			(mergeables[i].extension == NULL
				 ? aggregate < FirstNormalObjectId
				 : OidIsValid(extension) &&
					   extension == get_extension_oid(mergeables[i].extension, true)))
			return &mergeables[i];
	return NULL;
}

/* The aggregate that merges results of the call, or InvalidOid. */
static Oid
merger_of(const Aggref *call)
{
	const Mergeable *mergeable = find_mergeable(call->aggfnoid);
	Oid schema = get_func_namespace(call->aggfnoid);

	if (mergeable == NULL || call->aggorder != NIL ||
		mm_expression_vars(list_copy_tail(call->args, 1)) != NIL)
		return InvalidOid;
	if (call->aggfnoid == F_RANGE_AGG_ANYRANGE)
		return F_RANGE_AGG_ANYMULTIRANGE;
	if (mergeable->extension == NULL)
		return call->aggfnoid;

	/* ST_Union with a grid snaps each partial result, which the whole would not. */
	if (list_length(call->args) > 1 &&
		strcmp(mergeable->aggregate, mergeable->merger) == 0)
		return InvalidOid;
	return LookupFuncName(list_make2(makeString(get_namespace_name(schema)),
									 makeString(pstrdup(mergeable->merger))),
						  1, &call->aggtype, true);
}

static bool
is_mergeable(const Node *value)
{
	return IsA(value, Aggref) && OidIsValid(merger_of((const Aggref *) value));
}

static Node *
merge_call(const Aggref *call, Node *results)
{
	return mm_aggregate_call(merger_of(call), call->aggtype, list_make1(results), NULL);
}

static Node *
convert(Node *value, Oid type)
{
	return coerce_to_target_type(NULL, value, exprType(value), type, -1,
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

static Node *
shift(Oid function, Node *value, int bits)
{
	return mm_call(function,
				   list_make2(value, makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
											   Int32GetDatum(bits), false, true)));
}

/* An aggregate of the term by so many of its first outputs, which it passes on. */
static Term *
group_by_first(Program *program, Term *rows, int count)
{
	Atom *atom = mm_operator(program, ATOM_AGGREGATE, rows);
	Term *groups = mm_term(list_make1(atom), NIL, NIL);

	for (int column = 1; column <= count; column++)
	{
		Node *value = (Node *) mm_column_var(atom->rows, column);
		Key *key = palloc(sizeof(Key));

		*key = (Key){column, mm_type_equality(exprType(value))};
		atom->keys = lappend(atom->keys, key);
		groups->outputs = lappend(groups->outputs, mm_operator_column(atom, value));
	}
	return groups;
}

/* The upper bits are the group's, so that an index on the bucket alone finds its rows. */
static Node *
bucket_of(List *keys, Node *value)
{
	int bits = LEVELS * BITS_PER_LEVEL;
	Node *own = mm_call(F_INT8AND, list_make2(mm_key_hash_call(list_make1(value)),
											  mm_int8_constant((1 << bits) - 1)));

	if (keys == NIL)
		return own;
	keys = list_truncate(list_copy(keys), FUNC_MAX_ARGS);
	return mm_call(F_INT8OR,
				   list_make2(shift(F_INT8SHL, mm_key_hash_call(keys), bits), own));
}

/*
 * Each value once for its group, as the keys, a bucket, and the value.  One of a type
 * that has no equality, such as hll, is told from the others by its text.
 */
static Term *
distinct_values(Program *program, const Atom *atom, const Aggref *call)
{
	Node *argument = (Node *) linitial_node(TargetEntry, call->args)->expr;
	bool as_text = !OidIsValid(mm_type_equality(exprType(argument)));
	Term *rows = mm_term(list_make1(atom->rows), NIL, NIL);
	Term *values;
	Node *value;

	if (call->aggfilter != NULL)
		rows->quals = list_make1(call->aggfilter);
	foreach_item(Key, key, atom->keys)
		rows->outputs = lappend(rows->outputs, mm_column_var(atom->rows, key->column));
	rows->outputs =
		lappend(rows->outputs, as_text ? convert(argument, TEXTOID) : argument);
	values = group_by_first(program, mm_copy_term(program, rows, NULL),
							list_length(rows->outputs));

	value = llast(values->outputs);
	values->outputs = list_delete_last(values->outputs);
	values->outputs = lappend(values->outputs, bucket_of(values->outputs, value));
	values->outputs =
		lappend(values->outputs, as_text ? convert(value, exprType(argument)) : value);
	return values;
}

/* From values by bucket, to results by the bucket of the level above. */
static Term *
aggregate_buckets(Program *program, Term *rows, const Aggref *call, bool is_first)
{
	int width = list_length(rows->outputs);
	Term *buckets = group_by_first(program, rows, width - 1);
	Atom *atom = linitial(buckets->atoms);
	Node *value = (Node *) mm_column_var(atom->rows, width);
	Aggref *result = is_first ? copyObjectImpl(call) : (Aggref *) merge_call(call, value);

	linitial_node(TargetEntry, result->args)->expr = (Expr *) value;
	result->aggfilter = NULL;
	result->aggdistinct = NIL;
	atom->is_by_bucket = true;
	llast(buckets->outputs) = shift(F_INT8SHR, llast(buckets->outputs), BITS_PER_LEVEL);
	buckets->outputs =
		lappend(buckets->outputs, mm_operator_column(atom, (Node *) result));
	return buckets;
}

/* Makes the term an arm of the atom's rows.  Its first outputs were the keys. */
static Term *
as_arm(const Atom *atom, Term *term)
{
	List *outputs = NIL;

	foreach_item(Node, column, mm_column_vars(atom->rows))
		outputs = lappend(outputs, mm_null_like(column));
	foreach_item(Key, key, atom->keys)
		lfirst(list_nth_cell(outputs, key->column - 1)) =
			list_nth(term->outputs, item_index(key));
	return mm_term(term->atoms, NIL, outputs);
}

static Term *
top_of_tree(Program *program, const Atom *atom, const Aggref *call)
{
	Term *level = distinct_values(program, atom, call);

	for (int i = 0; i < LEVELS; i++)
		level = aggregate_buckets(program, level, call, i == 0);
	return level;
}

/* A row for each group: its keys, and then a column for each value of the atom. */
static Term *
running_totals(Program *program, Atom *atom)
{
	Term *groups = mm_term(list_make1(atom), NIL, NIL);
	Atom *copy;

	groups = mm_copy_term(program, groups, NULL);
	copy = linitial(groups->atoms);
	foreach_item(Node, value, copy->values)
		if (is_mergeable(value))
			lfirst(list_nth_cell(copy->values, item_index(value))) = mm_null_like(value);
	foreach_item(Key, key, copy->keys)
		groups->outputs = lappend(
			groups->outputs,
			mm_operator_column(copy, (Node *) mm_column_var(copy->rows, key->column)));
	groups->outputs = list_concat(groups->outputs, mm_column_vars(copy));
	return groups;
}

static bool
gains_by_buckets(const Atom *atom)
{
	bool has_mergeable = false;

	foreach_item(Node, value, atom->values)
	{
		if (is_mergeable(value))
			has_mergeable = true;
		else if (IsA(value, Aggref) && !mm_has_total((Aggref *) value))
			return false;
	}
	return has_mergeable;
}

/*
 * The atom comes to read a union: one arm has a row for each group with the running
 * totals, and each mergeable aggregate has an arm with the top of its tree.
 */
void
mm_spread_over_buckets(Program *program, Atom *atom)
{
	List *results = NIL;
	List *owners = NIL;
	List *arms;
	Term *totals;

	if (atom->is_by_bucket || !gains_by_buckets(atom))
		return;
	foreach_item(Term, arm, atom->rows->arms)
		mm_share(program, arm);
	totals = running_totals(program, atom);
	arms = list_make1(as_arm(atom, totals));
	foreach_item(Node, value, atom->values)
	{
		Term *top =
			is_mergeable(value) ? top_of_tree(program, atom, (Aggref *) value) : NULL;

		if (top != NULL)
			arms = lappend(arms, as_arm(atom, top));
		owners = lappend(owners, top ? llast(arms) : linitial(arms));
		results =
			lappend(results, top ? llast(top->outputs)
								 : list_nth(totals->outputs,
											list_length(atom->keys) + item_index(value)));
	}

	foreach_item(Node, value, atom->values)
	{
		int i = item_index(value);
		Node *column;

		if (!IsA(value, Aggref))
			continue;
		column = mm_add_private_column(atom->rows, arms, list_nth(owners, i),
									   list_nth(results, i));
		lfirst(list_nth_cell(atom->values, i)) =
			is_mergeable(value) ? merge_call((Aggref *) value, column)
								: mm_any_value(column);
	}
	atom->rows->arms = arms;
}
