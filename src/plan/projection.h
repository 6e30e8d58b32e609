/*
 * projection.h
 *		Whether a query differs from another only by columns added to it.
 */
#ifndef MM_PROJECTION_H
#define MM_PROJECTION_H

#include "nodes/parsenodes.h"

/*
 * Takes raw trees, and changes the new one.  Returns NULL if it gives the old
 * rows with perhaps more columns, and otherwise a phrase that says why not.
 */
extern const char *mm_projection_breaks(SelectStmt *old, SelectStmt *new);

/* Whether the rows may change when a relation that the query reads gains a column. */
extern bool mm_projection_is_fragile(SelectStmt *query);

#endif
