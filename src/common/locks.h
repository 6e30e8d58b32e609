/*
 * locks.h
 *		The extension's own heavyweight locks.
 */
#ifndef MM_LOCKS_H
#define MM_LOCKS_H

#include "storage/lockdefs.h"

/* In the order in which they are taken; within a kind, by ascending id. */
typedef enum LockKind
{
	LOCK_DEPLOYMENT, /* id 0: one deployment or janitor at a time */
	LOCK_TARGET,	 /* one sender per Snowflake target */
	LOCK_VERSION,	 /* exclusive to refresh, alter or drop a version */
	LOCK_FEEDING, /* exclusive to change a version's rows, or which feeds follow them */
	LOCK_LOG	  /* shared to join a change log, exclusive to trim it */
} LockKind;

/* Held to the end of the transaction. */
extern void mm_lock(LockKind kind, int64 id, LOCKMODE mode);
extern bool mm_try_lock(LockKind kind, int64 id, LOCKMODE mode);

extern bool mm_lock_is_mine(LockKind kind, int64 id, LOCKMODE mode);

/* Undoes one of those calls, after which nothing was written. */
extern void mm_unlock(LockKind kind, int64 id, LOCKMODE mode);

/* Held across commits, until released or until a transaction aborts. */
extern bool mm_session_lock(LockKind kind, int64 id, LOCKMODE mode, bool wait);
extern void mm_session_unlock(LockKind kind, int64 id, LOCKMODE mode);

/* Whether another process is waiting for a lock that this one holds. */
extern bool mm_session_lock_is_wanted(LockKind kind, int64 id, LOCKMODE mode);

#endif
