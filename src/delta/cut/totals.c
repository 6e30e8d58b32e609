/*
 * totals.c
 *		Aggregates that can take in a change without rereading their group.
 *
 * Each is rewritten as an expression over totals: plain aggregates whose values
 * for the inserted and the deleted rows can be merged with the stored one.
 * Sums of floats arrive here as tallies already; see meaning.c.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/hashes.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "query/equality.h"
#include "query/meaning.h"

#define GUARD_DIGITS 30

typedef struct Exact
{
	Oid sum;
	Oid average;
	Oid sum_type;
} Exact;

static const Exact exact_types[] = {{F_SUM_INT2, F_AVG_INT2, INT8OID},
									{F_SUM_INT4, F_AVG_INT4, INT8OID},
									{F_SUM_INT8, F_AVG_INT8, NUMERICOID},
									{F_SUM_NUMERIC, F_AVG_NUMERIC, NUMERICOID},
									{F_SUM_INTERVAL, F_AVG_INTERVAL, INTERVALOID},
									{F_SUM_MONEY, InvalidOid, MONEYOID}};

/* The aggregate that computes the totals, and what kind each is. */
typedef struct TotalsBuilder
{
	Atom *atom;
	Totals *totals;
} TotalsBuilder;

static const Exact *
find_exact(const Aggref *call)
{
	for (size_t i = 0; i < lengthof(exact_types); i++)
		if (call->aggfnoid == exact_types[i].sum ||
			call->aggfnoid == exact_types[i].average)
			return &exact_types[i];
	return NULL;
}

/* The variance or standard deviation of an exact type, in any of its spellings. */
static bool
is_spread(const Aggref *call)
{
	const char *name = get_func_name(call->aggfnoid);

	return call->aggfnoid < FirstNormalObjectId && call->aggtype == NUMERICOID &&
		   (strncmp(name, "var", 3) == 0 || strncmp(name, "stddev", 6) == 0);
}

static Node *
argument_of(const Aggref *call)
{
	return (Node *) linitial_node(TargetEntry, call->args)->expr;
}

/* What is stored of the argument.  A row stands as its fields, and is never NULL. */
static List *
argument_parts(const Aggref *call)
{
	Node *argument = argument_of(call);

	if (call->aggfnoid == F_COUNT_ANY && IsA(argument, RowExpr))
		return lappend(list_copy(((RowExpr *) argument)->args),
					   makeBoolConst(true, false));
	return list_make1(argument);
}

bool
mm_has_total(const Aggref *call)
{
	if (call->aggdistinct != NIL || OidIsValid(mm_extreme_operator(call)))
		foreach_item(Node, part, argument_parts(call))
			if (get_typtype(exprType(part)) == TYPTYPE_PSEUDO)
				return false;
	return call->aggorder == NIL &&
		   (call->aggfnoid == F_COUNT_ || call->aggfnoid == F_COUNT_ANY ||
			find_exact(call) != NULL || is_spread(call) ||
			mm_is_float_tally(call->aggfnoid) || OidIsValid(mm_extreme_operator(call)));
}

static bool
counts_distinct(const Node *value)
{
	return IsA(value, Aggref) && ((const Aggref *) value)->aggdistinct != NIL &&
		   !OidIsValid(mm_extreme_operator((const Aggref *) value));
}

/*
 * An arm for the rows of the atom with each value of the argument once a group.
 * The value is its last output, and of the others only the keys are not NULL.
 */
