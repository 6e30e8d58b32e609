/*
 * clock.c
 *		Literals that read the clock.
 *
 * Analysis turns 'today'::date into a constant like any other.  Only the raw
 * tree still has the word, and only the analysed one has the type.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "query/clock.h"

static bool
has_clock_word(const char *value)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};
	const char *lower = asc_tolower(value, strlen(value));

	for (int i = 0; i < lengthof(words); i++)
		if (strstr(lower, words[i]) != NULL)
			return true;
	return false;
}

static bool
find_clock_words(Node *node, List **locations)
{
	if (node == NULL)
		return false;
	if (IsA(node, A_Const) && !((A_Const *) node)->isnull &&
		IsA(&((A_Const *) node)->val, String) &&
		has_clock_word(strVal(&((A_Const *) node)->val)))
		*locations = lappend_int(*locations, exprLocation(node));
	return raw_expression_tree_walker(node, find_clock_words, locations);
}

static bool
can_hold_time(Oid type)
{
	char category;
	bool preferred;

	type = getBaseType(type);
	if (type_is_array(type))
		return can_hold_time(get_element_type(type));
	get_type_category_preferred(type, &category, &preferred);
	return category == TYPCATEGORY_DATETIME || category == TYPCATEGORY_RANGE ||
		   category == TYPCATEGORY_COMPOSITE;
}

static bool
is_time_at(Node *node, List *locations)
{
	if (node == NULL)
		return false;
	if (IsA(node, Const))
		return list_member_int(locations, ((Const *) node)->location) &&
			   can_hold_time(((Const *) node)->consttype);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, is_time_at, locations, 0);
	return expression_tree_walker(node, is_time_at, locations);
}

bool
mm_has_clock_literal(SelectStmt *select, Query *query)
{
	List *locations = NIL;

	find_clock_words((Node *) select, &locations);
	return locations != NIL && is_time_at((Node *) query, locations);
}

bool
mm_is_clock_cast(const CoerceViaIO *cast)
{
	const Const *literal = (Const *) cast->arg;

	return IsA(literal, Const) && !literal->constisnull &&
		   (literal->consttype == TEXTOID || literal->consttype == VARCHAROID) &&
		   can_hold_time(cast->resulttype) &&
		   has_clock_word(TextDatumGetCString(literal->constvalue));
}
