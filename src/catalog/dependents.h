/*
 * dependents.h
 *		What the system catalogs say of a relation, and of what would be lost with it.
 */
#ifndef MM_DEPENDENTS_H
#define MM_DEPENDENTS_H

#include "nodes/pg_list.h"

/* The OIDs of the views that read a relation. */
extern List *mm_catalog_reading_views(Oid relid);

/*
 * Descriptions of the objects that use a view or its row type, or that a user
 * has put on it.
 */
extern List *mm_catalog_view_dependents(Oid view);

/*
 * Under REPEATABLE READ, name lookup can find a relation that is newer than the
 * transaction's MVCC snapshot.  This returns the OID that the name has in that MVCC
 * snapshot, or InvalidOid, and the number of its columns there.
 */
extern Oid mm_catalog_relation_in_snapshot(const char *schema, const char *name,
										   int *columns);

#endif
