/*
 * sender.c
 *		Sending a target's outbox, one statement at a time.
 *
 * A session lock makes one process the target's sender.  It commits what it is
 * about to do before it does it, so that whoever comes after a crash knows which
 * request may have reached Snowflake, and asks instead of repeating it.  While
 * it waits for the network it holds no MVCC snapshot and no other lock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "capture/capture.h"
#include "catalog/outbox.h"
#include "common/attempt.h"
#include "common/call.h"
#include "common/compat.h"
#include "common/lists.h"
#include "common/locks.h"
#include "snowflake/client/auth.h"
#include "snowflake/client/client.h"
#include "snowflake/reload.h"
#include "snowflake/sender.h"
#include "snowflake/sighting.h"
#include "snowflake/warehouses.h"
#include "worker/worker.h"

/* How long the worker waits for one statement while another target is due. */
#define TURN_MS 1000

/* One run over one target. */
typedef struct Courier
{
	const char *target;
	Oid server;
	bool background;
	MemoryContext memory; /* lasts across transactions */
	List *warehouses;	  /* a Warehouses for each role so far */
} Courier;

/* The sending of one entry. */
typedef struct Delivery
{
	Courier *courier;
	OutboxEntry *entry;
	Account *account; /* NULL until the role is known to be allowed */
	RemoteStatement submission;
	bool table_is_gone;
	bool counted; /* an attempt has been recorded */
	TimestampTz turn_began;
} Delivery;

/* Work on the catalog goes between these two. */
static void
begin_step(void)
{
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
commit_step(const Courier *courier)
{
	MemoryContext memory = CurrentMemoryContext;

	PopActiveSnapshot();
	if (courier->background)
	{
		CommitTransactionCommand();
		StartTransactionCommand();
	}
	else
		SPI_commit();
	MemoryContextSwitchTo(memory);
}

/* Whatever synchronous_commit says, a crash must not forget this. */
static void
note_submission(void *arg)
{
	Delivery *delivery = arg;

	begin_step();
	mm_outbox_note_submission(delivery->entry->id, delivery->submission.statement);
	ForceSyncCommit();
	commit_step(delivery->courier);
	delivery->counted = true;
}

static void
note_handle(void *arg)
{
	Delivery *delivery = arg;

	begin_step();
	mm_outbox_note_handle(delivery->entry->id, delivery->submission.handle);
	commit_step(delivery->courier);
}

static bool
another_target_is_due(const Courier *courier)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "Snowflake targets", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	bool due = false;

	begin_step();
	foreach_item(char, target, mm_outbox_due_targets(mm_database_identity()))
		due |= strcmp(target, courier->target) != 0;
	commit_step(courier);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	return due;
}

/*
 * The worker gives way to push, whose caller can then cancel the statement.  And
 * it leaves a statement to run by itself while it serves the other targets.
 */
static bool
should_leave(void *arg)
{
	Delivery *delivery = arg;
	const Courier *courier = delivery->courier;
	TimestampTz now = GetCurrentTimestamp();

	if (!courier->background)
		return false;
	if (mm_session_lock_is_wanted(LOCK_TARGET, courier->server, ExclusiveLock))
		return true;
	if (delivery->submission.handle == NULL ||
		!TimestampDifferenceExceeds(delivery->turn_began, now, TURN_MS))
		return false;
	delivery->turn_began = now;
	return another_target_is_due(courier);
}

