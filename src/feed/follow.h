/*
 * follow.h
 *		Taking feeds along when a deployment moves a model to another version.
 *
 * The caller holds the deployment lock, and the catalog has the new pointers.
 */
#ifndef MM_FEED_FOLLOW_H
#define MM_FEED_FOLLOW_H

#include "catalog/feeds.h"

/*
 * Once the versions are built, and while readers still go on: queues the rows that
 * differ.  Returns the feeds for which there is no such difference, as with other
 * columns.
 */
extern List *mm_feeds_follow(const char *environment);

/* Once readers are locked out: has those feeds start over. */
extern void mm_feeds_start_over(List *strays);

extern void mm_feed_drop(const Feed *feed);
extern void mm_feeds_drop_all(const char *environment);

#endif
