/*
 * local.h
 *		This database as a target.  See TargetMethods for what each function does.
 */
#ifndef MM_LOCAL_H
#define MM_LOCAL_H

#include "catalog/versions.h"
#include "plan/plan.h"
#include "refresh/binding/legacy.h"

/* check.c */
extern void mm_local_survey(DeploymentPlan *plan);
extern void mm_local_check(DeploymentPlan *plan);

/* build.c */

/* The Version of a snapshot that this database has a row for. */
extern Version *mm_local_version(const ModelSnapshot *snapshot);

/* All of deploy() that readers do not notice.  Returns the Versions with indexes to drop.
 */
extern List *mm_local_build(const DeploymentPlan *plan);

/* Puts in force what these Shifts ask of their versions. */
extern void mm_local_shift(List *shifts);

/* deploy.c */
extern void mm_local_init(void);
extern void mm_local_deploy(DeploymentPlan *plan);
extern void mm_local_adjust(const char *target, List *shifts, List *resumed);
extern void mm_local_drop_version(const char *target, const ModelSnapshot *snapshot);
extern List *mm_local_tidy(bool dry_run);

/* frozen.c */

/* For a row of the plan that has its columns: checks the clause, and counts any loss. */
extern void mm_local_check_frozen(const DeploymentPlan *plan, Step *step);
extern void mm_local_require_consent(const DeploymentPlan *plan);

/* What the step's new version takes over, or NULL.  The caller fills in the heir. */
extern Legacy *mm_local_legacy(const DeploymentPlan *plan, const Step *step,
							   const Shift *shift);

#endif
