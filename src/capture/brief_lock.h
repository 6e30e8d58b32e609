/*
 * brief_lock.h
 *		Locking a source without making its users queue for long.
 */
#ifndef MM_BRIEF_LOCK_H
#define MM_BRIEF_LOCK_H

#include "storage/lockdefs.h"

/* False, with nothing changed, if the lock is not granted in time. */
extern bool mm_lock_briefly(Oid relid, LOCKMODE mode, int milliseconds);

/* The longest that a table's users are made to queue, in milliseconds. */
#define MAX_BRIEF_WAIT 900

/*
 * Waits for the transactions that now hold a conflicting lock, and delays nobody.
 * Returns how many milliseconds that took.
 */
extern long mm_outwait_lockers(Oid relid, LOCKMODE mode);

#endif
