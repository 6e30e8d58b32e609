/*
 * internal.c
 *		The functions of ours that generated SQL calls.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_func.h"
#include "utils/lsyscache.h"

#include "common/identity.h"
#include "common/internal.h"

Oid
mm_internal_function(const char *name)
{
	return LookupFuncName(
		list_make2(makeString(INTERNAL_SCHEMA), makeString(pstrdup(name))), -1, NULL,
		false);
}

Node *
mm_call(Oid function, List *arguments)
{
	return (Node *) makeFuncExpr(function, get_func_rettype(function), arguments,
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static bool
is_users_function(Oid function, void *arg)
{
	return function >= FirstNormalObjectId &&
		   function != mm_internal_function("key_hash");
}

static bool
calls_user_code(Node *node, void *arg)
{
	return node != NULL && (check_functions_in_node(node, is_users_function, NULL) ||
							IsA(node, CoerceToDomain) ||
							expression_tree_walker(node, calls_user_code, arg));
}

bool
mm_calls_user_code(Node *expression)
{
	return calls_user_code(expression, NULL);
}
