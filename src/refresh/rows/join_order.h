/*
 * join_order.h
 *		Planning a wide join that a small change drives.
 */
#ifndef MM_JOIN_ORDER_H
#define MM_JOIN_ORDER_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "utils/queryenvironment.h"

/* With an environment, the query reads its tuplestores, and the plan is serial. */
extern PlannedStmt *mm_plan_stage(Query *query, const char *text,
								  QueryEnvironment *environment);

#endif
