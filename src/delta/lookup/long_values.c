/*
 * long_values.c
 *		Finding equal values that may be too long for a B-tree.
 *
 * An index on one of our tables must take any value that the table does.  A hash index
 * would, but writing it takes the square of the number of rows that share a value.  So
 * text gets a radix tree, and any other type a B-tree on its hash.  As in shift.c, the
 * hash only narrows the search, and the comparison itself still decides.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "common/lists.h"
#include "delta/algebra/hashes.h"
#include "delta/algebra/nodes.h"
#include "delta/lookup/lookups.h"
#include "query/equality.h"

bool
mm_fits_radix_tree(const Node *operand)
{
	Oid type = getBaseType(exprType(operand));
	Oid collation = exprCollation(operand);

	return (type == TEXTOID || type == VARCHAROID) && OidIsValid(collation) &&
		   get_collation_isdeterministic(collation);
}

/* Zero if there is no composite type in it. */
static uint64
layout_of_fields(Oid type)
{
	uint64 layout = 0;
	ListCell *cell;

	foreach(cell, mm_types_within(type))
		if (get_typtype(lfirst_oid(cell)) == TYPTYPE_COMPOSITE)
		{
			TupleDesc fields = lookup_rowtype_tupdesc_copy(lfirst_oid(cell), -1);

			for (int i = 0; i < fields->natts; i++)
				layout = hash_combine64(layout, TupleDescAttr(fields, i)->attisdropped);
		}
	return layout;
}

/*
 * To add or drop a field changes the hash of every value, but rewrites no index.  With
 * the layout in the expression, the old index goes unused, and no reader waits for a
 * REINDEX.
 */
static Node *
hash_of(Node *value)
{
	Node *hash = mm_key_hash_call(list_make1(value));
	uint64 layout = layout_of_fields(exprType(value));

	return layout == 0 ? hash : mm_apply("#", hash, mm_int8_constant((int64) layout));
}

Node *
mm_searched_hash(const Input *input, Node *operand)
{
	if (!mm_is_ours(input) || (mm_is_sortable(operand) && mm_is_bounded(operand)) ||
		mm_fits_radix_tree(operand) || !mm_can_be_indexed(input, operand))
		return NULL;
	return mm_is_hashable(operand) ? hash_of(operand) : NULL;
}

/* The hash that the operand must have; NULL unless the qual is its own equality. */
static Node *
hash_of_other(const Comparison *comparison)
{
	Oid type = getBaseType(exprType(comparison->operand));
	Oid collation = exprCollation(comparison->operand);

	if (comparison->qual->opno != mm_type_equality(type) ||
		comparison->qual->inputcollid != collation ||
		!IsBinaryCoercible(exprType(comparison->other), type))
		return NULL;
	return hash_of(mm_conform(comparison->other, type, collation));
}

List *
mm_hash_equalities(List *quals, const Atom *atom)
{
	List *equalities = NIL;

	foreach_item(Comparison, comparison, mm_comparisons(quals, atom))
	{
		Node *hash = mm_searched_hash(atom->input, comparison->operand);
		Node *wanted = hash ? hash_of_other(comparison) : NULL;

		if (wanted != NULL)
			equalities = lappend(equalities, mm_apply("=", hash, wanted));
	}
	return equalities;
}