/* Everything that can go wrong before the statement itself is submitted. */
static void
prepare(void *arg)
{
	Delivery *delivery = arg;
	Courier *courier = delivery->courier;
	const OutboxEntry *entry = delivery->entry;
	Oid role = get_role_oid(entry->queued_by, false);
	Warehouses *warehouses;

	delivery->account = mm_account(courier->target, role);
	if (entry->warehouse != NULL)
		mm_account_set_warehouse(delivery->account, entry->warehouse);
	if (delivery->account->query_tag == NULL)
		delivery->account->query_tag = entry->query_tag;
	(void) mm_client_request_body(delivery->account, entry->statement);
	mm_account_log_in(delivery->account, role);
	(void) mm_bearer_token(delivery->account);

	warehouses = mm_warehouses_of(&courier->warehouses, role, courier->memory);
	if (!entry->submitted)
		delivery->submission.statement =
			mm_warehouses_resolve(warehouses, delivery->account, entry->statement);
	mm_warehouses_spell_context(warehouses, delivery->account);
}

/*
 * Credentials can be put right and the network can come back, so the entry
 * waits for those.  Without its role, its right or a warehouse, or with text that
 * is not UTF-8, it has failed.
 */
static Answer
unprepared(const Delivery *delivery, const ErrorData *error)
{
	bool hopeless = delivery->account == NULL || error->sqlerrcode == ERRCODE_FDW_ERROR ||
					ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION;
	const char *more = error->hint ? error->hint : error->detail;

	return (Answer){
		.outcome = hopeless ? OUTCOME_FAILED : OUTCOME_UNKNOWN,
		.error = more ? psprintf("%s. %s", error->message, more) : error->message,
		.sqlerrcode = error->sqlerrcode,
	};
}

static Answer
audited(const OutboxEntry *entry, Answer answer)
{
	const List *row = list_length(answer.rows) == 1 ? linitial(answer.rows) : NIL;
	const char *count = list_length(row) == 1 ? linitial(row) : NULL;

	if (count != NULL && strcmp(count, "0") == 0)
		return answer;
	return (Answer){OUTCOME_FAILED,
					count ? psprintf("audit %s found %s offending %s", entry->audit,
									 count, strcmp(count, "1") == 0 ? "row" : "rows")
						  : psprintf("audit %s returned no count", entry->audit),
					ERRCODE_CHECK_VIOLATION};
}

static void
look_for_table(void *arg)
{
	Delivery *delivery = arg;
	const OutboxEntry *entry = delivery->entry;
	const Ledger *ledger = mm_ledger_around(delivery->account, entry->object);
	const RemoteObject *table = mm_name_map_get(ledger->by_name, entry->object);

	delivery->table_is_gone =
		table != NULL && strcmp(table->creation->queued_by, entry->queued_by) == 0 &&
		mm_table_is_absent(delivery->account, mm_object_table(ledger, table).name);
}

/*
 * A role that does not exist has no grant, and a table that was dropped by hand is not
 * refreshing.  But Snowflake says the same of a table that our role may not see.  So it
 * is gone only if the role that built it sees its schema, and does not find it there.
 */
static bool
was_needless(Delivery *delivery, const Answer *answer)
{
	const OutboxEntry *entry = delivery->entry;

	if (!answer->not_found)
		return false;
	if (strncmp(entry->statement, "REVOKE ", strlen("REVOKE ")) == 0)
		return strstr(answer->error, "Role '") != NULL;
	return entry->effect == EFFECT_SUSPEND &&
		   mm_attempt(look_for_table, delivery) == NULL && delivery->table_is_gone;
}

/* One role's credentials can wait to be put right, but not while others wait too. */
static bool
holds_up_others(const Delivery *delivery, const Answer *answer)
{
	return answer->outcome == OUTCOME_UNKNOWN && delivery->submission.handle == NULL &&
		   (answer->sqlerrcode == ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION ||
			answer->sqlerrcode == ERRCODE_UNDEFINED_OBJECT) &&
		   mm_outbox_others_wait(delivery->courier->target, delivery->entry->queued_by);
}

/* As far as the caller is concerned, it has had no effect and comes next again. */
static Answer
fall_back(const Delivery *delivery, const Answer *refusal)
{
	ereport(delivery->courier->background ? LOG : NOTICE,
			(errmsg("building model \"%s\" again on target \"%s\"",
					delivery->entry->model, delivery->courier->target),
			 errdetail("Its table could not be brought up to date: %s", refusal->error)));
	mm_outbox_fall_back(delivery->entry->id);
	return (Answer){OUTCOME_CANCELLED};
}

