/*
 * init.c
 *		The workers' settings, shared memory and hooks.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/postmaster.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "worker/pool.h"
#include "worker/timetable.h"
#include "worker/worker.h"

#define TRANCHE "managed_models"

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static bool wake_at_commit;

static void
request_shared_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(add_size(mm_pool_size(), mm_timetable_size()));
	RequestNamedLWLockTranche(TRANCHE, 2);
}

static void
create_shared_memory(void)
{
	LWLockPadded *locks = GetNamedLWLockTranche(TRANCHE);

	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	mm_pool_create(&locks[0].lock);
	mm_timetable_create(&locks[1].lock);
	LWLockRelease(AddinShmemInitLock);
}

void
mm_worker_wake_at_commit(void)
{
	wake_at_commit = true;
}

/* A prepared transaction wakes nobody; the launcher's next visit finds its work. */
static void
at_transaction_end(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_COMMIT && wake_at_commit)
		mm_pool_wake(MyDatabaseId);
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT ||
		event == XACT_EVENT_PREPARE)
		wake_at_commit = false;
}

void
mm_worker_register_sender(const Sender *sender)
{
}

void
mm_worker_init(void)
{
	if (!process_shared_preload_libraries_in_progress || IsBinaryUpgrade)
		return;

	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = create_shared_memory;
	RegisterXactCallback(at_transaction_end, NULL);
}
