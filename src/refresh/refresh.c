/*
 * refresh.c
 *		Refreshing some versions and their upstream at one instant.
 *
 * The order matters: lock the versions, then their sources, and only then take
 * the MVCC snapshot.  An MVCC snapshot taken earlier could miss the previous refresh, or
 * read as empty a source that has been rewritten since.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "audit/gate.h"
#include "catalog/audit_results.h"
#include "catalog/progress.h"
#include "catalog/sharing.h"
#include "common/attempt.h"
#include "common/compat.h"
#include "common/lists.h"
#include "common/locks.h"
#include "common/membership.h"
#include "query/instant.h"
#include "refresh/apply/rebuild.h"
#include "refresh/apply/retention.h"
#include "refresh/binding/cache.h"
#include "refresh/binding/storage.h"
#include "refresh/method.h"
#include "refresh/refresh.h"
#include "refresh/rows/execute.h"
#include "store/lens.h"
#include "store/pointer.h"
#include "store/store.h"

/* What a refresh asks of a version, as a set of bits. */
typedef enum Need
{
	NEED_NOTHING = 0,
	NEED_RELATION = 0x1,
	NEED_ROWS = 0x2 | NEED_RELATION, /* of any age */
	NEED_CURRENT = 0x4 | NEED_ROWS,	 /* if it is managed */
	NEED_REFRESH = 0x8 | NEED_CURRENT
} Need;

typedef struct RefreshStep
{
	int id;
	Need need;
	bool loads;
	bool prepares; /* it loads, or its relation needs making */
	List *lifted_indexes;
	bool changed;		  /* it found changes, or could not tell */
	List *changed_tables; /* if it worked from those, the members that had them */
	Job job;
} RefreshStep;

typedef struct Refresh
{
	RefreshRequest *request;
	HTAB *step_index;
	List *steps;
	TimestampTz instant;
	List *outcomes;
} Refresh;

List *(*mm_remote_refresh_hook)(const char *target, const char *model,
								const char *environment);

void
mm_require_read_committed(const char *doing)
{
	if (IsolationUsesXactSnapshot())
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot %s unless the transaction is READ COMMITTED", doing),
			 errdetail(
				 "An older MVCC snapshot would miss changes that have been applied or "
				 "captured since."),
			 errhint("Use BEGIN ISOLATION LEVEL READ COMMITTED.")));
}

static RefreshStep *
find_step(Refresh *refresh, int id)
{
	bool found;
	RefreshStep *step = hash_search(refresh->step_index, &id, HASH_ENTER, &found);

	if (!found)
	{
		*step = (RefreshStep){.id = id};
		step->job.version = mm_require_version(id);
		step->job.model = mm_model_from_jsonb(step->job.version->definition);
		refresh->steps = lappend(refresh->steps, step);
	}
	return step;
}

static bool
includes(Need need, Need other)
{
	return (need & other) == other;
}

static bool
must_load(const Version *version, Need need)
{
	if (version->kind == KIND_VIEW || !includes(need, NEED_ROWS))
		return false;
	return need == NEED_REFRESH || version->data_timestamp == 0 ||
		   !OidIsValid(mm_store_relation(version->relation)) ||
		   (need == NEED_CURRENT && version->kind == KIND_MANAGED && !version->preview);
}

static Need
need_of_parents(const Refresh *refresh, const RefreshStep *step)
{
	if (refresh->request->upstream_at != 0)
		return NEED_NOTHING;
	if (step->loads)
		return NEED_CURRENT;
	if (step->job.version->kind != KIND_VIEW)
		return step->prepares ? NEED_RELATION : NEED_NOTHING;
	return step->need;
}

/* Its role may have suspended it to hold bad rows back.  Others read it as it stands. */
static bool
is_held_back(const Job *job)
{
	return !mm_acts_for(job->model->role) &&
		   mm_catalog_version_is_suspended(job->version->id);
}

