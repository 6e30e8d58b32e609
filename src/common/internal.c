/*
 * internal.c
 *		The functions of ours that generated SQL calls.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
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
