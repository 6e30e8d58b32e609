/*
 * sharing.h
 *		What one role has of another's models.
 */
#ifndef MM_SHARING_H
#define MM_SHARING_H

#include "catalog/versions.h"

/* Whether prod points at the snapshot, or once did. */
extern bool mm_catalog_was_in_prod(const char *target, int snapshot_id);

/* The roles that have deployed to an environment since it was created. */
extern List *mm_catalog_deployers(const char *target, const char *environment);

/* By a call of suspend, not by failures. */
extern bool mm_catalog_version_is_suspended(int id);

/* The Versions that read a version directly, and that some environment points at. */
extern List *mm_catalog_live_children(int id);

/* Whether any version runs as this role. */
extern bool mm_catalog_is_model_role(Oid role);

/* The names of all lenses; see store/lens.h. */
extern List *mm_catalog_lenses(void);

/* NULL if there is no version of that digest. */
extern Version *mm_catalog_version_named(const char *version);

/* OIDs of the views outside prod that have declared grants, and lack their guard. */
extern List *mm_catalog_unguarded_views(void);

#endif
