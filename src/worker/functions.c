/*
 * functions.c
 *		What the install script's views and triggers call.  All of it works
 *		without the preload.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "fmgr.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "worker/pool.h"
#include "worker/timetable.h"
#include "worker/worker.h"

PG_FUNCTION_INFO_V1(mm_sql_current_at);
PG_FUNCTION_INFO_V1(mm_sql_worker_state);
PG_FUNCTION_INFO_V1(mm_sql_wake_worker);

Datum
mm_sql_current_at(PG_FUNCTION_ARGS)
{
	int64 id = PG_GETARG_INT64(0);
	TimestampTz refreshed_at = PG_GETARG_TIMESTAMPTZ(1);

	if (id <= 0 || id > PG_INT32_MAX)
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(mm_timetable_standing((int) id, refreshed_at).current_at);
}

Datum
mm_sql_worker_state(PG_FUNCTION_ARGS)
{
	pid_t launcher = 0;
	TimestampTz refused_at = 0;
	TupleDesc desc;

	if (get_call_result_type(fcinfo, NULL, &desc) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	if (mm_pool != NULL)
	{
		LWLockAcquire(mm_pool->lock, LW_SHARED);
		launcher = mm_pool->launcher_pid;
		refused_at = mm_pool->refused_at;
		LWLockRelease(mm_pool->lock);
	}
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(
		desc,
		(Datum[]){BoolGetDatum(mm_pool != NULL), Int32GetDatum(launcher),
				  TimestampTzGetDatum(refused_at), CStringGetTextDatum(MM_VERSION)},
		(bool[]){false, launcher == 0, refused_at == 0, false})));
}

/* A statement trigger. */
Datum
mm_sql_wake_worker(PG_FUNCTION_ARGS)
{
	mm_worker_wake_at_commit();
	return PointerGetDatum(NULL);
}
