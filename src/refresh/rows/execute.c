/*
 * execute.c
 *		Running a query under the active MVCC snapshot, a row at a time.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "parser/parse_coerce.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "common/compat.h"
#include "common/identity.h"
#include "query/meaning.h"
#include "refresh/rows/budget.h"
#include "refresh/rows/endless.h"
#include "refresh/rows/execute.h"
#include "refresh/rows/join_order.h"

typedef struct Receiver
{
	DestReceiver base;
	const Consumer *consumer;
	MemoryContext row_memory;
} Receiver;

/* Rows go to the table with no further check, so a wrong type would corrupt it. */
static void
check_result(DestReceiver *self, int operation, TupleDesc result)
{
	const Consumer *consumer = ((Receiver *) self)->consumer;

	for (int i = 0; i < consumer->columns; i++)
	{
		Form_pg_attribute wanted = TupleDescAttr(consumer->desc, i);

		if (i >= result->natts || !IsBinaryCoercible(TupleDescAttr(result, i)->atttypid,
													 getBaseType(wanted->atttypid)))
			ereport(ERROR,
					(errcode(ERRCODE_DATATYPE_MISMATCH),
					 errmsg("query does not return type %s for column \"%s\"",
							format_type_be(wanted->atttypid), NameStr(wanted->attname))));
	}
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;
	MemoryContext previous = MemoryContextSwitchTo(receiver->row_memory);

	slot_getallattrs(slot);
	receiver->consumer->callback(slot->tts_values, slot->tts_isnull,
								 receiver->consumer->arg);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(receiver->row_memory);
	return true;
}

static void
do_nothing(DestReceiver *self)
{
}

void
mm_execute_plan(PlannedStmt *plan, const char *text, QueryEnvironment *environment,
				const Consumer *consumer)
{
	Receiver receiver = {
		{receive_row, check_result, do_nothing, do_nothing, DestTuplestore},
		consumer,
		AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES)};
	QueryDesc *execution =
		CreateQueryDesc(plan, text, GetActiveSnapshot(), InvalidSnapshot, &receiver.base,
						NULL, environment, 0);

	/* The consumer's writes queue triggers, which are for it to fire. */
	ExecutorStart(execution, EXEC_FLAG_SKIP_TRIGGERS);
	mm_limit_recursions(execution->estate);
	mm_budget_watch(execution->planstate);
	mm_executor_run(execution);
	ExecutorFinish(execution);
	ExecutorEnd(execution);
	FreeQueryDesc(execution);
	MemoryContextDelete(receiver.row_memory);
}

PlannedStmt *
mm_plan_sql(const char *sql, QueryEnvironment *environment)
{
	List *queries;

	mm_require_model_identity();
	queries = pg_analyze_and_rewrite_fixedparams(
		linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql, NULL, 0, environment);
	return mm_plan_stage(linitial(queries), sql, environment);
}

void
mm_execute_sql(const char *sql, QueryEnvironment *environment, const Consumer *consumer)
{
	mm_execute_plan(mm_plan_sql(sql, environment), sql, environment, consumer);
}

void
mm_execute_query(const Query *query, const char *text, const Consumer *consumer)
{
	Query *copy = (Query *) copyObjectImpl(query);

	mm_require_model_identity();
	AcquireRewriteLocks(copy, true, false);

	/* Its views are expanded first, since they may read the clock too. */
	copy = mm_model_meaning(linitial(QueryRewrite(copy)), &(List *){NIL});
	mm_execute_plan(pg_plan_query(copy, text, CURSOR_OPT_PARALLEL_OK, NULL), text, NULL,
					consumer);
}

void
mm_see_own_writes(void)
{
	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
}
