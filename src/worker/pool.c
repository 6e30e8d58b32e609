/*
 * pool.c
 *		The slots of the workers, as the workers and ordinary backends use them.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "worker/pool.h"

/* How long a busy worker stays before it makes way for another database. */
#define TURN MILLISECONDS(500)

/* How long a spare worker keeps its slot, and the models that it has compiled. */
#define SPARE_TIME SECONDS(30)

/* Our launcher, logical replication's, and one to install capture. */
#define OTHER_PROCESSES 3

#define EVICTION_POLL_MS 5
#define EVICTION_PATIENCE SECONDS(5)

Pool *mm_pool;
int mm_max_workers = 4;

static Slot *my_slot;

Size
mm_pool_size(void)
{
	return add_size(offsetof(Pool, slots), mul_size(sizeof(Slot), max_worker_processes));
}

void
mm_pool_create(LWLock *lock)
{
	bool found;

	mm_pool = ShmemInitStruct("managed_models pool", mm_pool_size(), &found);
	if (!found)
	{
		memset(mm_pool, 0, mm_pool_size());
		mm_pool->lock = lock;
	}
}

int
mm_pool_limit(void)
{
	return Max(Min(mm_max_workers, max_worker_processes - OTHER_PROCESSES), 1);
}

bool
mm_slot_is_live(const Slot *slot)
{
	return slot->state != SLOT_FREE && slot->state != SLOT_EXITED;
}

void
mm_slot_wake(Slot *slot)
{
	slot->woken = true;
	if (slot->latch != NULL)
		SetLatch(slot->latch);
}

void
mm_slot_terminate(Slot *slot)
{
	slot->dismissed = true;
	if (slot->state == SLOT_STARTING)
		slot->state = SLOT_EXITED;
	else if (slot->pid != 0)
		(void) kill(slot->pid, SIGTERM);
}

static void
wake_launcher(void)
{
	if (mm_pool->launcher_latch != NULL)
		SetLatch(mm_pool->launcher_latch);
}

void
mm_pool_wake(Oid database)
{
	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	foreach_slot(slot)
	{
		if (slot->database == database && slot->state == SLOT_WATCHING)
			mm_slot_wake(slot);
	}
	mm_pool->news++;
	if (mm_pool->wake_ups < MAX_WAKE_UPS)
		mm_pool->to_wake[mm_pool->wake_ups] = database;
	if (mm_pool->wake_ups <= MAX_WAKE_UPS)
		mm_pool->wake_ups++;
	wake_launcher();
	LWLockRelease(mm_pool->lock);
}

static bool
terminate_workers(Oid database)
{
	bool any = false;

	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	foreach_slot(slot)
	{
		if (mm_slot_is_live(slot) && slot->database == database)
		{
			mm_slot_terminate(slot);
			any = true;
		}
	}
	LWLockRelease(mm_pool->lock);
	return any;
}

