/*
 * launcher.c
 *		The process that shares the pool of workers among the databases.
 *
 * It has one rule: when work falls due in a database and no worker there is
 * watching for it, find one.  With more databases than workers, they take turns.
 * A turn costs a new process, so a database where nothing has been committed since its
 * last probe gets none: the launcher itself advances the data timestamps.
 *
 * The pool's lock is held only to read and change slots, never across a wait.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "worker/databases.h"
#include "worker/launcher.h"
#include "worker/session.h"
#include "worker/timetable.h"

/* How late work may be before a busy worker gets help. */
#define GRACE MILLISECONDS(20)

/* How soon a command that wants the workers gone is noticed, and a new database. */
#define POLL MILLISECONDS(200)

/* After which a process that the postmaster never started gives up its slot. */
#define START_TIMEOUT SECONDS(30)

#define RESTART_DELAY MILLISECONDS(100)
#define RESTART_DOUBLINGS 7

/* Senders are apart from managed_models.max_workers. */
#define MAX_SENDERS 2
#define SENDER_PAUSE MILLISECONDS(500)

#define SHORTAGE_LOG_INTERVAL SECONDS(60)

/* The processes in one database. */
typedef struct Staff
{
	int workers;
	bool watching;
	bool responsive; /* one of them should be free soon */
	Slot *spare;
	bool sending;
} Staff;

PGDLLEXPORT void mm_launcher_main(Datum arg);

void
mm_launcher_register(void)
{
	BackgroundWorker launcher = mm_session_describe("launcher", "mm_launcher_main");

	launcher.bgw_restart_time = 1;
	RegisterBackgroundWorker(&launcher);
}

static void
free_slot(Slot *slot, Database *database, TimestampTz now)
{
	if (database != NULL && !slot->is_sender)
	{
		/*
		 * A database that has just had a worker goes behind those that are waiting,
		 * however late its own work is.
		 */
		database->report.next_due = Max(database->report.next_due, now);
		if (slot->report.as_of != 0)
			database->failures = 0;
		if (slot->failed)
		{
			database->report.next_due = now;
			database->report.lull.mark = NO_MARK;
			database->not_before = now + (RESTART_DELAY << database->failures);
			database->failures = Min(database->failures + 1, RESTART_DOUBLINGS);
		}
	}
	*slot = (Slot){.state = SLOT_FREE};
}

static void
read_slot(Slot *slot, TimestampTz now)
{
	Database *database = mm_database_find(slot->database);

	if (database != NULL && OidIsValid(slot->extension))
		database->extension = slot->extension;
	if (database != NULL && slot->reported)
	{
		slot->reported = false;
		if (slot->report.as_of >= database->report.as_of)
			database->report = slot->report;
	}

	if (slot->state == SLOT_STARTING && now > slot->launched_at + START_TIMEOUT)
		slot->state = SLOT_EXITED;
	if (slot->state == SLOT_EXITED)
		free_slot(slot, database, now);
	else if (database == NULL || mm_database_is_wanted(database))
		mm_slot_terminate(slot);
}

/*
 * A worker's report that was begun before now may have missed the new work.  Moving
 * as_of keeps such a report from putting the database off again.
 */
static void
make_due(Database *database, TimestampTz now)
{
	database->report.as_of = now;
	database->report.lull.mark = NO_MARK;
	database->report.next_due = Min(database->report.next_due, now);
}

static void
read_wake_ups(List *databases, TimestampTz now)
{
	if (mm_pool->wake_ups > MAX_WAKE_UPS)
	{
		foreach_item(Database, database, databases)
			make_due(database, now);
	}
	for (int i = 0; i < Min(mm_pool->wake_ups, MAX_WAKE_UPS); i++)
	{
		Database *database = mm_database_find(mm_pool->to_wake[i]);

		if (database != NULL)
			make_due(database, now);
	}
	mm_pool->wake_ups = 0;
}

