/*
 * method.c
 *		The refresh of one version: which method, and what to do if it fails.
 *
 * The methods form a ladder.  Maintaining combines rows that never coexisted,
 * and rebuilding evaluates expressions on rows that the query might have
 * filtered first, so either can raise an error that the query would not.  Only
 * an error from the query itself counts as a failure.  In AUTO, maintaining also
 * gives way once it has cost what rebuilding would.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/progress.h"
#include "common/attempt.h"
#include "common/command.h"
#include "common/lists.h"
#include "query/signature.h"
#include "refresh/apply/maintain.h"
#include "refresh/apply/passage.h"
#include "refresh/apply/rebuild.h"
#include "refresh/apply/retention.h"
#include "refresh/binding/cache.h"
#include "refresh/binding/storage.h"
#include "refresh/choice.h"
#include "refresh/method.h"
#include "refresh/rows/execute.h"
#include "store/store.h"

typedef enum Method
{
	METHOD_NONE,
	METHOD_MAINTAIN, /* from the changes */
	METHOD_REBUILD,	 /* stage by stage, from the sources */
	METHOD_RELOAD	 /* by the query as written, leaving the stages behind */
} Method;

static bool
covers(List *subscriptions, const MemberLog *log)
{
	foreach_item(Subscription, subscription, subscriptions)
		if (subscription->relid == log->subscription.relid)
			return list_difference_int(log->subscription.columns,
									   subscription->columns) == NIL;
	return false;
}

/*
 * Compiles a draft with fresh choices from the sources' indexes, provides capture for
 * it, and compiles again.  A partition attached in between gives the binding a member
 * that the draft lacked.  If another model has that table captured, all would look
 * well, but we would not be subscribed to its log.
 */
static Binding *
start_over(Job *job)
{
	const Version *version = job->version;
	Binding *draft = mm_binding_compile(version, NULL, AccessShareLock);
	List *subscriptions = mm_binding_subscriptions(draft);
	Binding *binding;
	bool settled = true;

	check_stack_depth();
	job->is_new |= mm_storage_provide(version, job->model, draft);
	if (version->kind == KIND_MANAGED && !version->preview)
		mm_capture_subscribe(version->id, subscriptions);
	binding = mm_cache_take(version, draft->program ? draft->program->choices : "",
							AccessShareLock);
	foreach_item(MemberLog, log, binding->logs)
		settled &= covers(subscriptions, log);
	MemoryContextDelete(draft->memory);
	if (settled)
		return binding;
	MemoryContextDelete(binding->memory);
	return start_over(job);
}

void
mm_job_prepare(Job *job)
{
	const Version *version = job->version;
	Binding *binding = NULL;

	job->is_new = version->data_timestamp == 0;
	job->last = mm_summary_read(version);
	if (version->frontier != NULL)
		binding = mm_cache_take(version, job->last.choices, AccessShareLock);
	if (binding == NULL || !mm_summary_matches(&job->last, binding))
		binding = start_over(job);

	foreach_item(MemberLog, log, binding->logs)
		mm_capture_require_settled(log->subscription.relid, version->model);
	mm_retention_provide(job, binding->resolution->analysis->columns);
	foreach_item(Source, source, binding->survey->sources)
		job->sources = lappend_oid(job->sources, source->relid);
	job->ready = mm_summary_of(binding, false);
	if (mm_summary_has_digest(&job->last, binding))
		job->ready.experience = job->last.experience;
	mm_cache_put_back(version, binding);
}

static Method
decide(Job *job, Method method, RefreshAction action, const char *reason)
{
	job->outcome->action = action;
	job->outcome->reason = reason ? pstrdup(reason) : NULL;
	return method;
}

/* Some DDL does not wait for our locks, and may have come between. */
static bool
was_overtaken(const Job *job)
{
	return !mm_summary_matches(&job->ready, job->binding) ||
		   !mm_members_stand(job->binding) || !mm_assumptions_hold(job->binding->survey);
}

/* A table that was not locked before the MVCC snapshot may look empty to it. */
static void
take_binding(Job *job)
{
	job->binding = mm_cache_take(job->version, job->ready.choices, NoLock);
	foreach_item(Source, source, job->binding->survey->sources)
		if (!list_member_oid(job->sources, source->relid))
			ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
							errmsg("could not refresh model %s, because %s was replaced "
								   "meanwhile",
								   job->version->model, mm_relation_name(source->relid)),
							errhint("Refresh it again.")));
}

