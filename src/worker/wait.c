/*
 * wait.c
 *		managed.wait_for.
 *
 * The caller notes in the timetable the instant that it wants, which makes the version
 * due, and sleeps until a worker has news.  One refresh serves all who asked before it
 * began.  Each look at the catalog is rolled back, so that no lock is held meanwhile.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "catalog/waiting.h"
#include "common/attempt.h"
#include "common/call.h"
#include "common/command.h"
#include "common/compat.h"
#include "common/lists.h"
#include "common/locks.h"
#include "query/survey.h"
#include "refresh/binding/resolve.h"
#include "refresh/refresh.h"
#include "store/pointer.h"
#include "worker/pool.h"
#include "worker/timetable.h"

/* Nobody announces a suspension, a deployment, or a refresh by hand. */
#define CHECK_INTERVAL MILLISECONDS(100)

typedef struct Wait
{
	const char *model;
	const char *environment;
	TimestampTz instant;
	TimestampTz checked_at; /* zero before the first look */

	/* Of the last look */
	TimestampTz reached;
	bool is_failing;
} Wait;

/* The version itself, or for a VIEW all the tables that it shows. */
static List *
add_tables(List *tables, Version *version)
{
	ListCell *cell;

	check_stack_depth();
	if (version->kind != KIND_VIEW)
		return lappend(tables, version);
	foreach(cell, version->parents)
		tables = add_tables(tables, mm_require_version(lfirst_int(cell)));
	return tables;
}

static void
refuse(const Wait *wait, const char *cause, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("cannot wait for model \"%s\": %s", wait->model, cause),
					errhint("%s", hint)));
}

static void
refuse_own_writes_to(const Wait *wait, const Version *version)
{
	Model *model = mm_model_from_jsonb(version->definition);
	Resolution *resolution = mm_resolve(version, model, true);
	Identity previous = mm_become_model(model);
	List *sources = mm_survey(resolution->analysis)->sources;
	ListCell *cell;

	mm_identity_restore(previous);
	foreach_item(Source, source, sources)
		foreach(cell, source->members)
		{
			Relation member = relation_open(lfirst_oid(cell), AccessShareLock);

			if (CheckRelationLockedByMe(member, RowExclusiveLock, true))
				refuse(wait,
					   psprintf("this transaction has an uncommitted write to %s",
								mm_relation_name(source->relid)),
					   "Commit first, and wait afterwards.");
			relation_close(member, NoLock);
		}
}

/*
 * The worker cannot see what this transaction has written, nor take a lock that it
 * holds.  Returning without the write would be worse than waiting for ever.
 */
static void
refuse_own_work(const Wait *wait, const Version *target)
{
	List *upstream = list_make1_int(target->id);

	for (int i = 0; i < list_length(upstream); i++)
	{
		Version *version = mm_require_version(list_nth_int(upstream, i));

		if (mm_lock_is_mine(LOCK_VERSION, version->id, ExclusiveLock))
			refuse(wait,
				   psprintf("this transaction has an uncommitted refresh or deployment "
							"of \"%s\"",
							version->model),
				   "Commit first, and wait afterwards.");
		refuse_own_writes_to(wait, version);
		upstream = list_concat_unique_int(upstream, version->parents);
	}
}

static void
check_prospects(Wait *wait, const Version *version)
{
	char *state = mm_catalog_version_state(version->id);
	char *hint;
	char *cause = mm_catalog_why_no_worker(&hint);

	if (wait->checked_at == 0 && TransactionIdIsValid(GetTopTransactionIdIfAny()))
		refuse_own_work(wait, version);
	if (strcmp(state, "suspended") == 0)
		refuse(wait, "it is suspended, or a model that it reads is",
			   "managed.status shows which, and managed.resume() restarts it.");
	if (version->preview)
		refuse(wait, "it is a preview, which the worker does not refresh",
			   "Call managed.refresh().");
	if (cause != NULL)
		refuse(wait, cause, hint);
	wait->is_failing |= strcmp(state, "failing") == 0;
}

