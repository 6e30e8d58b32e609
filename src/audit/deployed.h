/*
 * deployed.h
 *		Finding the deployed model that a user asks about.
 */
#ifndef MM_DEPLOYED_H
#define MM_DEPLOYED_H

#include "catalog/snapshots.h"

/* NULL if none of the ModelSnapshots is of that model. */
extern const ModelSnapshot *mm_snapshot_named(const List *snapshots, const char *name);

/* The same by a name as a user passed it, for all the snapshots of an environment. */
extern const ModelSnapshot *mm_require_deployed(const List *snapshots, const char *model,
												const char *environment);

#endif
