/*
 * locks.c
 *		The extension's own heavyweight locks.
 *
 * They are object locks in a class that no catalog has, so unlike advisory
 * locks they can be neither taken nor released from SQL.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/inval.h"

#include "common/locks.h"

#define FIRST_LOCK_CLASS 0xFFFF4D00

static LOCKTAG
lock_tag(LockKind kind, int64 id)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, FIRST_LOCK_CLASS + kind, (uint32) id,
					   (uint16) (id >> 32));
	return tag;
}

static bool
acquire(LockKind kind, int64 id, LOCKMODE mode, bool session, bool wait)
{
	LOCKTAG tag = lock_tag(kind, id);

	if (LockAcquire(&tag, mode, session, !wait) == LOCKACQUIRE_NOT_AVAIL)
		return false;

	/* See whatever DDL the previous holder committed. */
	AcceptInvalidationMessages();
	return true;
}

void
mm_lock(LockKind kind, int64 id, LOCKMODE mode)
{
	(void) acquire(kind, id, mode, false, true);
}

bool
mm_try_lock(LockKind kind, int64 id, LOCKMODE mode)
{
	return acquire(kind, id, mode, false, false);
}

/* The server's own test for this differs between its versions. */
bool
mm_lock_is_mine(LockKind kind, int64 id, LOCKMODE mode)
{
	LOCKTAG tag = lock_tag(kind, id);
	LockAcquireResult result = LockAcquire(&tag, mode, false, true);

	if (result != LOCKACQUIRE_NOT_AVAIL)
		(void) LockRelease(&tag, mode, false);
	return result == LOCKACQUIRE_ALREADY_HELD || result == LOCKACQUIRE_ALREADY_CLEAR;
}

void
mm_unlock(LockKind kind, int64 id, LOCKMODE mode)
{
	LOCKTAG tag = lock_tag(kind, id);

	(void) LockRelease(&tag, mode, false);
}

bool
mm_session_lock(LockKind kind, int64 id, LOCKMODE mode, bool wait)
{
	return acquire(kind, id, mode, true, wait);
}

void
mm_session_unlock(LockKind kind, int64 id, LOCKMODE mode)
{
	LOCKTAG tag = lock_tag(kind, id);

	(void) LockRelease(&tag, mode, true);
}

bool
mm_session_lock_is_wanted(LockKind kind, int64 id, LOCKMODE mode)
{
	LOCKTAG tag = lock_tag(kind, id);

	return LockHasWaiters(&tag, mode, true);
}