static void
require(Refresh *refresh, int id, Need need)
{
	RefreshStep *step = find_step(refresh, id);
	const Version *version = step->job.version;
	ListCell *cell;

	check_stack_depth();
	if (includes(need, NEED_CURRENT) && is_held_back(&step->job))
		need = NEED_ROWS;
	if (includes(step->need, need))
		return;
	step->need = need;
	step->loads = must_load(version, need);
	step->prepares |= step->loads || !OidIsValid(mm_store_relation(version->relation));
	foreach(cell, version->parents)
		require(refresh, lfirst_int(cell), need_of_parents(refresh, step));
}

static int
compare_steps(const ListCell *one, const ListCell *other)
{
	return ((RefreshStep *) lfirst(one))->id - ((RefreshStep *) lfirst(other))->id;
}

/*
 * A VIEW passes its need on to its parents.  So naming it must ask no more than
 * is wanted of them, or it would hide what a table below it asks.
 */
static Need
need_of_named(const RefreshRequest *request, const Job *job)
{
	static const Need of_view[] = {[REFRESH_ON_CREATION] = NEED_RELATION,
								   [REFRESH_ON_SCHEDULE] = NEED_ROWS,
								   [REFRESH_ON_DEMAND] = NEED_CURRENT};

	if (job->version->kind == KIND_VIEW)
		return of_view[request->trigger];
	if (request->trigger == REFRESH_ON_CREATION && !job->version->preview &&
		job->version->data_timestamp == 0 && job->model->initialize_on_schedule &&
		job->legacy == NULL)
		return NEED_RELATION;
	return NEED_REFRESH;
}

static void
list_steps(Refresh *refresh)
{
	const RefreshRequest *request = refresh->request;
	HASHCTL control = {.keysize = sizeof(int),
					   .entrysize = sizeof(RefreshStep),
					   .hcxt = CurrentMemoryContext};
	ListCell *cell;

	refresh->step_index =
		hash_create("refresh steps", 8, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, request->versions)
	{
		RefreshStep *step = find_step(refresh, lfirst_int(cell));

		if (request->requires_role)
			mm_model_require_role(step->job.model);
		step->job.force_full = request->force_full;
		foreach_item(Legacy, legacy, request->legacies)
			if (legacy->heir == step->id)
				step->job.legacy = legacy;
		step->job.force_full |= step->job.legacy != NULL;
		step->prepares |= step->job.version->kind == KIND_VIEW;
		require(refresh, step->id, need_of_named(request, &step->job));
	}
	list_sort(refresh->steps, compare_steps);
}

/* Versions are read again, since the previous holder of the lock will have moved them. */
static void
lock_versions(Refresh *refresh)
{
	foreach_item(RefreshStep, step, refresh->steps)
	{
		Datum definition = JsonbPGetDatum(step->job.version->definition);

		if (!step->prepares)
			continue;
		refresh->request->current_version = step->id;
		mm_lock(LOCK_VERSION, step->id, ExclusiveLock);
		step->job.version = mm_require_version(step->id);
		if (!datum_image_eq(definition, JsonbPGetDatum(step->job.version->definition),
							false, -1))
			step->job.model = mm_model_from_jsonb(step->job.version->definition);
	}
}

static void
line_up(void *arg)
{
	Refresh *refresh = arg;
	const RefreshRequest *request = refresh->request;

	list_steps(refresh);
	lock_versions(refresh);
	if (request->is_wanted != NULL && !request->is_wanted(request->arg))
		ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
						errmsg("could not refresh a model while it was being deployed"),
						errhint("Refresh it again.")));
}

/*
 * The request may turn out to be unwanted once its locks are held.  Kept, they would
 * put the next request's locks out of order, so they are taken in a subtransaction
 * that can be rolled back.
 */
static bool
line_up_if_wanted(Refresh *refresh)
{
	const RefreshRequest *request = refresh->request;
	ErrorData *error = NULL;

	if (request->is_wanted == NULL)
		line_up(refresh);
	else
		error = mm_attempt(line_up, refresh);
	if (error != NULL && request->is_wanted(request->arg))
		ReThrowError(error);
	return error == NULL;
}

