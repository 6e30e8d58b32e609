/*
 * functions.c
 *		managed.refresh and managed.verify.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/pointers.h"
#include "catalog/statement.h"
#include "common/lists.h"
#include "refresh/refresh.h"
#include "refresh/resolve.h"

static char *
required_text(FunctionCallInfo fcinfo, int argument, const char *name)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("%s must not be null", name)));
	return text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

/* For the model and environment in the first two arguments. */
static RefreshRequest
manual_request(FunctionCallInfo fcinfo)
{
	int id = mm_catalog_pointed_version(required_text(fcinfo, 0, "model"),
										required_text(fcinfo, 1, "environment"));

	mm_model_require_role(mm_model_from_jsonb(mm_require_version(id)->definition));
	return (RefreshRequest){.versions = list_make1_int(id), .trigger = REFRESH_ON_DEMAND};
}

static void
return_outcome(ReturnSetInfo *result, const HistoryEntry *outcome)
{
	Datum values[] = {CStringGetTextDatum(outcome->model),
					  CStringGetTextDatum(outcome->action),
					  Int64GetDatum(outcome->rows_inserted),
					  Int64GetDatum(outcome->rows_deleted),
					  TimestampTzGetDatum(outcome->data_timestamp),
					  mm_arg_interval(outcome->duration).value};
	bool nulls[lengthof(values)] = {false};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(mm_sql_refresh);

Datum
mm_sql_refresh(PG_FUNCTION_ARGS)
{
	RefreshRequest request;

	InitMaterializedSRF(fcinfo, 0);
	if (!PG_ARGISNULL(3))
	{
		mm_remote_refresh_hook(required_text(fcinfo, 3, "target"),
							   required_text(fcinfo, 0, "model"),
							   required_text(fcinfo, 1, "environment"));
		return (Datum) 0;
	}
	request = manual_request(fcinfo);
	request.force_full = !PG_ARGISNULL(2) && PG_GETARG_BOOL(2);
	foreach_item(HistoryEntry, outcome, mm_refresh(&request))
		return_outcome((ReturnSetInfo *) fcinfo->resultinfo, outcome);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(mm_sql_verify);

Datum
mm_sql_verify(PG_FUNCTION_ARGS)
{
	RefreshRequest request = manual_request(fcinfo);
	int64 differences = 0;

	request.differences = &differences;
	(void) mm_refresh(&request);
	PG_RETURN_INT64(differences);
}
