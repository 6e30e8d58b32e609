/*
 * swap.c
 *		Locking readers out of relations that are about to be swapped.
 *
 * A waiting ACCESS EXCLUSIVE request stalls every later reader, and one that
 * holds a view while it waits for another can make a reader the victim of a
 * deadlock.  So locking goes in rounds, and a round that fails lets go of all
 * that it took.  It waits with locks in hand only for the first half of
 * deadlock_timeout, which is before any reader that it holds up looks for one.
 * The relation that spoiled a round comes first in the next, where it can be
 * given longer since nothing is held yet.
 *
 * No round holds readers up for a second, and each comes after a pause of several times
 * its length.  During a pause the locks are taken if they happen to be free.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/attempt.h"
#include "common/command.h"
#include "common/identity.h"
#include "store/swap.h"

#define FIRST_PATIENCE_MS 100
#define MAX_PATIENCE_MS 800
#define PAUSE_FACTOR 6
#define POLL_MS 25

typedef struct Round
{
	List *relations;
	long patience; /* in milliseconds */
	Oid waiting_for;
} Round;

static int swap_timeout;

void
mm_swap_init(void)
{
	DefineCustomIntVariable(
		"managed_models.swap_timeout",
		"Sets how long a deployment waits for the readers of the views that it moves.",
		"A shorter lock_timeout takes its place.", &swap_timeout, 20000, 1, INT_MAX,
		PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
}

int
mm_swap_timeout(void)
{
	return LockTimeout > 0 ? Min(LockTimeout, swap_timeout) : swap_timeout;
}

static long
milliseconds_until(TimestampTz deadline)
{
	return TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);
}

static TimestampTz
milliseconds_from_now(long milliseconds)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);
}

static void
lock_all(void *arg)
{
	Round *round = arg;
	TimestampTz deadline =
		milliseconds_from_now(Min(round->patience, DeadlockTimeout / 2));
	int level = NewGUCNestLevel();

	for (int i = 0; i < list_length(round->relations); i++)
	{
		long wait = i == 0 ? round->patience : milliseconds_until(deadline);

		round->waiting_for = list_nth_oid(round->relations, i);
		if (ConditionalLockRelationOid(round->waiting_for, AccessExclusiveLock))
			continue;
		if (wait == 0)
			ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
							errmsg_internal("the round is over")));
		mm_identity_set("lock_timeout", psprintf("%ld", wait));
		LockRelationOid(round->waiting_for, AccessExclusiveLock);
	}
	AtEOXact_GUC(false, level);
}

static bool
try_round(Round *round, long patience)
{
	ErrorData *error;

	round->patience = patience;
	error = mm_attempt(lock_all, round);
	if (error == NULL)
		return true;
	if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
		error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED)
		ReThrowError(error);
	round->relations = lcons_oid(round->waiting_for,
								 list_delete_oid(round->relations, round->waiting_for));
	return false;
}

/* Delays nobody.  Returns whether it got the locks before that time. */
static bool
poll_until(Round *round, TimestampTz end)
{
	while (milliseconds_until(end) > 0)
	{
		(void) WaitLatch(MyLatch, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, POLL_MS,
						 PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
		if (try_round(round, 0))
			return true;
	}
	return false;
}

void
mm_swap_lock(List *relations, int timeout)
{
	TimestampTz deadline = milliseconds_from_now(timeout);
	Round round = {.relations = list_copy(relations)};
	long patience = Min(FIRST_PATIENCE_MS, timeout);

	while (relations != NIL && !try_round(&round, patience))
	{
		TimestampTz next;

		patience = Min(patience * 2, MAX_PATIENCE_MS);
		next = milliseconds_from_now(patience * PAUSE_FACTOR);
		if (poll_until(&round, Min(next, deadline)))
			return;
		patience = Min(patience, milliseconds_until(deadline));
		if (patience == 0)
			ereport(
				ERROR,
				(errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				 errmsg("could not lock \"%s\" within %d ms",
						mm_relation_name(round.waiting_for), timeout),
				 errdetail("Another transaction is still using it."),
				 errhint(
					 "Try again when that has ended, or raise managed_models.swap_timeout.")));
	}
}
