/*
 * audit.h
 *		Running a model's audits.
 */
#ifndef MM_AUDIT_H
#define MM_AUDIT_H

#include "catalog/snapshots.h"
#include "query/analysis.h"

/* The model of that name with its columns; NULL if there is none, or it is EXTERNAL. */
typedef Parent *(*ParentFinder)(const char *name, void *arg);

/* For a plan: refuses an audit whose names or types are wrong.  Writes nothing. */
extern void mm_audit_check(const Model *model, ParentFinder find, void *arg);

/*
 * For a deployment, once its versions are built or caught up and before any view
 * moves.  "snapshots" are all that the environment is about to point at: an audit
 * that names another model reads it there.  Becomes the model, keeps the results,
 * warns of a non-blocking failure and raises a blocking one.  Costs nothing for a
 * model without audits.
 */
extern void mm_audit_deployment(const ModelSnapshot *snapshot, const List *snapshots,
								const char *environment);

/* Of these AuditResults: at ERROR, the blocking failures; at WARNING, the others. */
extern void mm_audit_report(int level, const Model *model, const List *results,
							const char *hint);

#endif
