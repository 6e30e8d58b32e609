/*
 * rebuild.h
 *		Full refreshes.  The caller has become the model.
 */
#ifndef MM_REBUILD_H
#define MM_REBUILD_H

#include "refresh/apply/job.h"

/* Every stage in turn, so that the next refresh can be incremental. */
extern void mm_rebuild(Job *job);

/* The version's table alone, by its query as written. */
extern void mm_reload(Job *job);

/* The number of rows by which the version's table differs from that query. */
extern int64 mm_count_differences(const Binding *binding, const Model *model);

#endif
