/*
 * dependents.h
 *		What would be lost with a relation, according to the system catalogs.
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

#endif