void
mm_wait_for_latch(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

void
mm_pool_evict(Oid database)
{
	TimestampTz deadline = GetCurrentTimestamp() + EVICTION_PATIENCE;

	while (terminate_workers(database) && GetCurrentTimestamp() < deadline)
		mm_wait_for_latch(EVICTION_POLL_MS);
}

static void
leave_slot(int code, Datum arg)
{
	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	my_slot->state = SLOT_EXITED;
	my_slot->failed = code != 0;
	my_slot->pid = 0;
	my_slot->latch = NULL;
	wake_launcher();
	LWLockRelease(mm_pool->lock);
}

Oid
mm_pool_join(int index, int32 launch)
{
	Slot *slot = &mm_pool->slots[index];

	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	if (slot->state == SLOT_STARTING && slot->launch == launch)
	{
		my_slot = slot;
		slot->state = SLOT_WATCHING;
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
	}
	LWLockRelease(mm_pool->lock);
	if (my_slot == NULL)
		proc_exit(0);

	/* Registered first, so that it runs after the database has been let go. */
	on_shmem_exit(leave_slot, 0);
	return slot->database;
}

void
mm_pool_set_extension(Oid extension)
{
	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	my_slot->extension = extension;
	LWLockRelease(mm_pool->lock);
}

void
mm_pool_report(const Report *report)
{
	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	my_slot->report = *report;
	my_slot->reported = true;
	if (report->needs_sender)
		wake_launcher();
	LWLockRelease(mm_pool->lock);
}

static bool
has_slow_job(const Slot *slot, TimestampTz now)
{
	return slot->state == SLOT_BUSY && !slot->dismissed && slot->slow_from <= now;
}

/* Those of one role, or of all if "role" is NULL. */
static int
count_slow_jobs(const Oid *role, TimestampTz now)
{
	int count = 0;

	foreach_slot(slot)
	{
		if (has_slow_job(slot, now) && (role == NULL || slot->role == *role))
			count++;
	}
	return count;
}

/* Of the role that has the most slow jobs, the one with the least work to lose. */
static Slot *
greediest_job(TimestampTz now)
{
	Slot *chosen = NULL;
	int most = 0;

	foreach_slot(slot)
	{
		int count = has_slow_job(slot, now) ? count_slow_jobs(&slot->role, now) : -1;

		if (count > most || (chosen != NULL && count == most &&
							 slot->job_began_at > chosen->job_began_at))
		{
			most = count;
			chosen = slot;
		}
	}
	return chosen;
}

static int
slow_job_limit(void)
{
	return Max(mm_pool_limit() - 1, 1);
}

Slot *
mm_pool_surplus_job(TimestampTz now)
{
	return count_slow_jobs(NULL, now) > slow_job_limit() ? greediest_job(now) : NULL;
}

/*
 * One role's slow jobs may fill the places for them, and never end.  Another role's is
 * then let in over the limit, and the launcher ends one of the first role's.
 */
static bool
admits_slow_job(Oid role, TimestampTz now)
{
	return count_slow_jobs(NULL, now) < slow_job_limit() ||
		   count_slow_jobs(&role, now) + 1 <
			   count_slow_jobs(&greediest_job(now)->role, now);
}

/*
 * With work overdue and every worker at it, each job would otherwise wake the launcher
 * to no purpose.
 */
static bool
help_is_possible(void)
{
	int busy = 0;

	foreach_slot(slot)
	{
		if (slot->state == SLOT_BUSY)
			busy++;
	}
	return busy < mm_pool_limit();
}

bool
mm_pool_begin_job(Oid role, bool is_slow)
{
	TimestampTz now = GetCurrentTimestamp();
	bool admitted;

	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	admitted = !is_slow || admits_slow_job(role, now);
	if (admitted)
	{
		my_slot->state = SLOT_BUSY;
		my_slot->role = role;
		my_slot->job_began_at = now;
		my_slot->slow_from = is_slow ? now : now + SLOW_JOB;
		if (my_slot->report.next_due < mm_pool->launcher_wakes_at && help_is_possible())
			wake_launcher();
	}
	LWLockRelease(mm_pool->lock);
	return admitted;
}

void
mm_pool_end_job(void)
{
	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	my_slot->slow_from = DT_NOEND;
	LWLockRelease(mm_pool->lock);
}

bool
mm_pool_is_relief(void)
{
	bool is_relief = my_slot->is_relief;

	my_slot->is_relief = false;
	return is_relief;
}

uint32
mm_pool_news(void)
{
	uint32 news;

	LWLockAcquire(mm_pool->lock, LW_SHARED);
	news = mm_pool->news;
	LWLockRelease(mm_pool->lock);
	return news;
}

/*
 * The launcher cannot tell which busy worker will finish first, so that worker
 * volunteers.
 */
bool
mm_pool_must_leave(void)
{
	bool had_its_turn = GetCurrentTimestamp() >= my_slot->launched_at + TURN;
	bool leave;

	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	if (mm_pool->contended && had_its_turn && my_slot->state == SLOT_BUSY)
	{
		mm_pool->contended = false;
		my_slot->dismissed = true;
	}
	leave = my_slot->dismissed;
	LWLockRelease(mm_pool->lock);
	return leave;
}

/* The latch alone will not do, since any wait for a lock resets it. */
static bool
was_called(void)
{
	bool called;

	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	called = my_slot->woken || my_slot->dismissed;
	my_slot->woken = false;
	LWLockRelease(mm_pool->lock);
	return called;
}

/*
 * One watcher is enough for a database.  If there is another, it is woken to see
 * what this worker has done.  Returns whether this one is the watcher.
 */
static bool
take_watch(void)
{
	bool watching = true;

	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	foreach_slot(slot)
	{
		if (slot != my_slot && slot->database == my_slot->database &&
			slot->state == SLOT_WATCHING && !slot->is_sender && !slot->dismissed)
		{
			mm_slot_wake(slot);
			watching = false;
		}
	}
	my_slot->state = watching ? SLOT_WATCHING : SLOT_SPARE;
	if (mm_pool->contended)
		wake_launcher();
	LWLockRelease(mm_pool->lock);
	return watching;
}

bool
mm_pool_rest(TimestampTz until)
{
	bool watching = take_watch();

	if (!watching)
		until = GetCurrentTimestamp() + SPARE_TIME;
	while (!was_called())
	{
		long remaining = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), until);

		if (remaining == 0)
			return watching;
		mm_wait_for_latch(remaining);
	}
	return !mm_pool_must_leave();
}
