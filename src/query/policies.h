/*
 * policies.h
 *		Row security that would make a model's rows depend on who refreshes it.
 */
#ifndef MM_POLICIES_H
#define MM_POLICIES_H

#include "query/analysis.h"

/* Refuses such a policy on anything that the query reads.  The caller has become the
 * model. */
extern void mm_require_steady_policies(const Model *model, const Analysis *analysis);

#endif
