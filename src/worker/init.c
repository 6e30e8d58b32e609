/*
 * init.c
 *		The workers' settings, shared memory and hooks.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "audit/gate.h"
#include "catalog/history.h"
#include "worker/chores.h"
#include "worker/launcher.h"
#include "worker/pool.h"
#include "worker/time_limit.h"
#include "worker/timetable.h"
#include "worker/worker.h"

#define TRANCHE "managed_models"

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;
static object_access_hook_type next_access_hook;

static bool wake_at_commit;

static void
request_shared_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(mm_pool_size() + mm_timetable_size() + mm_commits_size());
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
	mm_commits_create();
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

/*
 * The launcher would soon see that the database is wanted.  But DROP DATABASE with
 * FORCE does not wait, and refuses to terminate a process of another role.
 */
static void
at_object_access(ObjectAccessType access, Oid class, Oid object, int column, void *arg)
{
	if (next_access_hook != NULL)
		next_access_hook(access, class, object, column, arg);
	if (access == OAT_DROP && class == DatabaseRelationId)
		mm_pool_evict(object);
}

/*
 * A worker makes the same attempt, and records its failure.  If only the user's own
 * uncommitted rows were at fault, it finds nothing wrong.  If the attempt was a
 * worker's, recording it withdraws this request.
 */
static void
repeat_refused_refresh(int version_id)
{
	(void) mm_timetable_ask(version_id, GetCurrentTimestamp());
	mm_pool_wake(MyDatabaseId);
}

static void
define_settings(void)
{
	DefineCustomIntVariable("managed_models.history_limit",
							"Number of refreshes of each version that the history keeps.",
							NULL, &mm_history_limit, mm_history_limit, 1, INT_MAX,
							PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"managed_models.max_workers", "Maximum number of processes that refresh models.",
		"They are shared by all databases, and count against max_worker_processes.",
		&mm_max_workers, mm_max_workers, 1, 1024, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("managed_models.refresh_timeout",
							"Sets how long a scheduled refresh may run before it fails.",
							"Zero is no limit.", &mm_refresh_timeout, 0, 0, INT_MAX,
							PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("managed_models.janitor_interval",
							"Time between the worker's runs of the janitor.",
							"Zero leaves the janitor to be called by hand.",
							&mm_janitor_interval, mm_janitor_interval, 0, INT_MAX,
							PGC_SUSET, GUC_UNIT_S, NULL, NULL, NULL);
}

void
mm_worker_init(void)
{
	define_settings();
	if (!process_shared_preload_libraries_in_progress || IsBinaryUpgrade)
		return;

	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_shared_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = create_shared_memory;
	next_access_hook = object_access_hook;
	object_access_hook = at_object_access;
	mm_gate_refusal_hook = repeat_refused_refresh;
	RegisterXactCallback(at_transaction_end, NULL);
	RegisterXactCallback(mm_commits_count, NULL);
	mm_launcher_register();
}
