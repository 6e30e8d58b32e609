/*
 * gate.h
 *		Auditing a refresh before it commits, for a model with audit_refreshes.
 */
#ifndef MM_GATE_H
#define MM_GATE_H

#include "catalog/versions.h"
#include "refresh/rows/rowset.h"

/*
 * Runs the blocking audits under the active MVCC snapshot, and returns their
 * AuditResults.  "arrivals" are the rows that the refresh has added; NULL if all are new.
 */
extern List *mm_gate_inspect(const Version *version, const Model *model,
							 const RowSet *arrivals);

extern bool mm_gate_is_shut(const List *results);

/* Raises the error that undoes the refresh. */
extern void mm_gate_refuse(const Model *model, const List *results);

/*
 * Told of a version whose audits have just failed.  In a user's transaction, the error
 * that follows would undo any record.  NULL if there are no workers.
 */
extern void (*mm_gate_refusal_hook)(int version_id);

/* For a failure, this comes after the refresh has been undone. */
extern void mm_gate_record(int version_id, const List *results);

#endif
