/*
 * audit_results.c
 *		Keeping the results of audits.
 */
#include "postgres.h"

#include "catalog/audit_results.h"
#include "catalog/statement.h"
#include "common/lists.h"

#define RESULTS_PER_MODEL 1000

void
mm_catalog_add_audit_results(const ModelSnapshot *snapshot, const char *environment,
							 const List *results)
{
	Argument model = mm_arg_text(snapshot->model->name);

	foreach_item(AuditResult, result, results)
		mm_catalog_run(
			"INSERT INTO managed_internal.audit_results"
			" (model, environment, version, audit, arguments, blocking, offending_rows)"
			" VALUES ($1, $2, $3, $4, $5, $6, $7)",
			model, mm_arg_text(environment), mm_arg_text(snapshot->version),
			mm_arg_text(result->audit->name), mm_arg_text(result->audit->arguments),
			mm_arg_bool(result->audit->blocking), mm_arg_int64(result->offending_rows));

	/* Rows that another transaction is deleting are left to it. */
	mm_catalog_run(
		"DELETE FROM managed_internal.audit_results WHERE model = $1 AND id IN"
		" (SELECT id FROM managed_internal.audit_results WHERE model = $1 AND id <="
		"   (SELECT id FROM managed_internal.audit_results WHERE model = $1"
		"    ORDER BY id DESC OFFSET $2 LIMIT 1)"
		"  FOR UPDATE SKIP LOCKED)",
		model, mm_arg_int64(RESULTS_PER_MODEL));
}

bool
mm_catalog_is_failing(int version_id)
{
	return mm_catalog_run("SELECT FROM managed_internal.progress"
						  " WHERE version_id = $1 AND last_error IS NOT NULL",
						  mm_arg_int64(version_id)) != NIL;
}
