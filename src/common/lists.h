/*
 * lists.h
 *		Looping over a list of pointers without naming its cells.
 */
#ifndef MM_LISTS_H
#define MM_LISTS_H

#include "nodes/pg_list.h"

/*
 * Declares "type *item" for the loop.  The list may grow meanwhile, and
 * item_index(item) is the current position.
 */
#define foreach_item(type, item, list)                                                   \
	for (type *item = NULL, *item##_once = (type *) 1; item##_once; item##_once = NULL)  \
		for (ForEachState item##_state = {(list), 0};                                    \
			 item##_state.i < list_length(item##_state.l) &&                             \
			 (item = (type *) list_nth(item##_state.l, item##_state.i), (void) item,     \
			 true);                                                                      \
			 item##_state.i++)

#define item_index(item) (item##_state.i)

#endif