static void
require_reader(const Wait *wait, const Version *version)
{
	Oid view =
		mm_pointer_find(mm_model_from_jsonb(version->definition), wait->environment);

	if (!OidIsValid(view) ||
		mm_schema_aclcheck(get_rel_namespace(view), GetUserId(), ACL_USAGE) !=
			ACLCHECK_OK ||
		(pg_class_aclcheck(view, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
		 pg_attribute_aclcheck_all(view, GetUserId(), ACL_SELECT, ACLMASK_ANY) !=
			 ACLCHECK_OK))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for model \"%s\"", version->model)));
}

/* A VIEW over no table is always current. */
static void
look(void *arg)
{
	Wait *wait = arg;
	TimestampTz now = GetCurrentTimestamp();
	bool checks = now >= wait->checked_at + CHECK_INTERVAL;
	bool wakes = false;
	Version *version =
		mm_require_version(mm_catalog_pointed_version(wait->model, wait->environment));

	if (wait->checked_at == 0)
		require_reader(wait, version);
	wait->reached = DT_NOEND;
	wait->is_failing &= !checks;
	foreach_item(Version, table, add_tables(NIL, version))
	{
		TimestampTz current_at =
			mm_timetable_standing(table->id, table->data_timestamp).current_at;

		wait->reached = Min(wait->reached, current_at);
		if (current_at != 0 && current_at >= wait->instant)
			continue;
		if (checks)
			check_prospects(wait, table);
		if (wait->instant <= now)
			wakes |= mm_timetable_ask(table->id, Max(wait->instant, 1)) || checks;
	}
	wait->reached = wait->reached == DT_NOEND ? now : wait->reached;
	wait->checked_at = checks ? now : wait->checked_at;
	if (wakes)
		mm_pool_wake(MyDatabaseId);
}

static void
report_timeout(const Wait *wait)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_QUERY_CANCELED),
		 errmsg("timed out waiting for model \"%s\"", wait->model),
		 wait->reached == 0
			 ? errdetail("It has not had its first refresh.")
			 : errdetail("Its data timestamp is %s.", timestamptz_to_str(wait->reached)),
		 wait->is_failing ? errhint("It is failing, and managed.status says why.") : 0));
}

static TimestampTz
deadline_argument(FunctionCallInfo fcinfo, int number)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz deadline;

	mm_require_argument(fcinfo, number, "timeout");
	deadline = DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_pl_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(number)));
	if (deadline < now)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"timeout\" must not be negative")));
	return deadline;
}

PG_FUNCTION_INFO_V1(mm_sql_wait_for);

Datum
mm_sql_wait_for(PG_FUNCTION_ARGS)
{
	Wait wait = {mm_model_canonical_name(mm_required_text(fcinfo, 0, "model")),
				 mm_environment_name(mm_required_text(fcinfo, 2, "environment")),
				 PG_GETARG_TIMESTAMPTZ(1)};
	TimestampTz deadline = deadline_argument(fcinfo, 3);
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "look", ALLOCSET_DEFAULT_SIZES);

	mm_require_argument(fcinfo, 1, "instant");
	mm_require_read_committed("wait for a model");
	for (;;)
	{
		uint64 advances = mm_timetable_advances();
		MemoryContext previous = MemoryContextSwitchTo(memory);
		ErrorData *error = mm_rehearse(look, &wait);
		TimestampTz now = GetCurrentTimestamp();

		if (error != NULL)
			ReThrowError(error);
		MemoryContextSwitchTo(previous);
		MemoryContextReset(memory);
		if (wait.reached != 0 && wait.reached >= wait.instant)
			break;
		if (now >= deadline)
			report_timeout(&wait);
		mm_timetable_await_advance(advances,
								   Min(Min(deadline, now + CHECK_INTERVAL),
									   wait.instant > now ? wait.instant : DT_NOEND));
	}
	MemoryContextDelete(memory);
	PG_RETURN_TIMESTAMPTZ(wait.reached);
}