static void
record(const Delivery *delivery, const Answer *answer)
{
	const OutboxEntry *entry = delivery->entry;

	/* An interrupted sender cancelled it, and it has yet to run. */
	if (answer->outcome == OUTCOME_CANCELLED && entry->submitted)
		mm_outbox_renew(entry->id);
	else if (answer->outcome == OUTCOME_CANCELLED || answer->outcome == OUTCOME_FAILED)
		mm_outbox_fail(delivery->courier->target, entry->id, answer->error);
	else if (answer->outcome == OUTCOME_UNKNOWN)
		mm_outbox_postpone(entry->id, answer->error, !delivery->counted);
	else if (answer->outcome == OUTCOME_SUCCEEDED)
		mm_outbox_succeed(entry->id, delivery->account->destination);
}

static Answer
deliver(Courier *courier, OutboxEntry *entry)
{
	Delivery delivery = {courier, entry, .turn_began = GetCurrentTimestamp()};
	ErrorData *error;
	Answer answer;

	delivery.submission = (RemoteStatement){
		.statement = entry->statement,
		.request_id = entry->request_id,
		.wants_rows = entry->audit != NULL,
		.in_doubt = entry->submitted,
		.handle = entry->handle,
		.before_submit = note_submission,
		.handle_changed = note_handle,
		.should_leave = should_leave,
		.arg = &delivery,
	};
	error = mm_attempt(prepare, &delivery);
	answer = error ? unprepared(&delivery, error)
				   : mm_client_submit(delivery.account, &delivery.submission);

	if (answer.outcome == OUTCOME_SUCCEEDED && entry->audit != NULL)
		answer = audited(entry, answer);

	begin_step();
	if (was_needless(&delivery, &answer))
		answer.outcome = OUTCOME_SUCCEEDED;
	if (holds_up_others(&delivery, &answer))
		answer.outcome = OUTCOME_FAILED;
	if (answer.outcome == OUTCOME_FAILED && answer.sqlerrcode == ERRCODE_FDW_ERROR &&
		error == NULL && entry->fallback != NULL)
		answer = fall_back(&delivery, &answer);
	else
		record(&delivery, &answer);
	commit_step(courier);
	return answer;
}

static void
report(int level, const char *target, const OutboxEntry *entry, int sqlerrcode,
	   const char *error, bool pending)
{
	ereport(
		level,
		(errcode(sqlerrcode),
		 errmsg("could not push model \"%s\" to target \"%s\": %s", entry->model, target,
				error),
		 pending
			 ? errdetail("Statement %d of managed.push_log is still pending.", entry->id)
			 : errdetail(
				   "Statement %d of managed.push_log failed, and those that need it are cancelled.",
				   entry->id),
		 pending ? errhint("Call managed.push again to go on.")
				 : errhint("managed.plan shows what is left to deploy.")));
}

/* Whether to go on.  For push, a statement that stays pending is an error. */
static bool
send_next(Courier *courier)
{
	OutboxEntry *entry;
	Answer answer;

	begin_step();
	entry = mm_outbox_next(courier->target);
	if (entry == NULL)
		mm_outbox_prune(courier->target);
	commit_step(courier);
	if (entry == NULL)
		return false;

	answer = deliver(courier, entry);
	if (answer.outcome == OUTCOME_UNKNOWN ||
		(answer.outcome == OUTCOME_FAILED && courier->background))
		report(courier->background ? LOG : ERROR, courier->target, entry,
			   answer.sqlerrcode, answer.error, answer.outcome == OUTCOME_UNKNOWN);
	return answer.outcome != OUTCOME_UNKNOWN && answer.outcome != OUTCOME_LEFT;
}

