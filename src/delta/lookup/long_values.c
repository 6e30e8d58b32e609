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
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/lookup/lookups.h"

bool
mm_fits_radix_tree(const Node *operand)
{
	Oid type = getBaseType(exprType(operand));
	Oid collation = exprCollation(operand);

	return (type == TEXTOID || type == VARCHAROID) && OidIsValid(collation) &&
		   get_collation_isdeterministic(collation);
}

static Node *
hash_of(Node *value)
{
	return mm_call(mm_internal_function("key_hash"), list_make1(value));
}

Node *
mm_searched_hash(const Input *input, Node *operand)
{
	if (!mm_is_ours(input) || (mm_is_sortable(operand) && mm_is_bounded(operand)) ||
		mm_fits_radix_tree(operand) || !mm_can_be_indexed(input, operand))
		return NULL;
	return mm_is_hashable(operand) ? hash_of(operand) : NULL;
}

/* Each side is hashed by its own type and collation, so the qual must go by those too. */
static bool
implies_equal_hashes(const Comparison *comparison)
{
	Oid type = getBaseType(exprType(comparison->operand));
	Oid collation = exprCollation(comparison->operand);
	Node *other = mm_without_relabeling(comparison->other);

	return comparison->qual->opno == mm_type_equality(type) &&
		   comparison->qual->inputcollid == collation &&
		   getBaseType(exprType(other)) == type && exprCollation(other) == collation;
}

List *
mm_hash_equalities(List *quals, const Atom *atom)
{
	List *equalities = NIL;

	foreach_item(Comparison, comparison, mm_comparisons(quals, atom))
	{
		Node *hash = mm_searched_hash(atom->input, comparison->operand);

		if (hash != NULL && implies_equal_hashes(comparison))
			equalities = lappend(
				equalities,
				mm_apply("=", hash, hash_of(mm_without_relabeling(comparison->other))));
	}
	return equalities;
}
