/*
 * diff.h
 *		Showing how two definitions differ.
 */
#ifndef MM_DIFF_H
#define MM_DIFF_H

#include "catalog/snapshots.h"

/* A unified diff of the model files.  Either snapshot may be NULL. */
extern char *mm_snapshot_diff(const ModelSnapshot *old, const ModelSnapshot *new);

/* A phrase that names the header keys and properties whose values differ. */
extern char *mm_changed_keys(const Model *old, const Model *new);

#endif
