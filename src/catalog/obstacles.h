/*
 * obstacles.h
 *		What the extension keeps that would stand in the way of a user's DDL.
 */
#ifndef MM_OBSTACLES_H
#define MM_OBSTACLES_H

#include "catalog/objectaddress.h"
#include "nodes/pg_list.h"

/* A relation of a version, or one of its columns, that depends on an object. */
typedef struct Obstacle
{
	int version_id;
	Oid relid;
	AttrNumber column; /* zero if it is the query of a view that depends */
} Obstacle;

/* In the order of versions.  They may depend through a user's objects. */
extern List *mm_catalog_obstacles(const ObjectAddress *object);

/*
 * Ids of the VIEW versions in use that wait for their sources: since this transaction
 * made them, or with "name", which may be NULL, in their query.
 */
extern List *mm_catalog_detached_views(const char *name);

/* OIDs of the environments' views that some object depends on. */
extern List *mm_catalog_views_in_use(void);

#endif
