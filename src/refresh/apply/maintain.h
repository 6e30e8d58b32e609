/*
 * maintain.h
 *		Incremental refreshes.  The caller has become the model.
 */
#ifndef MM_MAINTAIN_H
#define MM_MAINTAIN_H

#include "refresh/apply/job.h"

extern void mm_maintain(Job *job);

/* Sets the planner's costs for its statements, until the identity is restored. */
extern void mm_plan_for_small_changes(void);

#endif
