/*
 * execute.h
 *		Running a query under the active MVCC snapshot, a row at a time.
 */
#ifndef MM_EXECUTE_H
#define MM_EXECUTE_H

#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "utils/queryenvironment.h"

/* The values, and whatever the callback allocates, last only for the call. */
typedef void (*RowCallback)(Datum *values, bool *nulls, void *arg);

typedef struct Consumer
{
	/* The result must start with the types of the first "columns" of this. */
	TupleDesc desc;
	int columns;

	RowCallback callback;
	void *arg;
} Consumer;

/* With an environment of tuplestores the plan is serial; without, it need not be. */
extern void mm_execute_sql(const char *sql, QueryEnvironment *environment,
						   const Consumer *consumer);

/* As a model means it; see meaning.h. */
extern void mm_execute_query(const Query *query, const char *text,
							 const Consumer *consumer);

/* The halves of mm_execute_sql, for a statement that is run many times over. */
extern PlannedStmt *mm_plan_sql(const char *sql, QueryEnvironment *environment);
extern void mm_execute_plan(PlannedStmt *plan, const char *text,
							QueryEnvironment *environment, const Consumer *consumer);

/* Lets the active MVCC snapshot see this transaction's writes so far, and nothing more.
 */
extern void mm_see_own_writes(void);

#endif
