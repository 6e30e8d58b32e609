/*
 * local.h
 *		This database as a target.  See TargetMethods for what each function does.
 */
#ifndef MM_LOCAL_H
#define MM_LOCAL_H

#include "catalog/versions.h"
#include "plan/plan.h"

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

#endif
