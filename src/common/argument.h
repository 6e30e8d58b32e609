/*
 * argument.h
 *		Typed values, to bind to a statement or to return as columns.
 */
#ifndef MM_ARGUMENT_H
#define MM_ARGUMENT_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef struct Argument
{
	Oid type;
	Datum value;
	bool isnull;
} Argument;

/* A NULL pointer, and a zero timestamp, become SQL's NULL. */
extern Argument mm_arg_text(const char *value);
extern Argument mm_arg_bool(bool value);
extern Argument mm_arg_int64(int64 value);
extern Argument mm_arg_oid(Oid value);
extern Argument mm_arg_timestamp(TimestampTz value);
extern Argument mm_arg_interval(int64 microseconds);
extern Argument mm_arg_jsonb(const Jsonb *value);
extern Argument mm_arg_texts(const List *strings); /* of char * */
extern Argument mm_arg_ids(const List *ids);	   /* an integer list, as bigint[] */
extern Argument mm_arg_oids(const List *oids);

#endif