static Term *
distinct_arm(Program *program, const Atom *atom, const Aggref *call)
{
	List *outputs = mm_column_vars(atom->rows);
	List *keys = list_copy(atom->keys);
	Atom *groups;
	Term *arm;

	foreach_item(Node, part, argument_parts(call))
	{
		Key *key = palloc(sizeof(Key));

		outputs = lappend(outputs, mm_when((Node *) call->aggfilter, part));
		*key = (Key){list_length(outputs), mm_type_equality(exprType(part)),
					 .is_only_counted = call->aggfnoid == F_COUNT_ANY};
		keys = lappend(keys, key);
	}
	groups = mm_operator(
		program, ATOM_AGGREGATE,
		mm_copy_term(program, mm_term(list_make1(atom->rows), NIL, outputs), NULL));
	groups->keys = keys;
	arm = mm_term(list_make1(groups), NIL, NIL);
	foreach_item(Node, output, outputs)
		arm->outputs = lappend(arm->outputs, mm_null_like(output));
	foreach_item(Key, key, groups->keys)
		lfirst(list_nth_cell(arm->outputs, key->column - 1)) =
			mm_operator_column(groups, (Node *) mm_column_var(groups->rows, key->column));
	return arm;
}

Node *
mm_add_private_column(Atom *rows, List *arms, const Term *owner, Node *value)
{
	foreach_item(Term, arm, arms)
		arm->outputs = lappend(arm->outputs, arm == owner ? value : mm_null_like(value));
	return (Node *) mm_add_column(rows, value);
}

static Node *
plain_call(const Aggref *original, Node *argument, Node *filter)
{
	Aggref *call = (Aggref *) copyObjectImpl(original);

	if (argument != NULL)
		linitial_node(TargetEntry, call->args)->expr = (Expr *) argument;
	call->aggdistinct = NIL;
	call->aggfilter = (Expr *) filter;
	return (Node *) call;
}

/*
 * count(DISTINCT x) is count(x) over the distinct pairs of key and x, which
 * have running totals themselves.  Each such aggregate gets an arm of the rows
 * to itself, and the other aggregates share one.
 */
static void
separate_distinct(Program *program, Atom *atom)
{
	List *arms = NIL;
	List *own_values = NIL;
	Term *shared = NULL;
	Node *is_shared = NULL;
	int next = 0;
	ListCell *cell;

	foreach_item(Term, arm, atom->rows->arms)
		mm_share(program, arm);
	foreach_item(Node, value, atom->values)
		if (counts_distinct(value))
		{
			Term *arm = distinct_arm(program, atom, (Aggref *) value);

			own_values = lappend(own_values, llast(arm->outputs));
			arm->outputs = list_truncate(arm->outputs, list_length(atom->rows->columns));
			arms = lappend(arms, arm);
		}
		else if (IsA(value, Aggref) && shared == NULL)
			shared = mm_copy_term(
				program, mm_term(list_make1(atom->rows), NIL, mm_column_vars(atom->rows)),
				NULL);
	if (shared != NULL)
	{
		arms = lappend(arms, shared);
		is_shared =
			mm_add_private_column(atom->rows, arms, shared, makeBoolConst(true, false));
	}

	foreach(cell, atom->values)
	{
		Aggref *call = lfirst(cell);

		if (counts_distinct((Node *) call))
		{
			lfirst(cell) =
				plain_call(call,
						   mm_add_private_column(atom->rows, arms, list_nth(arms, next),
												 list_nth(own_values, next)),
						   NULL);
			next++;
		}
		else if (IsA(call, Aggref))
			lfirst(cell) =
				plain_call(call, NULL, mm_and(is_shared, (Node *) call->aggfilter));
	}
	atom->rows->arms = arms;
}

static Node *
add_total(TotalsBuilder *builder, TotalKind kind, Node *value)
{
	Var *column = mm_operator_column(builder->atom, value);

	if (column->varattno > list_length(builder->totals->kinds))
		builder->totals->kinds = lappend_int(builder->totals->kinds, kind);
	return (Node *) column;
}

static Node *
add_count(TotalsBuilder *builder, Node *argument, Node *filter)
{
	if (argument != NULL)
		filter = mm_and(filter, mm_null_test(argument, IS_NOT_NULL));
	return add_total(builder, TOTAL_COUNT,
					 mm_aggregate_call(F_COUNT_, INT8OID, NIL, filter));
}

