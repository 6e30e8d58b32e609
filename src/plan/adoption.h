/*
 * adoption.h
 *		Defining a model from a view or a materialized view.
 */
#ifndef MM_ADOPTION_H
#define MM_ADOPTION_H

#include "nodes/pg_list.h"

/*
 * Refuses what cannot be carried over, or stores the definition and returns its name.
 * The relation stays locked against all but readers.
 */
extern const char *mm_adoption_define(Oid relid, const char *target_lag);

/*
 * Another role's model may read the adopted one by the grants on its view, which comes
 * last.  This leaves those GraphNodes reading it as a source, until the next plan.
 */
extern void mm_adoption_defer_other_roles(List *nodes, const char *name);

#endif
