/*
 * audit_results.h
 *		Keeping the results of audits.
 */
#ifndef MM_AUDIT_RESULTS_H
#define MM_AUDIT_RESULTS_H

#include "catalog/snapshots.h"
#include "model/audits.h"

typedef struct AuditResult
{
	const Audit *audit;
	int64 offending_rows;
} AuditResult;

/* Also forgets the model's oldest results, if it has many. */
extern void mm_catalog_add_audit_results(const ModelSnapshot *snapshot,
										 const char *environment, const List *results);

/* Whether the last scheduled refresh of the version failed. */
extern bool mm_catalog_is_failing(int version_id);

#endif
