/*
 * hashes.c
 *		Calls that hash the values of expressions.
 *
 * The parser gives a call one collation, and refuses arguments that insist on several.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "nodes/nodeFuncs.h"

#include "common/lists.h"
#include "delta/algebra/hashes.h"
#include "delta/algebra/nodes.h"

/*
 * Each key has a call to itself.  The planner may simplify a key into an expression of
 * another collation, but it leaves that of the call alone.
 */
Node *
mm_key_hash_call(List *keys)
{
	Node *hash = NULL;

	foreach_item(Node, key, keys)
		hash = hash ? mm_call(mm_internal_function("key_hash_on"), list_make2(hash, key))
					: mm_call(mm_internal_function("key_hash"), list_make1(key));
	return hash ? hash : mm_int8_constant(0);
}

/* A collation makes no difference to an image. */
static List *
with_one_collation(List *values)
{
	List *agreeing = NIL;

	foreach_item(Node, value, values)
		agreeing = lappend(agreeing, OidIsValid(exprCollation(value))
										 ? mm_collate(value, DEFAULT_COLLATION_OID)
										 : value);
	return agreeing;
}

/* A call takes only so many arguments, so the hash of the first is one of the next. */
Node *
mm_image_hash_call(List *values)
{
	Node *hash = mm_call(mm_internal_function("image_hash"),
						 with_one_collation(list_copy_head(values, FUNC_MAX_ARGS)));

	if (list_length(values) <= FUNC_MAX_ARGS)
		return hash;
	return mm_image_hash_call(lcons(hash, list_copy_tail(values, FUNC_MAX_ARGS)));
}
