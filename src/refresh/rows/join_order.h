/*
 * join_order.h
 *		Planning a wide join that a small change drives.
 */
#ifndef MM_JOIN_ORDER_H
#define MM_JOIN_ORDER_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "utils/queryenvironment.h"

/* A serial plan, for a query that reads tuplestores. */
extern PlannedStmt *mm_plan_from_changes(Query *query, const char *text,
										 QueryEnvironment *environment);

#endif