/* The caller has the target's lock. */
static void
send_all(Courier *courier)
{
	MemoryContext memory = AllocSetContextCreate(courier->memory, "Snowflake delivery",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	while (send_next(courier))
		MemoryContextReset(memory);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

bool
mm_sender_is_due(void)
{
	return mm_outbox_due_targets(mm_database_identity()) != NIL || mm_reloads_are_due();
}

void
mm_sender_run(void)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory =
		AllocSetContextCreate(caller, "Snowflake sender", ALLOCSET_DEFAULT_SIZES);
	List *targets;

	StartTransactionCommand();
	MemoryContextSwitchTo(memory);
	PushActiveSnapshot(GetTransactionSnapshot());
	mm_reloads_queue();
	targets = mm_outbox_due_targets(mm_database_identity());
	PopActiveSnapshot();

	foreach_item(char, target, targets)
	{
		Courier courier = {target, get_foreign_server_oid(target, true), true, memory};

		if (!mm_session_lock(LOCK_TARGET, courier.server, ExclusiveLock, false))
			continue;
		send_all(&courier);
		mm_session_unlock(LOCK_TARGET, courier.server, ExclusiveLock);
	}
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

static void
report_if_paused(int level, const char *target)
{
	if (mm_outbox_is_paused(target, mm_database_identity()))
		ereport(
			level,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("target \"%s\" is paused", target),
			 errdetail(
				 "This database has been copied, restored or upgraded since it last sent there."),
			 errhint("Once the original no longer sends, call managed.resume_target(%s).",
					 quote_literal_cstr(target))));
}

void
mm_sender_announce(const Ledger *ledger)
{
	if (!ledger->has_queued)
		return;
	report_if_paused(WARNING, ledger->account->target);
	mm_worker_wake_at_commit();
}

static void
push(Courier *courier)
{
	TimestampTz start = GetCurrentTimestamp();
	OutboxEntry *failure;

	/* Commits what an enclosing procedure has queued, and lets go of its locks. */
	begin_step();
	report_if_paused(ERROR, courier->target);
	commit_step(courier);

	(void) mm_session_lock(LOCK_TARGET, courier->server, ExclusiveLock, true);
	send_all(courier);
	begin_step();
	failure = mm_outbox_take_failure(courier->target, start);
	commit_step(courier);
	mm_session_unlock(LOCK_TARGET, courier->server, ExclusiveLock);

	if (failure != NULL)
		report(ERROR, courier->target, failure, ERRCODE_FDW_ERROR, failure->error, false);
}

PG_FUNCTION_INFO_V1(mm_sql_push);

Datum
mm_sql_push(PG_FUNCTION_ARGS)
{
	Courier courier = {0};

	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		((CallContext *) fcinfo->context)->atomic)
		ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
						errmsg("managed.push cannot run inside a transaction block"),
						errdetail("Only committed statements are sent."),
						errhint("Commit first, and call it in a statement of its own.")));
	PreventCommandIfReadOnly("managed.push");

	SPI_connect_ext(SPI_OPT_NONATOMIC);
	courier.memory = CurrentMemoryContext;
	courier.target = mm_required_text(fcinfo, 0, "target");
	courier.server = mm_target_server(courier.target, GetUserId())->serverid;
	push(&courier);
	SPI_finish();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(mm_sql_resume_target);

Datum
mm_sql_resume_target(PG_FUNCTION_ARGS)
{
	const char *target = text_to_cstring(PG_GETARG_TEXT_PP(0));

	if (!has_privs_of_role(GetUserId(), mm_target_server(target, GetUserId())->owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_SERVER, target);
	mm_outbox_set_sender(target, mm_database_identity(), true);
	mm_worker_wake_at_commit();
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(mm_sql_target_is_paused);

Datum
mm_sql_target_is_paused(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(mm_outbox_is_paused(text_to_cstring(PG_GETARG_TEXT_PP(0)),
									   mm_database_identity()));
}