static Staff
staff_of(const Database *database, TimestampTz now)
{
	Staff staff = {0};

	foreach_slot(slot)
	{
		if (!mm_slot_is_live(slot) || slot->database != database->oid)
			continue;
		if (slot->is_sender)
		{
			staff.sending = true;
			continue;
		}
		staff.workers++;
		if (slot->dismissed)
			continue;
		staff.watching |= slot->state == SLOT_STARTING || slot->state == SLOT_WATCHING;
		staff.responsive |= slot->state == SLOT_BUSY && slot->slow_from > now;
		if (slot->state == SLOT_SPARE)
			staff.spare = slot;
	}
	return staff;
}

static void
report_shortage(TimestampTz now)
{
	static TimestampTz logged_at;

	mm_pool->refused_at = now;
	if (now < logged_at + SHORTAGE_LOG_INTERVAL)
		return;
	logged_at = now;
	ereport(WARNING, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					  errmsg("could not start a worker for managed_models"),
					  errhint("You might need to increase max_worker_processes.")));
}

static bool
launch(const Database *database, bool is_sender, TimestampTz now)
{
	BackgroundWorker worker = is_sender ? mm_session_describe("sender", "mm_sender_main")
										: mm_session_describe("worker", "mm_worker_main");
	Slot *vacant = NULL;
	int running = 0;

	foreach_slot(slot)
	{
		if (slot->state == SLOT_FREE)
			vacant = slot;
		else if (slot->is_sender == is_sender)
			running++;
	}
	if (vacant == NULL || running >= (is_sender ? MAX_SENDERS : mm_pool_limit()))
		return false;

	mm_pool->launches++;
	worker.bgw_main_arg = Int32GetDatum(vacant - mm_pool->slots);
	memcpy(worker.bgw_extra, &mm_pool->launches, sizeof(mm_pool->launches));
	worker.bgw_notify_pid = MyProcPid;
	if (!RegisterDynamicBackgroundWorker(&worker, NULL))
	{
		report_shortage(now);
		return false;
	}
	*vacant = (Slot){.database = database->oid,
					 .is_sender = is_sender,
					 .launch = mm_pool->launches,
					 .launched_at = now,
					 .is_relief = !is_sender && mm_pool->needs_relief,
					 .state = SLOT_STARTING};
	mm_pool->needs_relief &= is_sender;
	return true;
}

/* When the worker is next needed, or zero if it cannot be spared now. */
static TimestampTz
needed_at(const Slot *slot, bool urgent, TimestampTz now)
{
	if (slot->state == SLOT_SPARE)
		return DT_NOEND;
	if (urgent && slot->state == SLOT_WATCHING && slot->report.next_due > now)
		return slot->report.next_due;
	return 0;
}

/*
 * Dismisses the idle worker that will be needed last.  If the need is urgent and
 * all are busy, the first to finish is to go.
 */
static void
make_room(bool urgent, TimestampTz now)
{
	TimestampTz latest = 0;
	Slot *victim = NULL;

	foreach_slot(slot)
	{
		if (!mm_slot_is_live(slot) || slot->is_sender)
			continue;
		if (slot->dismissed && slot->state != SLOT_BUSY)
			return; /* one is on its way out */
		if (needed_at(slot, urgent, now) > latest)
		{
			latest = needed_at(slot, urgent, now);
			victim = slot;
		}
	}
	if (victim != NULL)
	{
		victim->dismissed = true;
		mm_slot_wake(victim);
	}
	else if (urgent)
		mm_pool->contended = true;
}

/*
 * Jobs that were quick last time may all turn slow at once.  A model's function can
 * catch a cancellation, so the worker is terminated.  Its job is left marked as slow,
 * and waits for a place among those.
 */
static void
end_surplus_job(TimestampTz now)
{
	Slot *slot = mm_pool_surplus_job(now);

	if (slot == NULL)
		return;
	ereport(
		LOG,
		(errmsg(
			 "putting off the refresh in process %d, because slow ones have every worker",
			 (int) slot->pid),
		 errhint("You might need to increase managed_models.max_workers.")));
	mm_pool->needs_relief = true;
	mm_slot_terminate(slot);
}

