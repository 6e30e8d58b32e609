/*
 * scope.h
 *		Which changes are the caller's to deploy.
 */
#ifndef MM_SCOPE_H
#define MM_SCOPE_H

#include "plan/graph.h"
#include "plan/planner.h"

/*
 * The Models that an apply starts from: of "defined", the caller's own and any that
 * it names.  Those of other roles are taken as they are deployed.
 */
extern List *mm_scope_models(const DeploymentPlan *plan, const Baseline *baseline,
							 List *defined, const ApplyOptions *options);

/* Refuses a plan that changes a model of a role that the caller is no member of. */
extern void mm_scope_require_roles(const DeploymentPlan *plan);

#endif
