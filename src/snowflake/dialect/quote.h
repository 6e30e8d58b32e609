/*
 * quote.h
 *		Names and strings as Snowflake reads them.
 *
 * PostgreSQL folds an unquoted name to lower case and Snowflake to upper, so a
 * name that could have been written bare here is the upper-case one there.
 * Any other name had to be quoted, and keeps its spelling.
 */
#ifndef MM_SNOWFLAKE_QUOTE_H
#define MM_SNOWFLAKE_QUOTE_H

/* Each part as Snowflake stores it and SHOW prints it; all but "table" may be NULL. */
typedef struct RemoteName
{
	char *database;
	char *schema;
	char *table;
} RemoteName;

/* From PostgreSQL's spelling to Snowflake's: orders gives ORDERS.  Not quoted. */
extern char *mm_snowflake_fold(const char *name);

/* These take Snowflake's spelling, and always quote. */
extern char *mm_snowflake_quote(const char *name);
extern char *mm_snowflake_quote_name(const RemoteName *name);
extern char *mm_snowflake_quote_schema(const RemoteName *name);

/* PostgreSQL's spelling as a person would write it: quoted only if it must be. */
extern char *mm_snowflake_readable(const char *name);
extern char *mm_snowflake_readable_name(const char *catalog, const char *schema,
										const char *table);

extern char *mm_snowflake_literal(const char *value);

#endif
