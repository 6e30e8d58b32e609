/*
 * read.h
 *		Taking what a feed has, for read_feed or for a destination.
 */
#ifndef MM_FEED_READ_H
#define MM_FEED_READ_H

#include "catalog/feeds.h"
#include "catalog/versions.h"
#include "refresh/rows/rowset.h"

typedef struct FeedRead
{
	Feed *feed;		  /* as it stood */
	List *columns;	  /* the model's */
	RowSet *entries;  /* in order, laid out as in a queue */
	bool starts_over; /* they are the whole table */
} FeedRead;

/*
 * The version that a model's view shows, with the view locked as by a reader.  Refuses
 * unless it has a table, which the current user may read through that view.
 */
extern Version *mm_feed_hold_version(const char *model, const char *environment);

/*
 * Takes the pending rows as the current user, and moves the cursor, which the caller has
 * locked.  Returns NULL if the model awaits its first refresh.
 */
extern FeedRead *mm_feed_take(const Feed *feed);

#endif
