/*
 * planner.h
 *		Deciding plans and carrying them out: what the files of this module share.
 */
#ifndef MM_PLANNER_H
#define MM_PLANNER_H

#include "plan/plan.h"

typedef struct ApplyOptions
{
	bool forward_only;
	bool selects; /* only the models that match "patterns" */
	List *patterns;
	const char *alone; /* or only the model of this name */
	Oid adopted;
	List *archived; /* Models that stand in for managed.models, or NIL */
} ApplyOptions;

/* target.c */

/* Checks that the caller may use it; NULL means this database. */
extern Target mm_target_open(const char *name);

/* No check: for the janitor of the worker. */
extern Target mm_target(const char *name);

/* planner.c */

/* Each decides a plan, checks it, and writes nothing. */
extern DeploymentPlan *mm_plan_apply(Target target, const char *environment,
									 const ApplyOptions *options);
extern DeploymentPlan *mm_plan_promote(Target target, const char *source,
									   const char *destination, bool only_changes);
extern DeploymentPlan *mm_plan_rollback(Target target, const char *environment,
										const int64 *deployment);
extern DeploymentPlan *mm_plan_expire(Target target, const char *environment);

/* mm_plan_apply for a caller that does not hold the deployment lock. */
extern DeploymentPlan *mm_plan_unlocked(Target target, const char *environment,
										const ApplyOptions *options);

extern bool mm_step_is_unchanged(const Step *step);
extern bool mm_step_edits_query(const Step *step);
extern bool mm_step_reads_any(const Step *step, List *steps);

/* Whether a snapshot, which may be NULL, stands for a table or a view. */
extern bool mm_has_relation(const ModelSnapshot *snapshot);

/* deploy.c */

/* Waits for other deployments.  Comes before deciding a plan that is to be carried out.
 */
extern void mm_begin_deployment(const char *function);
extern void mm_deploy(DeploymentPlan *plan);

/* Moves an environment's pointers in the catalog, and returns the Shifts that result. */
extern List *mm_repoint(const char *target, const char *environment, List *snapshots);

/* suspension.c */

extern void mm_set_suspended(Target target, const char *environment, const char *model,
							 bool suspended);

/* janitor.c */

/* One thing that the janitor dropped or had to leave. */
typedef struct Sweeping
{
	const char *type; /* "environment", "snapshot" or "capture" */
	const char *name;
	const char *version;
	bool dropped;
	const char *detail;
} Sweeping;

extern void mm_janitor_init(void);
extern List *mm_janitor(Target target, bool dry_run, bool ignore_ttl, const char *model);
extern void mm_invalidate(Target target, const char *environment);

/* In microseconds */
extern int64 mm_environment_ttl(void);
extern int64 mm_snapshot_ttl(void);

#endif
