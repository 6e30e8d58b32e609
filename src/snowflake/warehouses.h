/*
 * warehouses.h
 *		The names of warehouses as an account spells them.
 */
#ifndef MM_WAREHOUSES_H
#define MM_WAREHOUSES_H

#include "snowflake/client/account.h"

/* What the account has told one role so far. */
typedef struct Warehouses Warehouses;

/* Finds it in "known", or adds it; all that it learns is kept in "memory". */
extern Warehouses *mm_warehouses_of(List **known, Oid role, MemoryContext memory);

/*
 * Both may query the account, which is logged in.  An error has the code
 * ERRCODE_FDW_ERROR if trying again would not help.
 */
extern void mm_warehouses_spell_context(Warehouses *warehouses, Account *account);
extern char *mm_warehouses_resolve(Warehouses *warehouses, const Account *account,
								   const char *statement);

#endif
