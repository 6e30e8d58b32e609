/*
 * dialect.h
 *		A model's query as Snowflake is to run it.
 */
#ifndef MM_DIALECT_H
#define MM_DIALECT_H

#include "query/analysis.h"
#include "snowflake/dialect/sources.h"

typedef struct RemoteQuery
{
	char *text;			/* one SELECT, with no semicolon */
	List *columns;		/* Columns of the result; NIL if their types are not known */
	List *column_names; /* char *; NIL if not even these are */
	List *sources;		/* the quoted names of those that it reads itself */

	/* For mm_snowflake_remark */
	const char *unknown; /* a relation whose columns are not known here */
	bool prints_json;
} RemoteQuery;

/* A model that the query reads, of any kind. */
typedef struct RemoteParent
{
	const Model *model;
	RemoteName *name;		  /* its physical one; NULL if its query is to stand there */
	const RemoteQuery *query; /* NULL for EXTERNAL, which has no name either */
} RemoteParent;

/*
 * Translates the query, or refuses it naming the construct.  With dialect
 * snowflake, or a source whose columns are unknown, it gives the text as written
 * but for the names of relations.  Without a "map" it is for people to read, and
 * all names stay.  Becomes the model by itself, needs no network and works in a
 * read-only transaction.
 */
extern RemoteQuery *mm_snowflake_query(const Model *model, List *parents,
									   const SourceMap *map);

/* Only the columns, which is all that the readable query of a child needs. */
extern RemoteQuery *mm_snowflake_query_columns(const Model *model, List *parents);

/* Tells the user if the query goes unchecked, or will give other text there. */
extern void mm_snowflake_remark(const Model *model, const RemoteQuery *query);

#endif
