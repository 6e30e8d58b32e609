/*
 * functions.c
 *		managed.refresh and managed.verify.
 */
#include "postgres.h"

#include "funcapi.h"

#include "catalog/pointers.h"
#include "common/call.h"
#include "common/lists.h"
#include "refresh/binding/resolve.h"
#include "refresh/refresh.h"

typedef struct PointerCheck
{
	const char *model;
	const char *environment;
	int version_id;
} PointerCheck;

static bool
is_still_pointed_at(void *arg)
{
	const PointerCheck *check = arg;

	return mm_catalog_pointed_version(check->model, check->environment) ==
		   check->version_id;
}

/*
 * For the model and environment in the first two arguments.  A deployment that we
 * wait for may move the pointer, and then it is the new version that is meant.
 */
static List *
refresh_on_demand(FunctionCallInfo fcinfo, RefreshRequest request)
{
	PointerCheck check = {mm_required_text(fcinfo, 0, "model"),
						  mm_required_text(fcinfo, 1, "environment")};
	List *outcomes;

	request.trigger = REFRESH_ON_DEMAND;
	request.requires_role = true;
	request.is_wanted = is_still_pointed_at;
	request.arg = &check;
	do
	{
		check.version_id = mm_catalog_pointed_version(check.model, check.environment);
		request.versions = list_make1_int(check.version_id);
		outcomes = mm_refresh(&request);
	} while (request.abandoned);
	return outcomes;
}

/* A refresh on a target is only queued, so its rows and times are returned as NULL. */
static void
queue_remote_refresh(FunctionCallInfo fcinfo)
{
	List *models = mm_remote_refresh_hook(mm_required_text(fcinfo, 3, "target"),
										  mm_required_text(fcinfo, 0, "model"),
										  mm_required_text(fcinfo, 1, "environment"));
	Argument unknown = mm_arg_text(NULL);

	if (!PG_ARGISNULL(2) && PG_GETARG_BOOL(2))
		ereport(NOTICE, (errmsg("force_full has no effect on Snowflake")));
	foreach_item(char, model, models)
		mm_return_row(fcinfo, mm_arg_text(model), mm_arg_text("QUEUED"), unknown, unknown,
					  unknown, unknown);
}

PG_FUNCTION_INFO_V1(mm_sql_refresh);

Datum
mm_sql_refresh(PG_FUNCTION_ARGS)
{
	RefreshRequest request = {.force_full = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2)};

	InitMaterializedSRF(fcinfo, 0);
	if (!PG_ARGISNULL(3))
	{
		queue_remote_refresh(fcinfo);
		return (Datum) 0;
	}
	foreach_item(HistoryEntry, outcome, refresh_on_demand(fcinfo, request))
		mm_return_row(fcinfo, mm_arg_text(outcome->model),
					  mm_arg_text(mm_action_name(outcome->action)),
					  mm_arg_int64(outcome->rows_inserted),
					  mm_arg_int64(outcome->rows_deleted),
					  mm_arg_timestamp(outcome->data_timestamp),
					  mm_arg_interval(outcome->duration));
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(mm_sql_verify);

Datum
mm_sql_verify(PG_FUNCTION_ARGS)
{
	int64 differences = 0;

	(void) refresh_on_demand(fcinfo, (RefreshRequest){.differences = &differences});
	PG_RETURN_INT64(differences);
}
