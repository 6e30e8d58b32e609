/*
 * commits.c
 *		Counting the commits of each database that wrote something.
 *
 * A transaction's rows are visible before its commit callbacks run.  So it is counted
 * twice, once before it commits and once after, and while the two counts differ there
 * is no mark.  Databases may share counters, which only costs a needless probe.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/shmem.h"

#include "worker/commits.h"

#define COUNTERS 1021

typedef struct CommitCounter
{
	pg_atomic_uint64 begun;
	pg_atomic_uint64 ended;
} CommitCounter;

static CommitCounter *counters;
static bool committing;

Size
mm_commits_size(void)
{
	return sizeof(CommitCounter) * COUNTERS;
}

void
mm_commits_create(void)
{
	bool found;

	counters = ShmemInitStruct("managed_models commits", mm_commits_size(), &found);
	for (int i = 0; !found && i < COUNTERS; i++)
	{
		pg_atomic_init_u64(&counters[i].begun, 1);
		pg_atomic_init_u64(&counters[i].ended, 1);
	}
}

void
mm_commits_count(XactEvent event, void *arg)
{
	CommitCounter *counter = &counters[MyDatabaseId % COUNTERS];

	if (committing)
	{
		committing = false;
		(void) pg_atomic_fetch_add_u64(&counter->ended, 1);
	}
	else if ((event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) &&
			 TransactionIdIsValid(GetTopTransactionIdIfAny()))
	{
		committing = true;
		(void) pg_atomic_fetch_add_u64(&counter->begun, 1);
	}
}

CommitMark
mm_commits_mark(Oid database)
{
	CommitCounter *counter = &counters[database % COUNTERS];
	uint64 ended = pg_atomic_read_u64(&counter->ended);

	pg_memory_barrier();
	return pg_atomic_read_u64(&counter->begun) == ended ? ended : NO_MARK;
}