/* "reader" names the function that makes a value of the tally. */
static Node *
add_tally(TotalsBuilder *builder, Node *argument, Node *filter, const char *reader)
{
	Oid function = mm_internal_function("tally");
	Node *tally =
		add_total(builder, TOTAL_TALLY,
				  mm_aggregate_call(function, get_func_rettype(function),
									list_make2(argument, mm_int8_constant(1)), filter));

	return mm_call(mm_internal_function(reader), list_make1(tally));
}

static Node *
numeric_result(TotalsBuilder *builder, const Aggref *call)
{
	return add_tally(builder, argument_of(call), (Node *) call->aggfilter,
					 call->aggfnoid == F_SUM_NUMERIC ? "tally_sum" : "tally_average");
}

static Node *
binary(Oid function, Node *left, Node *right)
{
	return mm_call(function, list_make2(left, right));
}

static Node *
numeric_constant(int value)
{
	return mm_cast(mm_int8_constant(value), NUMERICOID);
}

/* At the variance's scale, which NaN lacks; from so many digits that it rounds once. */
static Node *
deviation(Node *variance)
{
	Node *scale = mm_call(F_SCALE, list_make1(variance));
	Node *digits =
		mm_call(F_INT4_INT8, list_make1(binary(F_INT48PL, binary(F_INT4PL, scale, scale),
											   mm_int8_constant(GUARD_DIGITS))));
	Node *root = mm_call(F_SQRT_NUMERIC,
						 list_make1(binary(F_ROUND_NUMERIC_INT4, variance, digits)));

	return mm_coalesce(binary(F_ROUND_NUMERIC_INT4, root, scale), variance);
}

/* All is exact up to one division, so the digits are those of the aggregate itself. */
static Node *
spread_result(TotalsBuilder *builder, const Aggref *call)
{
	const char *name = get_func_name(call->aggfnoid);
	Node *filter = (Node *) call->aggfilter;
	Node *value = mm_cast(argument_of(call), NUMERICOID);
	Node *count = mm_cast(add_count(builder, argument_of(call), filter), NUMERICOID);
	Node *sum = add_tally(builder, value, filter, "tally_sum");
	Node *squares =
		add_tally(builder, binary(F_NUMERIC_MUL, value, value), filter, "tally_sum");
	Node *freedom =
		binary(F_NUMERIC_SUB, count, numeric_constant(strstr(name, "_pop") == NULL));
	Node *excess = binary(F_NUMERIC_SUB, binary(F_NUMERIC_MUL, count, squares),
						  binary(F_NUMERIC_MUL, sum, sum));
	Node *variance = binary(F_NUMERIC_DIV, excess, binary(F_NUMERIC_MUL, count, freedom));
	Node *zero = numeric_constant(0);

	return mm_when(binary(F_NUMERIC_GT, freedom, zero),
				   mm_coalesce(mm_when(binary(F_NUMERIC_EQ, excess, zero), zero),
							   name[0] == 'v' ? variance : deviation(variance)));
}

static Node *
integer_result(TotalsBuilder *builder, const Aggref *call, const Exact *exact)
{
	Node *filter = (Node *) call->aggfilter;
	Node *count = add_count(builder, argument_of(call), filter);
	Node *result = add_total(builder, TOTAL_SUM,
							 mm_aggregate_call(exact->sum, exact->sum_type,
											   list_make1(argument_of(call)), filter));

	if (call->aggfnoid == F_AVG_INTERVAL)
		result = binary(F_INTERVAL_DIV, result, mm_cast(count, FLOAT8OID));
	else if (call->aggfnoid == exact->average)
		result = mm_call(F_NUMERIC_DIV, list_make2(mm_cast(result, NUMERICOID),
												   mm_cast(count, NUMERICOID)));
	return mm_when(mm_is_positive(count), result);
}

/*
 * Kept like min and max, bool_and and bool_or would reread their group whenever a row
 * left that agreed with the result.  So they are made from counts.
 */
