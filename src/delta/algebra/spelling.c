/*
 * spelling.c
 *		Spelling parts of terms as SQL, for both statements and indexes.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/guc.h"
#include "utils/typcache.h"

#include "delta/algebra/spelling.h"

int
mm_begin_deparsing(void)
{
	int level = NewGUCNestLevel();

	mm_identity_set("datestyle", "ISO");
	mm_identity_set("intervalstyle", "iso_8601");
	mm_identity_set("extra_float_digits", "3");
	return level;
}

const char *
mm_sort_direction(const Node *value, const Key *key)
{
	TypeCacheEntry *type =
		lookup_type_cache(exprType(value), TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	if (key->order == type->lt_opr)
		return key->nulls_first ? " NULLS FIRST" : "";
	if (key->order == type->gt_opr)
		return key->nulls_first ? " DESC" : " DESC NULLS LAST";
	return NULL;
}
