/*
 * destination.h
 *		Applying a feed to an ordinary table.
 */
#ifndef MM_FEED_DESTINATION_H
#define MM_FEED_DESTINATION_H

#include "catalog/feeds.h"

/* Refuses a table in which the current user could not keep a copy of these Columns. */
extern void mm_destination_check(Oid relid, List *columns);

/* Brings the destination up to date as the feed's role.  The caller has locked the
 * cursor. */
extern void mm_destination_deliver(const Feed *feed);

#endif
