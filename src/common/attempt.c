/*
 * attempt.c
 *		Running code that may fail, in a subtransaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "common/attempt.h"

static ErrorData *
run_in_subtransaction(void (*work)(void *arg), void *arg, void (*finish)(void))
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		work(arg);
		finish();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;

	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error;
}

ErrorData *
mm_attempt(void (*work)(void *arg), void *arg)
{
	return run_in_subtransaction(work, arg, ReleaseCurrentSubTransaction);
}

ErrorData *
mm_rehearse(void (*work)(void *arg), void *arg)
{
	return run_in_subtransaction(work, arg, RollbackAndReleaseCurrentSubTransaction);
}
