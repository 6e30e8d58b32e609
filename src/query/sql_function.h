/*
 * sql_function.h
 *		Functions in SQL that are one expression of their arguments.
 */
#ifndef MM_SQL_FUNCTION_H
#define MM_SQL_FUNCTION_H

#include "nodes/primnodes.h"

/*
 * The expression, with Params for the arguments; NULL if the function is anything
 * else, or is declared IMMUTABLE.  Without a call, a polymorphic one has none.
 */
extern Node *mm_function_expression(Oid function, FuncExpr *call);

/* A copy with such expressions in the place of calls.  Lists the functions' OIDs. */
extern Node *mm_inline_functions(const void *tree, List **inlined);

#endif
