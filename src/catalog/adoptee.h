/*
 * adoptee.h
 *		What the system catalogs say of a view or materialized view that is to be adopted.
 */
#ifndef MM_ADOPTEE_H
#define MM_ADOPTEE_H

#include "nodes/pg_list.h"

/* With every name qualified, and constants that any session reads back exactly. */
extern char *mm_catalog_view_query(Oid view);

/* Its valid indexes, as entries of the property "indexes". */
extern List *mm_catalog_index_entries(Oid relid);

/* Descriptions of all that the view of a model could not take over. */
extern List *mm_catalog_adoption_obstacles(Oid relid);

#endif
