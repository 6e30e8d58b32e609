/*
 * restore.h
 *		How far a restore has come, and what removing the extension would leave.
 */
#ifndef MM_RESTORE_H
#define MM_RESTORE_H

#include "nodes/pg_list.h"

/* A materialized view, which a restore creates first and populates last. */
#define SENTINEL_NAME "restore_sentinel"

/* Whether the sentinel is there, and not populated. */
extern bool mm_catalog_sentinel_is_empty(void);

/*
 * A dump of the data alone never populates it.  This tells that such a dump has been
 * loaded, to its end, into a schema that was complete.
 */
extern bool mm_catalog_rows_came_last(void);

/* Has a worker come, and wait for the restore to end. */
extern void mm_catalog_announce_restore(void);

/* The OIDs of the schemas that were made for the extension, and hold nothing else. */
extern List *mm_catalog_vacated_schemas(Oid extension);

#endif
