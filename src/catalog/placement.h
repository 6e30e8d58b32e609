/*
 * placement.h
 *		Versions in this database, as deployments add, change and remove them.
 */
#ifndef MM_PLACEMENT_H
#define MM_PLACEMENT_H

#include "catalog/snapshots.h"
#include "catalog/versions.h"

/* Zero if the snapshot's version is not in this database. */
extern int mm_catalog_version_id(const ModelSnapshot *snapshot);

/* Its parents must have been added.  Returns the id. */
extern int mm_catalog_add_version(const ModelSnapshot *snapshot, const char *relation,
								  List *parents);

/* Puts in force what the environments ask; a NULL demand retires the version. */
extern void mm_catalog_set_demand(int id, const Demand *demand);
extern void mm_catalog_delete_version(int id);

extern bool mm_catalog_version_is_retired(int id);

/* The VIEW Versions that read a version directly. */
extern List *mm_catalog_views_over(int id);

/* Ids of the versions whose relations others than their own role may read. */
extern List *mm_catalog_shared_versions(void);

/* Names of the models of those among these versions that nothing will refresh. */
extern List *mm_catalog_undriven_models(List *ids);

/* That of the last refresh, or NULL; sets "reason" likewise. */
extern char *mm_catalog_refresh_mode(int id, char **reason);

/* Clearing needs the version's lock. */
extern bool mm_catalog_has_failures(int id);
extern void mm_catalog_clear_failures(int id);

#endif
