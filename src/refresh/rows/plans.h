/*
 * plans.h
 *		Keeping the plans of incremental statements from one refresh to the next.
 */
#ifndef MM_PLANS_H
#define MM_PLANS_H

#include "refresh/rows/execute.h"

/* Their owner must drop them when a relation, function or type that they use changes. */
typedef struct Plans Plans;

/* They last as long as the current memory context. */
extern Plans *mm_plans_create(void);

/* As mm_execute_sql.  The same text must always come with tuplestores of the same
 * columns. */
extern void mm_plans_execute(Plans *plans, const char *sql, QueryEnvironment *environment,
							 const Consumer *consumer);

#endif
