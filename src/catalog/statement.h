/*
 * statement.h
 *		Statements over the extension's tables, for the files in this directory.
 *
 * They run as the extension's owner, with search_path pinned to pg_catalog and
 * (under READ COMMITTED) a fresh snapshot.  Callers have checked rights.
 */
#ifndef MM_STATEMENT_H
#define MM_STATEMENT_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef struct Argument
{
	Oid type;
	Datum value;
	bool isnull;
} Argument;

typedef struct Row
{
	TupleDesc desc;
	HeapTuple tuple;
} Row;

/*
 * Runs "sql", which must be a string constant since its plan is kept under its
 * address, with the Arguments as $1, $2...  Returns a list of Rows in the
 * caller's memory context.
 */
#define mm_catalog_run(sql, ...)                                                         \
	mm_catalog_run_array(sql, (Argument[]){{InvalidOid}, __VA_ARGS__} + 1,               \
						 lengthof(((Argument[]){{InvalidOid}, __VA_ARGS__})) - 1)

extern List *mm_catalog_run_array(const char *sql, const Argument *args, int nargs);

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

/* SQL's NULL becomes a NULL pointer, NIL, false or zero. */
extern Datum mm_row_datum(const Row *row, const char *column, bool *isnull);
extern char *mm_row_text(const Row *row, const char *column); /* of any type */
extern bool mm_row_bool(const Row *row, const char *column);
extern int64 mm_row_int64(const Row *row, const char *column); /* integer, bigint, oid */
extern TimestampTz mm_row_timestamp(const Row *row, const char *column);
extern int64 mm_row_interval(const Row *row, const char *column); /* in microseconds */
extern Jsonb *mm_row_jsonb(const Row *row, const char *column);
extern List *mm_row_texts(const Row *row, const char *column);
extern List *mm_row_ids(const Row *row, const char *column);

#endif
