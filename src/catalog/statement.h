/*
 * statement.h
 *		Statements over the extension's tables, for the files in this directory.
 *
 * They run as the extension's owner, with search_path pinned to pg_catalog and
 * (under READ COMMITTED) a fresh MVCC snapshot.  Callers have checked rights.
 */
#ifndef MM_STATEMENT_H
#define MM_STATEMENT_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "common/argument.h"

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

/* One column of every row. */
extern List *mm_rows_oids(List *rows, const char *column);

#endif