static Node *
truth_result(TotalsBuilder *builder, const Aggref *call)
{
	Node *filter = (Node *) call->aggfilter;
	Node *known = add_count(builder, argument_of(call), filter);
	Node *held = add_count(builder, NULL, mm_and(filter, argument_of(call)));

	return mm_when(mm_is_positive(known), call->aggfnoid == F_BOOL_OR
											  ? mm_is_positive(held)
											  : binary(F_INT8EQ, held, known));
}

/* The value of one column of the original aggregate, from totals. */
static Node *
derive(TotalsBuilder *builder, Node *value)
{
	Aggref *call = (Aggref *) value;

	if (IsA(value, Var))
		return add_total(builder, TOTAL_KEY, value);
	if (!IsA(value, Aggref))
		return value;
	if (call->aggfnoid == F_COUNT_ || call->aggfnoid == F_COUNT_ANY)
		return add_count(builder, call->aggstar ? NULL : argument_of(call),
						 (Node *) call->aggfilter);
	if (call->aggfnoid == F_SUM_NUMERIC || call->aggfnoid == F_AVG_NUMERIC)
		return numeric_result(builder, call);
	if (call->aggfnoid == F_BOOL_AND || call->aggfnoid == F_BOOL_OR ||
		call->aggfnoid == F_EVERY)
		return truth_result(builder, call);
	if (is_spread(call))
		return spread_result(builder, call);
	if (find_exact(call) != NULL)
		return integer_result(builder, call, find_exact(call));
	return add_total(builder,
					 mm_is_float_tally(call->aggfnoid) ? TOTAL_FLOATS : TOTAL_EXTREME,
					 plain_call(call, NULL, (Node *) call->aggfilter));
}

/*
 * A group with the keys 1.0 and 1.00 shows one of the two, and the last row that is
 * spelled so may leave.  So its rows are counted by the hash of their keys' images,
 * and it is computed again only when none is left with the image shown.
 */
static void
add_keys(TotalsBuilder *builder)
{
	Atom *atom = builder->atom;
	List *varying = NIL;

	foreach_item(Key, key, atom->keys)
	{
		Node *column = add_total(builder, TOTAL_KEY,
								 (Node *) mm_column_var(atom->rows, key->column));

		if (!key->is_only_counted &&
			!mm_equal_is_identical(exprType(column), exprTypmod(column),
								   exprCollation(column)))
			varying = lappend(varying, column);
	}
	if (atom->keys != NIL)
		builder->totals->size = ((Var *) add_count(builder, NULL, NULL))->varattno;
	if (varying != NIL)
	{
		Node *image = mm_image_hash_call(varying);
		Node *counts =
			mm_aggregate_call(mm_internal_function("spellings"), INT8ARRAYOID,
							  list_make1(mm_substitute(image, atom, atom->values)), NULL);

		builder->totals->image = image;
		builder->totals->images =
			((Var *) add_total(builder, TOTAL_SPELLINGS, counts))->varattno;
	}
}

Stage *
mm_totals_stage(Program *program, Atom *atom)
{
	TotalsBuilder builder = {NULL, palloc0(sizeof(Totals))};
	List *outputs = NIL;
	bool has_distinct = false;
	Stage *stage;

	foreach_item(Node, value, atom->values)
	{
		if (IsA(value, Aggref) && !mm_has_total((Aggref *) value))
			return NULL;
		has_distinct |= counts_distinct(value);
	}
	if (has_distinct)
		separate_distinct(program, atom);
	mm_linearize_rows(program, atom);

	builder.atom = mm_atom(program, ATOM_AGGREGATE);
	builder.atom->rows = atom->rows;
	builder.atom->keys = atom->keys;
	add_keys(&builder);
	foreach_item(Node, value, atom->values)
		outputs = lappend(outputs, derive(&builder, value));
	stage = mm_operator_stage(program, RULE_TOTALS, builder.atom, outputs);
	stage->totals = builder.totals;
	return stage;
}
