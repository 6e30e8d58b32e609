/*
 * neighbors.h
 *		What the catalogs of other extensions say about where a table keeps its rows.
 */
#ifndef MM_NEIGHBORS_H
#define MM_NEIGHBORS_H

#include "nodes/pg_list.h"

/*
 * Why the rows of a table can change with no trigger fired and no new storage, to
 * follow its name in a message; or NULL.
 */
extern const char *mm_catalog_hidden_writes(Oid relid);

/*
 * The table to which TimescaleDB has moved a chunk's rows by compressing it, or
 * InvalidOid.  Writes still fire the chunk's triggers, but only SQL can read the
 * rows, and a TRUNCATE of the chunk gives new storage to that table alone.
 */
extern Oid mm_catalog_compressed_table(Oid relid);

/* Other relations whose invalidation may mean that the above, or its storage, has
 * changed. */
extern List *mm_catalog_compression_signals(Oid relid);

#endif
