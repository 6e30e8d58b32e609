/*
 * crashes.h
 *		Counting the refreshes of a version that never came to an end.
 */
#ifndef MM_CRASHES_H
#define MM_CRASHES_H

#include "nodes/pg_list.h"

/* Around a refresh of these versions, however it turns out. */
extern void mm_crashes_begin(const List *version_ids);
extern void mm_crashes_end(void);

/* How many in a row the server did not survive.  The caller holds the version's lock. */
extern int mm_crashes_count(int version_id);

#endif
