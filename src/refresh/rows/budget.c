/*
 * budget.c
 *		Measuring a method, and stopping one that has cost too much.
 *
 * A join can run for hours without returning a row, so each node of a plan looks at
 * a flag that a timer sets.  A cancellation would stop it too, but could not be told
 * from the user's.
 */
#include "postgres.h"

#include <signal.h>
#include <time.h>

#include "executor/instrument.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "refresh/rows/budget.h"

/* In milliseconds: for small models, whose times are mostly noise */
#define GRACE 40
#define CHECK_INTERVAL 5

/* Both methods write the same difference, so neither is charged for this much of it. */
#define MILLISECONDS_PER_WAL_RECORD 0.003

/* The least that is taken to be the method's own, of the time that has passed */
#define LEAST_SHARE 0.25

static struct
{
	double full_cost;
	TimestampTz opened_at;
	clock_t processor_time;
	int64 wal_records;
	Spending spending;
} budget;

static TimeoutId timer = MAX_TIMEOUTS;
static volatile sig_atomic_t is_due;

static void
ring(void)
{
	is_due = true;
}

double
mm_budget_limit(double full_cost)
{
	return GRACE + full_cost;
}

static double
milliseconds_spent(void)
{
	double passed = (double) (GetCurrentTimestamp() - budget.opened_at) / 1000;
	double records = (double) (pgWalUsage.wal_records - budget.wal_records);

	return Max(passed - records * MILLISECONDS_PER_WAL_RECORD, passed * LEAST_SHARE);
}

/*
 * A refresh that waits for a lock or for a busy processor would fare no better in
 * full.  So the time must have passed, and a share of it been spent computing.
 */
static void
check_budget(void)
{
	double computing =
		1000.0 * (double) (clock() - budget.processor_time) / CLOCKS_PER_SEC;

	is_due = false;
	if (milliseconds_spent() < mm_budget_limit(budget.full_cost) ||
		computing < mm_budget_limit(budget.full_cost * LEAST_SHARE))
	{
		enable_timeout_after(timer, CHECK_INTERVAL);
		return;
	}
	budget.spending.overran = true;
	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("it took longer than a full refresh would")));
}

static TupleTableSlot *
next_row(PlanState *node)
{
	budget.spending.rows++;
	if (unlikely(is_due))
		check_budget();
	return node->ExecProcNodeReal(node);
}

/* This takes the place of the executor's own check. */
static TupleTableSlot *
first_row(PlanState *node)
{
	check_stack_depth();
	node->ExecProcNode = next_row;
	return next_row(node);
}

/* A node that EXPLAIN ANALYZE or its like is measuring has a wrapper already. */
static bool
watch_node(PlanState *node, void *arg)
{
	if (node->instrument == NULL)
		node->ExecProcNode = first_row;
	return planstate_tree_walker(node, watch_node, arg);
}

void
mm_budget_watch(PlanState *plan)
{
	budget.spending.statements++;
	(void) watch_node(plan, NULL);
}

void
mm_budget_open(double full_cost)
{
	budget.full_cost = full_cost;
	budget.opened_at = GetCurrentTimestamp();
	budget.processor_time = clock();
	budget.wal_records = pgWalUsage.wal_records;
	budget.spending = (Spending){0};
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, ring);
	if (full_cost > 0)
		enable_timeout_after(timer, (int) Min(mm_budget_limit(full_cost), PG_INT32_MAX));
}

Spending
mm_budget_close(void)
{
	disable_timeout(timer, false);
	is_due = false;
	budget.spending.milliseconds = milliseconds_spent();
	return budget.spending;
}
