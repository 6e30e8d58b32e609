/*
 * copy_sql.h
 *		The SQL that keeps a destination equal to its model.
 *
 * It runs under the search_path of the feed's creator, so every name is qualified.
 */
#ifndef MM_FEED_COPY_SQL_H
#define MM_FEED_COPY_SQL_H

#include "query/analysis.h"

/* The tuplestores that the statements read, which have the Columns. */
#define GONE_ROWS HIDDEN_PREFIX "gone"
#define CAME_ROWS HIDDEN_PREFIX "came"

/* To be run in this order. */
typedef struct CopyStatements
{
	char *remove;
	char *add;
} CopyStatements;

extern CopyStatements mm_copy_statements(Oid relid, List *columns);

/* Those Columns of all its rows. */
extern char *mm_copy_select(Oid relid, List *columns);

#endif
