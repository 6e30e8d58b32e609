/*
 * tail.h
 *		Reading the end of a table that grows in the order of one column.
 */
#ifndef MM_TAIL_H
#define MM_TAIL_H

#include "refresh/rows/writer.h"

/* A B-tree that starts with that column, ascending; InvalidOid if there is none. */
extern Oid mm_tail_index(Oid relid, AttrNumber column);

/*
 * Under the active MVCC snapshot, the rows whose bigint or timestamp in that column is
 * greater than "after".  They come in the order of the index, or in any order if a
 * restore has yet to build it.
 */
extern void mm_scan_tail(Oid relid, AttrNumber column, int64 after,
						 StoredCallback callback, void *arg);

#endif