static const char *
why_summary_differs(const Job *job)
{
	if (strcmp(job->last.marks, job->ready.marks) == 0 && job->binding->program != NULL &&
		job->last.stages_filled && strcmp(job->last.choices, job->ready.choices) != 0)
		return "its groups have grown large, or what it reads was altered";
	return "a source was truncated, replaced or altered, or the database has moved";
}

static Method
choose_method(Job *job)
{
	const Binding *binding = job->binding;
	Method full = binding->program ? METHOD_REBUILD : METHOD_RELOAD;
	RefreshAction distrust = binding->program ? ACTION_REINITIALIZE : ACTION_FULL;
	Backlog backlog;
	Passage passage;
	Choice choice;

	if (job->version->data_timestamp == 0)
		return decide(job, full, ACTION_FULL, "first refresh");
	if (job->force_full || !binding->tracked)
		return decide(job, full, ACTION_FULL,
					  job->force_full ? "asked for" : binding->refusal);
	if (job->version->frontier == NULL)
		return decide(job, full, distrust, "its changes were no longer kept");
	if (!mm_list_member_reads(&job->last, binding, &job->reads))
		return decide(job, full, distrust, why_summary_differs(job));

	foreach_item(MemberRead, read, job->reads)
		if (read->membership == MEMBER_LEFT)
			mm_capture_require_settled(read->log->subscription.relid,
									   job->version->model);
	backlog = mm_backlog(job);
	if (backlog.reset)
		return decide(job, full, distrust, "a source was truncated or altered");
	passage = mm_passage(binding, job->version, &job->last, backlog.rows == 0);
	if (backlog.rows == 0 && passage == PASSAGE_CHANGES_NOTHING)
		return decide(job, METHOD_NONE, ACTION_NO_DATA, NULL);
	if (binding->program == NULL)
		return decide(job, full, ACTION_FULL, binding->refusal);
	if (!job->last.stages_filled)
		return decide(job, full, ACTION_FULL,
					  "the last refresh could not fill its stages");
	if (job->model->refresh_mode == REFRESH_MODE_INCREMENTAL)
		return decide(job, METHOD_MAINTAIN, ACTION_INCREMENTAL,
					  "refresh_mode is INCREMENTAL");
	if (passage == PASSAGE_CHANGES_ALL)
		return decide(job, full, ACTION_FULL, "the clock has changed every row");
	choice = mm_choose(job, &backlog);
	return choice.incremental
			   ? decide(job, METHOD_MAINTAIN, ACTION_INCREMENTAL, choice.reason)
			   : decide(job, full, ACTION_FULL, choice.reason);
}

/* A partition attached meanwhile shows in later statements, but not in earlier ones. */
static void
require_same_members(const Binding *binding)
{
	if (!mm_members_stand(binding))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("partitions changed during the refresh")));
}

static void
maintain(void *arg)
{
	Job *job = arg;

	mm_maintain(job);
	require_same_members(job->binding);
}

static void
rebuild(void *arg)
{
	Job *job = arg;

	mm_rebuild(job);
	require_same_members(job->binding);
}

/*
 * Trouble that another method would meet as well.  temp_file_limit is not such: sorting a
 * large change can exceed it where the query itself does not.
 */
