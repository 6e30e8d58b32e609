/*
 * decorrelate.c
 *		A subquery's answer that many driving rows share.
 *
 * In "price > (SELECT avg(price) FROM items j WHERE j.category = i.category)", one
 * changed item affects every item of its category, and each would compute the average
 * again.  So the aggregate is grouped by the category instead, which makes it a stage
 * of running totals, and the subquery looks its group up there.  Likewise an EXISTS
 * looks in the distinct values that it compares, which most changes leave as they are.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/cut/decorrelate.h"
#include "query/instant.h"

/* A qual "inner = outer" */
typedef struct Correlation
{
	OpExpr *qual;
	int inner_side;
} Correlation;

typedef enum Sharing
{
	SHARING_NONE,
	SHARING_POSSIBLE,
	SHARING_UNKNOWN
} Sharing;

static Node *
side_of(const Correlation *correlation, bool is_inner)
{
	return list_nth(correlation->qual->args,
					is_inner ? correlation->inner_side : !correlation->inner_side);
}

/* Grouping must put together just the values that the comparison takes for equal. */
static Correlation *
correlation_of(Node *qual, const Bitmapset *inside)
{
	OpExpr *comparison = (OpExpr *) qual;

	for (int side = 0; side < 2 && mm_is_equality(qual) && !mm_reads_instant(qual);
		 side++)
	{
		Node *inner = list_nth(comparison->args, side);
		Correlation *correlation;

		if (!bms_is_subset(mm_expression_references(inner), inside) ||
			bms_overlap(mm_expression_references(list_nth(comparison->args, !side)),
						inside) ||
			comparison->opno != mm_type_equality(exprType(inner)) ||
			comparison->inputcollid != exprCollation(inner) ||
			type_is_rowtype(exprType(inner)))
			continue;
		correlation = palloc(sizeof(Correlation));
		*correlation = (Correlation){comparison, side};
		return correlation;
	}
	return NULL;
}

/* Over no rows, each of these is NULL or a count of zero. */
static bool
has_plain_totals(const Atom *atom)
{
	foreach_item(Aggref, call, atom->values)
		if (!IsA(call, Aggref) || call->aggfnoid >= FirstNormalObjectId ||
			!mm_has_total(call))
			return false;
	return atom->values != NIL;
}

/* How many rows on one side have the same values, as far as declared keys tell. */
static Sharing
sharing_of(Program *program, List *correlations, bool is_inner)
{
	Sharing sharing = SHARING_UNKNOWN;
	List *values = NIL;

	foreach_item(Correlation, correlation, correlations)
		values = lappend(values, side_of(correlation, is_inner));
	foreach_item(Var, var, mm_expression_vars(values))
	{
		const Atom *atom = mm_atom_by_id(program, var->varno);
		List *key =
			atom->input && atom->input->source ? mm_source_key(program, atom) : NIL;

		if (key != NIL && list_difference(key, values) == NIL)
			return SHARING_NONE;
		if (key != NIL)
			sharing = SHARING_POSSIBLE;
	}
	return sharing;
}

/*
 * If each group is for one driving row, storing them all would only add to the cost.
 * An EXISTS stops at its first row, and so gains only if both sides have many.
 */
static bool
is_worth_grouping(Program *program, const Atom *atom, List *correlations)
{
	Sharing outer = sharing_of(program, correlations, false);

	if (atom->values != NIL)
		return outer != SHARING_NONE;
	return outer == SHARING_POSSIBLE &&
		   sharing_of(program, correlations, true) == SHARING_POSSIBLE;
}

/* Takes them out of the rows' quals.  NIL, with nothing changed, if there is any other
 * tie. */
static List *
take_correlations(Program *program, Atom *atom)
{
	Term *rows = linitial(atom->rows->arms);
	Bitmapset *inside = mm_atom_ids(rows->atoms);
	List *original = rows->quals;
	List *correlations = NIL;

	rows->quals = NIL;
	foreach_item(Node, qual, original)
	{
		Correlation *correlation = bms_is_subset(mm_expression_references(qual), inside)
									   ? NULL
									   : correlation_of(qual, inside);

		if (correlation != NULL)
			correlations = lappend(correlations, correlation);
		else
			rows->quals = lappend(rows->quals, qual);
	}
	if (bms_is_empty(mm_atom_references(atom)) &&
		is_worth_grouping(program, atom, correlations))
		return correlations;
	rows->quals = original;
	return NIL;
}

static Term *
matching_group(Program *program, const Atom *original, List *correlations)
{
	Atom *groups = mm_atom(program, ATOM_AGGREGATE);
	Term *match = mm_term(list_make1(groups), NIL, NIL);

	groups->rows = original->rows;
	foreach_item(Node, value, original->values)
		match->outputs = lappend(match->outputs, mm_operator_column(groups, value));
	foreach_item(Correlation, correlation, correlations)
	{
		Var *column = mm_export(groups->rows, side_of(correlation, true));
		OpExpr *qual = copyObject(correlation->qual);
		Key *key = palloc(sizeof(Key));

		*key = (Key){column->varattno, qual->opno, .is_only_counted = true};
		groups->keys = lappend(groups->keys, key);
		lfirst(list_nth_cell(qual->args, correlation->inner_side)) =
			mm_operator_column(groups, (Node *) column);
		match->quals = lappend(match->quals, qual);
	}
	return match;
}

static void
group_exists(Program *program, Atom *atom)
{
	Atom *distinct = mm_operator(program, ATOM_AGGREGATE, linitial(atom->arms));
	List *correlations = take_correlations(program, distinct);

	if (correlations != NIL)
		atom->arms = list_make1(matching_group(program, distinct, correlations));
}

static void
group_aggregate(Program *program, Atom *atom)
{
	List *correlations;
	Term *lookup;
	Atom *group;

	if (atom->keys != NIL || list_length(atom->rows->arms) > 1 ||
		!has_plain_totals(atom) ||
		(correlations = take_correlations(program, atom)) == NIL)
		return;
	group = mm_arms_atom(program, ATOM_LEFT,
						 list_make1(matching_group(program, atom, correlations)));
	lookup = mm_term(list_make1(group), NIL, NIL);
	foreach_item(Aggref, call, atom->values)
	{
		Node *value = (Node *) mm_column_var(group, item_index(call) + 1);
		bool is_count = call->aggfnoid == F_COUNT_ || call->aggfnoid == F_COUNT_ANY;

		lookup->outputs = lappend(
			lookup->outputs, is_count ? mm_coalesce(value, mm_int8_constant(0)) : value);
	}
	*atom = (Atom){.id = atom->id,
				   .kind = ATOM_UNION,
				   .columns = atom->columns,
				   .arms = list_make1(lookup)};
}

void
mm_decorrelate(Program *program, Atom *atom)
{
	if (atom->kind == ATOM_EXISTS)
		group_exists(program, atom);
	else if (atom->kind == ATOM_AGGREGATE)
		group_aggregate(program, atom);
}