static bool
extend_lull(Database *database, TimestampTz now)
{
	const Lull *lull = &database->report.lull;

	if (lull->mark == NO_MARK || now >= lull->until ||
		mm_commits_mark(database->oid) != lull->mark)
		return false;
	mm_timetable_confirm_quiet(database->oid, lull->mark, now);
	database->report.next_due = Min(now + lull->period, lull->until);
	return true;
}

/* Returns when to think about this database again. */
static TimestampTz
provide_worker(Database *database, const Staff *staff, TimestampTz now)
{
	TimestampTz due = database->report.next_due + (staff->workers > 0 ? GRACE : 0);

	due = Max(due, database->not_before);
	if (staff->watching)
		return DT_NOEND;
	if (due > now)
		return due;
	if (staff->workers == 0 && extend_lull(database, now))
		return database->report.next_due;

	if (staff->spare != NULL)
	{
		staff->spare->state = SLOT_WATCHING;
		mm_slot_wake(staff->spare);
	}
	else if (!mm_database_is_wanted(database) && !launch(database, false, now))
	{
		end_surplus_job(now);
		make_room(!staff->responsive, now);
	}
	return DT_NOEND;
}

static void
provide_sender(Database *database, const Staff *staff, TimestampTz now)
{
	if (staff->sending)
		database->report.needs_sender = false;
	if (!database->report.needs_sender ||
		now < database->sender_started_at + SENDER_PAUSE ||
		mm_database_is_wanted(database))
		return;
	if (launch(database, true, now))
	{
		database->sender_started_at = now;
		database->report.needs_sender = false;
	}
	else if (mm_pool->refused_at == now)
		make_room(true, now);
}

static int
compare_due(const ListCell *a, const ListCell *b)
{
	const Database *first = lfirst(a);
	const Database *second = lfirst(b);

	return timestamp_cmp_internal(first->report.next_due, second->report.next_due);
}

/* Returns when the next cycle is needed. */
static TimestampTz
run_cycle(List *databases)
{
	TimestampTz now;
	TimestampTz next;

	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	now = GetCurrentTimestamp();
	next = now + POLL;
	mm_pool->contended = false;
	foreach_slot(slot)
	{
		if (slot->state != SLOT_FREE)
			read_slot(slot, now);
	}
	read_wake_ups(databases, now);

	list_sort(databases, compare_due);
	foreach_item(Database, database, databases)
	{
		Staff staff = staff_of(database, now);
		TimestampTz again;

		provide_sender(database, &staff, now);
		again = provide_worker(database, &staff, now);
		next = Min(next, again);
	}
	mm_pool->launcher_wakes_at = next;
	LWLockRelease(mm_pool->lock);
	return next;
}

static void
announce(pid_t pid, Latch *latch)
{
	LWLockAcquire(mm_pool->lock, LW_EXCLUSIVE);
	mm_pool->launcher_pid = pid;
	mm_pool->launcher_latch = latch;
	LWLockRelease(mm_pool->lock);
}

static void
withdraw(int code, Datum arg)
{
	announce(0, NULL);
}

/* Being terminated exits with status 1, so the postmaster starts it again. */
void
mm_launcher_main(Datum arg)
{
	MemoryContext cycle_memory = AllocSetContextCreate(
		TopMemoryContext, "managed_models launcher", ALLOCSET_DEFAULT_SIZES);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	before_shmem_exit(withdraw, 0);
	announce(MyProcPid, MyLatch);
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	mm_session_fix_settings();

	for (;;)
	{
		TimestampTz next;

		MemoryContextReset(cycle_memory);
		MemoryContextSwitchTo(cycle_memory);
		mm_session_reload_settings();
		mm_session_begin();
		next = run_cycle(mm_databases_scan());
		mm_session_commit();
		mm_wait_for_latch(TimestampDifferenceMilliseconds(GetCurrentTimestamp(), next));
	}
}