/*
 * A table that replaces another is created with its indexes, so that one that no
 * longer fits fails early.  But a reader with an older MVCC snapshot must see its
 * rows, and only a table without indexes is loaded frozen.  So they are lifted for
 * the load.
 */
static void
prepare_load(RefreshStep *step)
{
	Job *job = &step->job;

	mm_job_prepare(job);
	if (job->is_new && job->version->data_timestamp != 0)
		step->lifted_indexes =
			mm_store_lift_indexes(job->model, mm_store_open(job->version));
}

static void
prepare(Refresh *refresh, RefreshStep *step)
{
	Job *job = &step->job;

	mm_pointer_hand_over(job->version, job->model);
	mm_lens_provide_all(job->version);
	if (job->version->kind == KIND_VIEW)
		mm_store_ensure_view(job->version,
							 mm_resolve(job->version, job->model, false)->analysis);
	else if (step->loads)
		prepare_load(step);
	else
	{
		Binding *binding = mm_binding_compile(job->version, NULL, AccessShareLock);

		(void) mm_storage_provide(job->version, job->model, binding);
		mm_catalog_record_deferral(step->id, binding->refusal);
		MemoryContextDelete(binding->memory);
	}
}

static void
verify(Refresh *refresh, Job *job)
{
	Binding *binding = mm_cache_take(job->version, job->ready.choices, NoLock);
	Identity previous = mm_become_model(job->model);

	mm_see_own_writes();
	*refresh->request->differences += mm_count_differences(binding, job->model);
	mm_identity_restore(previous);
	mm_cache_put_back(job->version, binding);
}

/* A table that a deployment is building is audited by that, once all else is built. */
static bool
is_audited(const Job *job)
{
	return job->model->audit_refreshes &&
		   (job->version->data_timestamp != 0 || job->version->began_empty);
}

/* Passes would soon crowd failures out of audit_results, so only a recovery is kept. */
static void
carry_out_audited(Refresh *refresh, Job *job, HistoryEntry *outcome)
{
	const Version *version = job->version;
	bool recovers = mm_catalog_is_failing(version->id);
	List *results = NIL;

	if (!job->is_new)
		job->arrivals = mm_rows_create(mm_store_visible_columns(mm_store_open(version)));
	mm_job_carry_out(job, outcome);
	if (job->is_new || recovers || outcome->rows_inserted > 0 ||
		outcome->rows_deleted > 0)
		results = mm_gate_inspect(version, job->model, job->arrivals);
	if (mm_gate_is_shut(results))
	{
		refresh->request->failed_audits = results;
		mm_gate_refuse(job->model, results);
	}
	if (recovers)
		mm_gate_record(version->id, results);
	if (job->arrivals != NULL)
		mm_rows_free(job->arrivals);
}

static void
note_changes(RefreshStep *step, const HistoryEntry *outcome)
{
	step->changed = outcome->action != ACTION_NO_DATA;
	if (outcome->action == ACTION_INCREMENTAL)
		step->changed_tables = list_copy(step->job.changed_tables);
}

