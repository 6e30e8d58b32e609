/*
 * call.c
 *		The arguments and results of functions that SQL calls.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "common/call.h"

static bool
is_given(FunctionCallInfo fcinfo, int number)
{
	return number < PG_NARGS() && !PG_ARGISNULL(number);
}

char *
mm_optional_text(FunctionCallInfo fcinfo, int number)
{
	return is_given(fcinfo, number) ? text_to_cstring(PG_GETARG_TEXT_PP(number)) : NULL;
}

bool
mm_optional_bool(FunctionCallInfo fcinfo, int number)
{
	return is_given(fcinfo, number) && PG_GETARG_BOOL(number);
}

void
mm_require_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("argument \"%s\" must not be null", name)));
}

char *
mm_required_text(FunctionCallInfo fcinfo, int number, const char *name)
{
	mm_require_argument(fcinfo, number, name);
	return mm_optional_text(fcinfo, number);
}

void
mm_return_row_array(FunctionCallInfo fcinfo, const Argument *columns, int count)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum *values = palloc(sizeof(Datum) * count);
	bool *nulls = palloc(sizeof(bool) * count);

	if (count != result->setDesc->natts)
		elog(ERROR, "function returns %d columns, not %d", result->setDesc->natts, count);
	for (int i = 0; i < count; i++)
	{
		values[i] = columns[i].value;
		nulls[i] = columns[i].isnull;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}
