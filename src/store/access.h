/*
 * access.h
 *		Who may read a model.
 *
 * There is one rule: a role may read a version if it could SELECT by hand from a view
 * that shows that very version.  Nothing here writes.
 */
#ifndef MM_ACCESS_H
#define MM_ACCESS_H

#include "catalog/versions.h"

extern bool mm_access_allows(const Version *version, Oid role);

/* These refuse if it does not.  Cheap when both models have one role. */
extern void mm_access_require(const Version *parent, const Model *child);
extern void mm_access_require_role(const Version *version, Oid role);

/*
 * The same for a plan.  "version_id" is zero if the parent is not built.  "environment"
 * is where the plan changes the parent, or NULL if it does not.
 */
extern void mm_access_require_planned(const Model *parent, int version_id,
									  const char *environment, const Model *child);

/* Refuses unless the current user could read the model's view in that environment. */
extern void mm_access_require_view(const Model *model, const char *environment);

/* The condition that the model's view needs in that environment, as SQL, or NULL. */
extern char *mm_access_guard(const char *model, const char *environment);

/*
 * A deployment builds before it moves its views and grants on them.  While "work" runs,
 * the models of these names count as readable there by those who will be able to.
 */
extern void mm_access_anticipate(const char *environment, List *models,
								 void (*work)(void *arg), void *arg);

#endif