static bool
is_environmental(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	if (error->sqlerrcode == ERRCODE_CONFIGURATION_LIMIT_EXCEEDED)
		return false;
	return category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION ||
		   category == ERRCODE_SYSTEM_ERROR || category == ERRCODE_TRANSACTION_ROLLBACK ||
		   error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

/* The budget is closed whatever happens, since its timer would outlive a cancellation. */
static ErrorData *
attempt_within(Job *job, void (*method)(void *arg), double full_cost, Spending *spending)
{
	ErrorData *volatile error = NULL;

	mm_budget_open(full_cost);
	PG_TRY();
	{
		error = mm_attempt(method, job);
	}
	PG_FINALLY();
	{
		*spending = mm_budget_close();
	}
	PG_END_TRY();
	return error;
}

/*
 * An error's message can quote rows, and every member reads the history.  So the
 * reason gives only the SQLSTATE.
 */
static bool
attempt(Job *job, Method method)
{
	bool is_full = method == METHOD_REBUILD;
	const char *name = is_full ? "filling the stages" : "the incremental refresh";
	Spending spent;
	ErrorData *error = attempt_within(job, is_full ? rebuild : maintain,
									  is_full ? 0 : job->full_cost, &spent);

	ereport(DEBUG1,
			(errmsg_internal("%s of model %s ran " INT64_FORMAT
							 " statements over " INT64_FORMAT " rows",
							 name, job->version->model, spent.statements, spent.rows)));
	if (!is_full)
		mm_note_incremental(job, &spent);
	else if (error == NULL)
		mm_note_full(job, &spent);
	if (error == NULL)
		return true;
	if (is_environmental(error))
		ReThrowError(error);
	ereport(LOG_SERVER_ONLY, (errmsg("%s of model %s failed: %s", name,
									 job->version->model, error->message)));
	mm_see_own_writes();
	job->outcome->rows_inserted = job->outcome->rows_deleted = 0;
	(void) decide(
		job, METHOD_NONE, ACTION_FULL,
		spent.overran
			? psprintf(
				  "%s was abandoned after %.0f ms, since a full one takes about %.0f ms",
				  name, spent.milliseconds, job->full_cost)
			: psprintf("%s raised SQLSTATE %s", name,
					   unpack_sql_state(error->sqlerrcode)));
	return false;
}

/* The binding's SQL is no longer of any use, and its functions may be gone. */
static Method
rebind(Job *job)
{
	MemoryContextDelete(job->binding->memory);
	take_binding(job);
	return decide(job, METHOD_RELOAD,
				  job->binding->program ? ACTION_REINITIALIZE : ACTION_FULL,
				  "what it reads was altered during the refresh");
}

static bool
succeeds(Job *job, Method method)
{
	Identity previous = mm_become_model(job->model);
	bool succeeded = true;

	if (method == METHOD_RELOAD)
		mm_reload(job);
	else
		succeeded = attempt(job, method);
	mm_identity_restore(previous);
	return succeeded;
}

/* Returns the method that succeeded. */
static Method
carry_out(Job *job, Method method)
{
	while (!succeeds(job, method))
	{
		if (was_overtaken(job))
			method = rebind(job);
		else
			method = method == METHOD_MAINTAIN ? METHOD_REBUILD : METHOD_RELOAD;
	}
	return method;
}

static List *
tables_of_users(const Binding *binding)
{
	List *tables = NIL;

	foreach_item(Source, source, binding->survey->sources)
		if (!mm_is_model_table(source->relid))
			tables = lappend_oid(tables, source->relid);
	return tables;
}

static void
record(Job *job, Method method, bool overtaken)
{
	const Binding *binding = job->binding;
	HistoryEntry *outcome = job->outcome;
	Progress progress = {
		.frontier = mm_frontier_now(),
		.refusal = binding->refusal,
		.sources = tables_of_users(binding),
	};

	job->ready.stages_filled =
		method == METHOD_NONE ? job->last.stages_filled : method != METHOD_RELOAD;
	progress.binding = overtaken ? NULL : mm_summary_write(&job->ready);
	outcome->state = "SUCCEEDED";
	outcome->duration = GetCurrentTimestamp() - outcome->started_at;
	mm_catalog_record_progress(&progress, outcome);
}

void
mm_job_carry_out(Job *job, HistoryEntry *outcome)
{
	Method method;
	bool overtaken;

	job->outcome = outcome;
	take_binding(job);
	method = was_overtaken(job) ? rebind(job) : choose_method(job);
	if (method != METHOD_NONE)
	{
		method = carry_out(job, method);
		if (job->is_new)
			mm_store_sync_indexes(job->model, mm_store_relation(job->version->relation));
		mm_retention_trim(job);
	}
	overtaken = was_overtaken(job);
	record(job, method, overtaken);
	if (overtaken)
		MemoryContextDelete(job->binding->memory);
	else
		mm_cache_put_back(job->version, job->binding);
	job->binding = NULL;
}
