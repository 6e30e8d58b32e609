/*
 * argument.c
 *		Typed values, to bind to a statement or to return as columns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/argument.h"
#include "common/lists.h"

Argument
mm_arg_text(const char *value)
{
	return (Argument){TEXTOID, value ? CStringGetTextDatum(value) : 0, value == NULL};
}

Argument
mm_arg_bool(bool value)
{
	return (Argument){BOOLOID, BoolGetDatum(value), false};
}

Argument
mm_arg_int64(int64 value)
{
	return (Argument){INT8OID, Int64GetDatum(value), false};
}

Argument
mm_arg_oid(Oid value)
{
	return (Argument){OIDOID, ObjectIdGetDatum(value), false};
}

Argument
mm_arg_timestamp(TimestampTz value)
{
	return (Argument){TIMESTAMPTZOID, TimestampTzGetDatum(value), value == 0};
}

Argument
mm_arg_interval(int64 microseconds)
{
	Interval *value = palloc0(sizeof(Interval));

	value->time = microseconds;
	return (Argument){INTERVALOID, IntervalPGetDatum(value), false};
}

Argument
mm_arg_jsonb(const Jsonb *value)
{
	return (Argument){JSONBOID, PointerGetDatum(value), value == NULL};
}

Argument
mm_arg_texts(const List *strings)
{
	ArrayBuildState *array = initArrayResult(TEXTOID, CurrentMemoryContext, false);

	foreach_item(char, string, strings)
		accumArrayResult(array, CStringGetTextDatum(string), false, TEXTOID,
						 CurrentMemoryContext);
	return (Argument){TEXTARRAYOID, makeArrayResult(array, CurrentMemoryContext), false};
}

Argument
mm_arg_ids(const List *ids)
{
	ArrayBuildState *array = initArrayResult(INT8OID, CurrentMemoryContext, false);

	for (int i = 0; i < list_length(ids); i++)
		accumArrayResult(array, Int64GetDatum(list_nth_int(ids, i)), false, INT8OID,
						 CurrentMemoryContext);
	return (Argument){INT8ARRAYOID, makeArrayResult(array, CurrentMemoryContext), false};
}

Argument
mm_arg_oids(const List *oids)
{
	ArrayBuildState *array = initArrayResult(OIDOID, CurrentMemoryContext, false);

	for (int i = 0; i < list_length(oids); i++)
		accumArrayResult(array, ObjectIdGetDatum(list_nth_oid(oids, i)), false, OIDOID,
						 CurrentMemoryContext);
	return (Argument){OIDARRAYOID, makeArrayResult(array, CurrentMemoryContext), false};
}
