/*
 * dialect.h
 *		A model's query as Snowflake is to run it.
 */
#ifndef MM_DIALECT_H
#define MM_DIALECT_H

#include "query/analysis.h"
#include "snowflake/dialect/quote.h"

typedef struct RemoteQuery
{
	char *text;			/* one SELECT, with no semicolon */
	List *columns;		/* Columns of the result; NIL if their types are not known */
	List *column_names; /* char *; NIL if not even these are */
} RemoteQuery;

/* A model that the query reads, of any kind. */
typedef struct RemoteParent
{
	const Model *model;

	/*
	 * Its physical name and its own query; both NULL for EXTERNAL.  A VIEW's
	 * query is inlined, since Snowflake refuses a view between dynamic tables.
	 */
	RemoteName *name;
	const RemoteQuery *query;
} RemoteParent;

/*
 * Translates the query, or refuses it naming the construct.  With dialect
 * snowflake, or a source whose columns are unknown, it gives the text as
 * written with the parents' names replaced, and a notice.  Becomes the model by
 * itself, needs no network and works in a read-only transaction.
 */
extern RemoteQuery *mm_snowflake_query(const Model *model, List *parents);

/* The same for people to read: models keep their own names, so parents need none. */
extern RemoteQuery *mm_snowflake_readable_query(const Model *model, List *parents);

/* Only the columns, which is all that the readable query of a child needs. */
extern RemoteQuery *mm_snowflake_query_columns(const Model *model, List *parents);

#endif
