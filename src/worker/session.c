/*
 * session.c
 *		A worker's connection and its transactions.
 *
 * Workers connect as the bootstrap superuser, and run nothing of a user's before
 * they have become that user.  An error outside mm_session_attempt ends the
 * process, and the launcher starts another.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/interrupt.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "common/attempt.h"
#include "worker/pool.h"
#include "worker/session.h"

/* What the owner of a database must not be able to choose for its workers. */
static const struct
{
	const char *name;
	const char *value;
} fixed_settings[] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"role", "none"},
	{"default_transaction_isolation", "read committed"},
	{"default_transaction_read_only", "off"},
	{"exit_on_error", "off"},
	{"lock_timeout", "0"},
	{"transaction_timeout", "0"},
	{"session_replication_role", "origin"},
};

BackgroundWorker
mm_session_describe(const char *role, const char *function)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "managed_models",
	};

	snprintf(worker.bgw_name, sizeof(worker.bgw_name), "managed_models %s", role);
	strlcpy(worker.bgw_type, worker.bgw_name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

void
mm_session_start(Datum slot)
{
	int32 launch;
	Oid database;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();

	memcpy(&launch, MyBgworkerEntry->bgw_extra, sizeof(launch));
	database = mm_pool_join(DatumGetInt32(slot), launch);
	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
	mm_session_fix_settings();
}

void
mm_session_fix_settings(void)
{
	pgstat_report_appname(MyBgworkerEntry->bgw_type);
	for (int i = 0; i < lengthof(fixed_settings); i++)
	{
		/* Not every version of the server has them all. */
		if (GetConfigOption(fixed_settings[i].name, true, false) != NULL)
			SetConfigOption(fixed_settings[i].name, fixed_settings[i].value, PGC_SUSET,
							PGC_S_OVERRIDE);
	}
}

void
mm_session_begin(void)
{
	MemoryContext memory = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	PushActiveSnapshot(GetTransactionSnapshot());
	MemoryContextSwitchTo(memory);
}

void
mm_session_commit(void)
{
	MemoryContext memory = CurrentMemoryContext;

	/* VACUUM takes the MVCC snapshot away. */
	if (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(memory);
	(void) pgstat_report_stat(false);
}

void
mm_session_limit_lock_waits(const char *timeout)
{
	(void) set_config_option("lock_timeout", timeout, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

static ErrorData *
catch_cancellation(ErrorData *(*run)(void (*work)(void *arg), void *arg),
				   void (*work)(void *arg), void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	int level = GetCurrentTransactionNestLevel();
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		error = run(work, arg);
	}
	PG_CATCH();
	{
		/* The work has been rolled back by the time a cancellation is raised. */
		if (geterrcode() != ERRCODE_QUERY_CANCELED ||
			GetCurrentTransactionNestLevel() != level)
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	return error;
}

ErrorData *
mm_session_attempt(void (*work)(void *arg), void *arg)
{
	return catch_cancellation(mm_attempt, work, arg);
}

ErrorData *
mm_session_rehearse(void (*work)(void *arg), void *arg)
{
	return catch_cancellation(mm_rehearse, work, arg);
}

bool
mm_error_is_contention(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
		   error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
}

void
mm_session_reload_settings(void)
{
	CHECK_FOR_INTERRUPTS();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
}