static void
run(Refresh *refresh, RefreshStep *step)
{
	const RefreshRequest *request = refresh->request;
	HistoryEntry *outcome = palloc0(sizeof(HistoryEntry));
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "managed_models job", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(memory);

	outcome->version_id = step->id;
	outcome->model = step->job.version->model;
	outcome->trigger = request->trigger;
	outcome->data_timestamp = refresh->instant;
	outcome->started_at = GetCurrentTimestamp();
	if (request->before_version != NULL)
		request->before_version(step->job.version, request->arg);

	/* What the parents have just written is a change like any other. */
	mm_capture_flush();
	mm_see_own_writes();
	if (is_audited(&step->job))
		carry_out_audited(refresh, &step->job, outcome);
	else
		mm_job_carry_out(&step->job, outcome);
	if (step->lifted_indexes != NIL)
		mm_store_put_indexes(step->lifted_indexes, mm_store_open(step->job.version));
	if (request->trigger != REFRESH_ON_SCHEDULE || outcome->action != ACTION_NO_DATA)
		mm_catalog_add_history(outcome);
	if (request->differences != NULL && step->need == NEED_REFRESH)
		verify(refresh, &step->job);

	MemoryContextSwitchTo(previous);
	note_changes(step, outcome);
	outcome->reason = outcome->reason ? pstrdup(outcome->reason) : NULL;
	MemoryContextDelete(memory);
	refresh->outcomes = lappend(refresh->outcomes, outcome);
}

static void
name_model(void *version)
{
	errcontext("while refreshing model %s", ((const Version *) version)->model);
}

/*
 * An error can quote a model's rows, which whoever refreshes a model below it, or
 * deploys one above it, may have no right to see.
 */
static void
conceal_error(const Version *version)
{
	int code = geterrcode();

	if (code == ERRCODE_QUERY_CANCELED || code == ERRCODE_T_R_DEADLOCK_DETECTED ||
		code == ERRCODE_LOCK_NOT_AVAILABLE)
		PG_RE_THROW();
	FlushErrorState();
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("could not refresh model %s, which belongs to another role",
						   version->model),
					errhint("A member of its role can refresh it to see why.")));
}

static void
take_step(Refresh *refresh, RefreshStep *step,
		  void (*part)(Refresh *refresh, RefreshStep *step))
{
	Version *version = step->job.version;
	ErrorContextCallback context = {error_context_stack, name_model, version};
	Oid role = get_role_oid(step->job.model->role, true);
	bool may_see_errors = !OidIsValid(role) || member_can_set_role(GetUserId(), role);

	CHECK_FOR_INTERRUPTS();
	refresh->request->current_version = step->id;
	PG_TRY();
	{
		error_context_stack = &context;
		part(refresh, step);
	}
	PG_CATCH();
	{
		if (may_see_errors)
			PG_RE_THROW();
		conceal_error(version);
	}
	PG_END_TRY();
}

/*
 * Not before all have run: a version no longer subscribes to the log of a member
 * that has left its source, but has yet to read it.
 */
static void
trim_logs(const Refresh *refresh)
{
	foreach_item(RefreshStep, step, refresh->steps)
		if (step->changed)
			mm_capture_trim_version(step->id, step->changed_tables);
}

List *
mm_refresh(RefreshRequest *request)
{
	Refresh refresh = {.request = request};
	int level;

	mm_require_read_committed("refresh a model");
	PreventCommandIfReadOnly("a refresh");
	request->binding = true;
	request->abandoned = !line_up_if_wanted(&refresh);
	if (request->abandoned)
		return NIL;
	foreach_item(RefreshStep, step, refresh.steps)
		if (step->prepares)
			take_step(&refresh, step, prepare);

	request->binding = false;
	mm_capture_flush();
	refresh.instant = request->upstream_at ? request->upstream_at : mm_choose_instant();
	level = mm_instant_begin(refresh.instant);
	PushCopiedSnapshot(GetTransactionSnapshot());
	if (request->after_mvcc_snapshot != NULL)
		request->after_mvcc_snapshot(request->arg);
	foreach_item(RefreshStep, step, refresh.steps)
		if (step->loads)
			take_step(&refresh, step, run);
	if (request->trigger != REFRESH_ON_SCHEDULE)
		trim_logs(&refresh);
	PopActiveSnapshot();
	AtEOXact_GUC(true, level);
	hash_destroy(refresh.step_index);
	return refresh.outcomes;
}

void
mm_refresh_drop_state(const Version *version)
{
	if (version->preview)
		return;
	mm_storage_drop_stages(version, 1);
	mm_storage_drop(mm_retention_table_name(version));
}
