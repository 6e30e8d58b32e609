/*
 * index.h
 *		The entries of the property "indexes".
 *
 * An entry is a B-tree's key, as in 'region, day DESC'; or else what follows the table's
 * name in CREATE INDEX, with UNIQUE ahead of it if need be.  Either may end with
 * COMMENT 'text'.
 */
#ifndef MM_INDEX_H
#define MM_INDEX_H

#include "nodes/parsenodes.h"

/* The raw statement, on no table in particular.  Refuses an entry that is neither. */
extern IndexStmt *mm_index_parse(const char *entry);

#endif
