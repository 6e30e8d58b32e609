/*
 * brief_lock.h
 *		Locking a source without making its users queue for long.
 */
#ifndef MM_BRIEF_LOCK_H
#define MM_BRIEF_LOCK_H

#include "storage/lockdefs.h"

/* False, with nothing changed, if the lock is not granted in time. */
extern bool mm_lock_briefly(Oid relid, LOCKMODE mode, int milliseconds);

/* Waits for the transactions that now hold a conflicting lock, and delays nobody. */
extern void mm_outwait_lockers(Oid relid, LOCKMODE mode);

#endif
