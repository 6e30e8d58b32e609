/*
 * brief_lock.c
 *		Locking a source without making its users queue for long.
 *
 * Whoever waits for a lock holds up all who come later, and whoever does not wait
 * never gets a busy table.  So we wait, but only for a moment at a time.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "capture/brief_lock.h"
#include "common/attempt.h"

typedef struct LockRequest
{
	Oid relid;
	LOCKMODE mode;
	int milliseconds;
} LockRequest;

static void
set_timeout(const char *name, int milliseconds)
{
	(void) set_config_option(name, psprintf("%d", milliseconds), PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

/*
 * If autovacuum holds the table, only our deadlock check cancels it; and in a real
 * deadlock, whoever checks first is the victim.  So we check early.
 */
static void
lock_or_time_out(void *arg)
{
	const LockRequest *request = arg;
	int guc_level = NewGUCNestLevel();

	set_timeout("lock_timeout", request->milliseconds);
	set_timeout("deadlock_timeout", request->milliseconds / 2);
	LockRelationOid(request->relid, request->mode);

	/* The timeout may have struck just as the lock was granted. */
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(false, guc_level);
}

bool
mm_lock_briefly(Oid relid, LOCKMODE mode, int milliseconds)
{
	LockRequest request = {relid, mode, milliseconds};
	ErrorData *error;

	if (ConditionalLockRelationOid(relid, mode))
		return true;
	error = mm_attempt(lock_or_time_out, &request);
	if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
		error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
	return error == NULL;
}

/* A worker's own lock_timeout is too short for any writer worth waiting for. */
long
mm_outwait_lockers(Oid relid, LOCKMODE mode)
{
	TimestampTz began_at = GetCurrentTimestamp();
	int guc_level = NewGUCNestLevel();
	LOCKTAG tag;

	if (MyBgworkerEntry != NULL)
		set_timeout("lock_timeout", MAX_BRIEF_WAIT);
	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	WaitForLockers(tag, mode, false);
	AtEOXact_GUC(false, guc_level);
	return TimestampDifferenceMilliseconds(began_at, GetCurrentTimestamp());
}
