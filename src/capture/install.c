/*
 * install.c
 *		Starting, repairing and widening the capture of tables.
 *
 * Each of these locks a table's writers out until commit, and the caller is about
 * to spend a long time in a first build.  So a background worker does it, in a
 * transaction for each table.  The caller does it only where a worker cannot.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "storage/dsm.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "capture/brief_lock.h"
#include "capture/install.h"
#include "capture/triggers.h"
#include "common/command.h"
#include "common/lists.h"

#define FIRST_LOCK_WAIT_MS 50
#define MAX_ATTEMPTS 20

/* Parallel queries take worker slots too, but soon give them back. */
#define SLOT_WAIT_MS 50
#define SLOT_ATTEMPTS 20

typedef struct CaptureRequest
{
	Oid relid;
	bool columns[MaxHeapAttributeNumber + 1];
} CaptureRequest;

/* Shared with the worker, which does the tasks in order until one fails. */
typedef struct Errand
{
	Oid database;
	int lock_wait;
	int count;
	int done;
	bool locked_out; /* why it stopped, if it did not fail otherwise */
	CaptureRequest tasks[FLEXIBLE_ARRAY_MEMBER];
} Errand;

PGDLLEXPORT void mm_capture_installer_main(Datum segment_handle);

int64
mm_random_id(void)
{
	uint64 bits;

	if (!pg_strong_random(&bits, sizeof(bits)))
		ereport(ERROR, (errcode(ERRCODE_INTERNAL_ERROR),
						errmsg("could not generate a random number")));
	return (int64) (bits >> 1) | 1;
}

void
mm_capture_publish(const Log *log)
{
	mm_catalog_store_log(log);
	CacheInvalidateRelcacheByRelid(log->relid);
	CommandCounterIncrement();
}

/* False if the table could not be locked in time. */
static bool
install_here(const Log *wanted, int lock_wait)
{
	Log *log;

	if (!mm_lock_briefly(wanted->relid, CAPTURE_LOCK, lock_wait))
		return false;
	if (mm_triggers_state(wanted->relid, NULL) == 0)
		mm_triggers_create(wanted->relid);

	log = mm_catalog_table_log(wanted->relid);
	if (log == NULL)
		mm_capture_publish(&(Log){mm_random_id(), wanted->relid, wanted->columns});
	else if (!bms_is_subset(wanted->columns, log->columns))
		mm_capture_publish(
			&(Log){log->id, log->relid, bms_union(log->columns, wanted->columns)});
	return true;
}

static bool
run_task(const CaptureRequest *task, int lock_wait)
{
	Log wanted = {.relid = task->relid};
	bool installed;

	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	for (int i = 1; i <= MaxHeapAttributeNumber; i++)
	{
		if (task->columns[i])
			wanted.columns = bms_add_member(wanted.columns, i);
	}
	installed = install_here(&wanted, lock_wait);
	PopActiveSnapshot();
	CommitTransactionCommand();
	return installed;
}

void
mm_capture_installer_main(Datum segment_handle)
{
	static const char *const settings[][2] = {
		{"default_transaction_isolation", "read committed"},
		{"default_transaction_read_only", "off"},
		{"lock_timeout", "300ms"},

		/* The caller commits after us, and its flush covers our WAL too. */
		{"synchronous_commit", "off"},
	};
	dsm_segment *segment;
	Errand *errand;

	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	segment = dsm_attach(DatumGetUInt32(segment_handle));
	if (segment == NULL)
		return; /* the caller has given up */
	errand = dsm_segment_address(segment);

	BackgroundWorkerInitializeConnectionByOid(errand->database, InvalidOid, 0);
	for (size_t i = 0; i < lengthof(settings); i++)
		SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
	while (errand->done < errand->count && !errand->locked_out)
	{
		if (run_task(&errand->tasks[errand->done], errand->lock_wait))
			errand->done++;
		else
			errand->locked_out = true;
	}
}

