/*
 * managed_models.c
 *		The library's entry point: each module registers its own settings,
 *		hooks and callbacks.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "capture/capture.h"
#include "plan/plan.h"
#include "query/instant.h"
#include "refresh/rows/endless.h"
#include "snowflake/target.h"
#include "worker/worker.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	mm_capture_init();
	mm_endless_init();
	mm_instant_init();
	mm_plan_init();
	mm_worker_init();
	mm_snowflake_init();
	MarkGUCPrefixReserved("managed_models");
}
