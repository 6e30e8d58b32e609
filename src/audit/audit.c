/*
 * audit.c
 *		Running a model's audits.
 *
 * They read versions, not views, because a deployment audits before its views
 * move.  They run as the model's role, in its settings.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"

#include "audit/audit.h"
#include "audit/deployed.h"
#include "catalog/audit_results.h"
#include "catalog/placement.h"
#include "catalog/pointers.h"
#include "common/call.h"
#include "common/lists.h"
#include "common/names.h"
#include "model/parse.h"
#include "query/rewrite.h"
#include "store/lens.h"
#include "store/store.h"

typedef struct Inspection
{
	const ModelSnapshot *snapshot;
	const List *snapshots;
	const char *environment;
} Inspection;

PG_FUNCTION_INFO_V1(mm_audit);

/* NULL for an EXTERNAL model. */
static Version *
version_of(const ModelSnapshot *snapshot)
{
	return mm_catalog_version(mm_catalog_version_id(snapshot));
}

/* Whether it is, or as a VIEW reads, a table that awaits its first refresh. */
static bool
is_uninitialized(const Version *version)
{
	ListCell *cell;

	check_stack_depth();
	if (version == NULL || version->kind != KIND_VIEW)
		return version != NULL && version->data_timestamp == 0;
	foreach(cell, version->parents)
		if (is_uninitialized(mm_catalog_version(lfirst_int(cell))))
			return true;
	return false;
}

static const char *
other_model(const char *catalog, const char *name, void *arg)
{
	const Inspection *inspection = arg;
	const ModelSnapshot *reader = inspection->snapshot;
	const ModelSnapshot *other = mm_snapshot_named(inspection->snapshots, name);
	const Version *version = other ? version_of(other) : NULL;

	if (version == NULL)
		return NULL;
	mm_lens_provide(version, reader->version, reader->model);
	(void) mm_store_open(version);
	return psprintf("(%s)", mm_store_select_from(mm_lens_hold(version, reader->version)));
}

static char *
counting_query(Inspection *inspection, const Audit *audit, Syntax syntax)
{
	const Model *model = inspection->snapshot->model;
	const Version *version = version_of(inspection->snapshot);
	const char *rows =
		version ? mm_store_select_all(version) : psprintf("TABLE %s", model->name);

	return mm_audit_counting_query(
		rows, mm_rewrite_query(model, audit->query, syntax, other_model, inspection));
}

static int64
count_offending(Inspection *inspection, Audit *audit)
{
	const Model *model = inspection->snapshot->model;
	Syntax syntax = mm_definition_header_syntax(model->definition);
	ErrorContextCallback context = {error_context_stack, mm_audit_error_context, audit};
	Identity previous;
	char *sql;
	int64 count;
	bool isnull;

	error_context_stack = &context;
	sql = counting_query(inspection, audit, syntax);
	previous = mm_become_model(model);
	mm_use_syntax(syntax);
	SPI_connect();
	if (SPI_execute(sql, false, 0) != SPI_OK_SELECT || SPI_processed != 1)
		elog(ERROR, "could not run \"%s\"", sql);
	count = DatumGetInt64(
		SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull));
	SPI_finish();
	mm_identity_restore(previous);
	error_context_stack = context.previous;
	return count;
}

/* Returns AuditResults, and keeps them if the transaction can write. */
static List *
run_audits(Inspection *inspection, const List *audits)
{
	List *results = NIL;

	foreach_item(Audit, audit, audits)
	{
		AuditResult *result = palloc(sizeof(AuditResult));

		*result = (AuditResult){audit, count_offending(inspection, audit)};
		results = lappend(results, result);
	}
	if (results != NIL && !XactReadOnly)
		mm_catalog_add_audit_results(inspection->snapshot, inspection->environment,
									 results);
	return results;
}

void
mm_audit_report(int level, const Model *model, const List *results, const char *hint)
{
	bool blocking = level == ERROR;
	List *counts = NIL;
	List *calls = NIL;

	foreach_item(AuditResult, result, results)
	{
		if (result->offending_rows == 0 || result->audit->blocking != blocking)
			continue;
		counts = lappend(counts, psprintf("%s found " INT64_FORMAT " offending %s",
										  result->audit->name, result->offending_rows,
										  result->offending_rows == 1 ? "row" : "rows"));
		calls = lappend(
			calls, psprintf("%s(%s)", result->audit->name, result->audit->arguments));
	}
	if (counts != NIL)
		ereport(level, (errcode(blocking ? ERRCODE_CHECK_VIOLATION : ERRCODE_WARNING),
						errmsg("audit of model \"%s\" failed: %s", model->name,
							   mm_names_join(counts, ", ")),
						errdetail("Failed: %s.", mm_names_join(calls, ", ")),
						hint ? errhint("%s", hint) : 0));
}

void
mm_audit_deployment(const ModelSnapshot *snapshot, const List *snapshots,
					const char *environment)
{
	Inspection inspection = {snapshot, snapshots, environment};
	List *audits = mm_model_audits(snapshot->model);
	List *results;

	if (audits == NIL)
		return;
	if (is_uninitialized(version_of(snapshot)))
	{
		ereport(WARNING,
				(errmsg("audits of model \"%s\" were not run", snapshot->model->name),
				 errdetail("It has no rows until its first refresh."),
				 errhint("Run them then with managed.audit().")));
		return;
	}
	results = run_audits(&inspection, audits);
	mm_audit_report(WARNING, snapshot->model, results, NULL);
	mm_audit_report(ERROR, snapshot->model, results,
					"Nothing was deployed. To look at the rows, give the audit "
					"blocking := false and apply to another environment.");
}

Datum
mm_audit(PG_FUNCTION_ARGS)
{
	char *name = mm_required_text(fcinfo, 0, "model");
	char *environment = mm_environment_name(mm_required_text(fcinfo, 1, "environment"));
	List *snapshots = mm_catalog_pointed_snapshots(LOCAL_TARGET, environment);
	const ModelSnapshot *snapshot = mm_require_deployed(snapshots, name, environment);
	Inspection inspection = {snapshot, snapshots, environment};

	mm_model_require_role(snapshot->model);
	if (is_uninitialized(version_of(snapshot)))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("model \"%s\" has not had its first refresh",
							   snapshot->model->name),
						errhint("Call managed.refresh() first.")));

	InitMaterializedSRF(fcinfo, 0);
	foreach_item(AuditResult, result,
				 run_audits(&inspection, mm_model_audits(snapshot->model)))
		mm_return_row(fcinfo, mm_arg_text(result->audit->name),
					  mm_arg_text(result->audit->arguments),
					  mm_arg_bool(result->audit->blocking),
					  mm_arg_int64(result->offending_rows),
					  mm_arg_bool(result->offending_rows == 0));
	return (Datum) 0;
}