static void
run_worker(dsm_segment *segment)
{
	BackgroundWorker worker = {
		.bgw_name = "managed_models installer",
		.bgw_type = "managed_models installer",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "managed_models",
		.bgw_function_name = "mm_capture_installer_main",
		.bgw_main_arg = UInt32GetDatum(dsm_segment_handle(segment)),
		.bgw_notify_pid = MyProcPid,
	};
	BackgroundWorkerHandle *handle;

	for (int attempt = 1; !RegisterDynamicBackgroundWorker(&worker, &handle); attempt++)
	{
		if (attempt == SLOT_ATTEMPTS)
			return;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 SLOT_WAIT_MS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	(void) WaitForBackgroundWorkerShutdown(handle);
	AcceptInvalidationMessages();
}

/* Returns how many of the Logs were installed. */
static int
install_in_worker(List *wanted, int lock_wait, bool *locked_out)
{
	Size size = sizeof(Errand) + list_length(wanted) * sizeof(CaptureRequest);
	dsm_segment *segment = dsm_create(size, 0);
	Errand *errand = memset(dsm_segment_address(segment), 0, size);
	int done;

	errand->database = MyDatabaseId;
	errand->lock_wait = lock_wait;
	errand->count = list_length(wanted);
	for (int i = 0; i < errand->count; i++)
	{
		const Log *log = list_nth(wanted, i);

		errand->tasks[i].relid = log->relid;
		for (int column = -1; (column = bms_next_member(log->columns, column)) >= 0;)
			errand->tasks[i].columns[column] = true;
	}
	run_worker(segment);
	done = errand->done;
	*locked_out = errand->locked_out;
	dsm_detach(segment);
	return done;
}

static bool
is_locked_by_me(Oid relid, LOCKMODE weakest)
{
	Relation table = table_open(relid, AccessShareLock);
	bool locked = CheckRelationLockedByMe(table, weakest, true);

	table_close(table, NoLock);
	return locked;
}

/* DDL that waits for our own lock on the table keeps a worker waiting behind it. */
static bool
has_exclusive_waiter(Oid relid)
{
	LockData *status = GetLockStatusData();
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (int i = 0; i < status->nelements; i++)
	{
		if (status->locks[i].waitLockMode == AccessExclusiveLock &&
			memcmp(&status->locks[i].locktag, &tag, sizeof(tag)) == 0)
			return true;
	}
	return false;
}

/*
 * If this transaction has locked the table against its writers, or has created it or
 * the extension, a worker would wait for us while we wait for it.
 */
static bool
worker_can_install(Oid relid)
{
	return !is_locked_by_me(relid, RowExclusiveLock) &&
		   !is_locked_by_me(mm_catalog_relation("logs"), ShareLock);
}

static List *
first_for_worker(List *wanted)
{
	foreach_item(Log, log, wanted)
	{
		if (!worker_can_install(log->relid))
			return list_truncate(list_copy(wanted), item_index(log));
	}
	return wanted;
}

/* Installs some of the first Logs and returns how many; none means a lock timed out. */
static int
install_some(List *wanted, int lock_wait, bool *workers_start)
{
	const Log *first = linitial(wanted);

	if (*workers_start && worker_can_install(first->relid))
	{
		bool locked_out;
		int done = install_in_worker(first_for_worker(wanted), lock_wait, &locked_out);

		if (done > 0 || (locked_out && !has_exclusive_waiter(first->relid)))
			return done;
		*workers_start = locked_out;
		if (!*workers_start)
			ereport(WARNING,
					(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
					 errmsg("writers to table %s must wait until this transaction ends",
							mm_relation_name(first->relid)),
					 errdetail("No background worker could start capturing its changes."),
					 errhint("You may need to increase max_worker_processes.")));
	}
	return install_here(first, lock_wait) ? 1 : 0;
}

/*
 * Where writers overlap, the lock is granted only to one who waits as long as their
 * transactions last.  Waiting them out has just shown how long that is.
 */
static int
next_lock_wait(int last, long outwaited)
{
	return (int) Min(Max(last, outwaited + outwaited / 2) + FIRST_LOCK_WAIT_MS,
					 MAX_BRIEF_WAIT);
}

void
mm_capture_install(List *wanted)
{
	bool workers_start = true;
	int lock_wait = FIRST_LOCK_WAIT_MS;
	int attempt = 1;

	while (wanted != NIL)
	{
		Oid relid = ((Log *) linitial(wanted))->relid;
		int done = install_some(wanted, lock_wait, &workers_start);

		wanted = list_copy_tail(wanted, done);
		attempt = done > 0 ? 1 : attempt + 1;
		if (attempt > MAX_ATTEMPTS)
			ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
							errmsg("could not start capturing changes to table %s",
								   mm_relation_name(relid)),
							errdetail("Long transactions kept writing to it."),
							errhint("Try again when the table is less busy.")));
		lock_wait =
			done > 0 ? FIRST_LOCK_WAIT_MS
					 : next_lock_wait(lock_wait, mm_outwait_lockers(relid, CAPTURE_LOCK));
	}
}
