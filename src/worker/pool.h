/*
 * pool.h
 *		The shared memory through which the launcher, its workers and ordinary
 *		backends talk.
 *
 * The launcher fills a free slot and starts a process for it.  The process
 * reports there when its database next needs attention.  After it has gone, the
 * launcher reads the slot one last time and frees it.  No handles are kept, so a
 * new launcher carries on with the workers of the last.
 */
#ifndef MM_POOL_H
#define MM_POOL_H

#include "datatype/timestamp.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#include "worker/commits.h"

#define MILLISECONDS(n) ((int64) (n) *1000)
#define SECONDS(n) ((int64) (n) *USECS_PER_SEC)

/* A job that takes longer may not keep the pool's last worker. */
#define SLOW_JOB SECONDS(1)

#define MAX_WAKE_UPS 32

typedef enum SlotState
{
	SLOT_FREE,
	SLOT_STARTING,
	SLOT_WATCHING, /* asleep or probing, so it will see what falls due */
	SLOT_BUSY,
	SLOT_SPARE, /* asleep until the launcher calls, since another is watching */
	SLOT_EXITED
} SlotState;

/*
 * While the database keeps this mark, all that falls due in it before "until" is known
 * to be current, and needs no worker to say so.
 */
typedef struct Lull
{
	CommitMark mark;
	TimestampTz until;
	int64 period; /* at which data timestamps must advance meanwhile */
} Lull;

/* What a worker last found in its database. */
typedef struct Report
{
	TimestampTz as_of; /* commits after this may have been missed */
	TimestampTz next_due;
	Lull lull;
	bool needs_sender;
} Report;

typedef struct Slot
{
	/* Set by the launcher */
	Oid database;
	bool is_sender;
	int32 launch; /* tells a late process that the slot is no longer its own */
	TimestampTz launched_at;
	bool is_relief; /* it takes the place of one that slow jobs had cost the pool */
	bool dismissed; /* to leave after its current job */

	/* Set by the worker */
	SlotState state;
	pid_t pid;
	Latch *latch;
	Oid extension;
	Oid role; /* whose job it has, if it is busy */
	TimestampTz job_began_at;
	TimestampTz slow_from; /* when its job will count as slow, if it is busy */
	Report report;
	bool reported; /* since the launcher last looked */
	bool failed;   /* or was terminated, so its report may leave out its job */

	bool woken; /* by a backend, since the worker last looked */
} Slot;

typedef struct Pool
{
	LWLock *lock; /* for everything here */

	pid_t launcher_pid;
	Latch *launcher_latch;
	TimestampTz launcher_wakes_at;

	bool contended;			/* a database is waiting for a busy worker to leave */
	TimestampTz refused_at; /* when the server last had no process to spare */
	bool needs_relief;		/* a slow job has been ended, to free its worker */
	int32 launches;
	uint32 news; /* counts the commits that may have changed a schedule */

	int wake_ups; /* more than MAX_WAKE_UPS stands for every database */
	Oid to_wake[MAX_WAKE_UPS];

	Slot slots[FLEXIBLE_ARRAY_MEMBER]; /* max_worker_processes of them */
} Pool;

#define foreach_slot(slot)                                                               \
	for (Slot *slot = mm_pool->slots; slot < mm_pool->slots + max_worker_processes;      \
		 slot++)

/* NULL unless the library was preloaded. */
extern Pool *mm_pool;
extern int mm_max_workers;

extern Size mm_pool_size(void);
extern void mm_pool_create(LWLock *lock);

/* managed_models.max_workers, or fewer if the server has few processes. */
extern int mm_pool_limit(void);

/* The caller holds the lock. */
extern bool mm_slot_is_live(const Slot *slot);
extern void mm_slot_wake(Slot *slot);
extern void mm_slot_terminate(Slot *slot);

/* If slow jobs have every worker, the one that should give way; otherwise NULL. */
extern Slot *mm_pool_surplus_job(TimestampTz now);

/* Sleeps, resets the latch and checks for interrupts. */
extern void mm_wait_for_latch(long milliseconds);

/* Tells the launcher and the database's workers that there may be new work. */
extern void mm_pool_wake(Oid database);

/* Returns once the database has no worker left, or after some seconds. */
extern void mm_pool_evict(Oid database);

/* The rest is for a worker, about its own slot. */

/* Returns the database to connect to, or exits if the slot was given up. */
extern Oid mm_pool_join(int index, int32 launch);
extern void mm_pool_set_extension(Oid extension);
extern void mm_pool_report(const Report *report);

/* Returns false if the job is slow and must leave this worker to others. */
extern bool mm_pool_begin_job(Oid role, bool is_slow);
extern void mm_pool_end_job(void);

/* True, once, for a worker that was started because slow jobs had all the others. */
extern bool mm_pool_is_relief(void);

extern uint32 mm_pool_news(void);

extern bool mm_pool_must_leave(void);

/*
 * Returns at that time, or earlier if woken.  If another worker is watching the
 * database, waits to be called instead.  Returns false if it is time to leave.
 */
extern bool mm_pool_rest(TimestampTz until);

#endif
