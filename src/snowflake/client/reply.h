/*
 * reply.h
 *		What the body of a response from the SQL API says.
 */
#ifndef MM_REPLY_H
#define MM_REPLY_H

#include "nodes/pg_list.h"

/* Whatever the body lacks, or has in another form than documented, is NULL. */
typedef struct Reply
{
	char *code;
	char *sql_state;
	char *message;
	char *handle; /* safe to put in a path */

	List *columns; /* names */
	int partitions;
	int64 total_rows; /* in all partitions; -1 if not stated */

	bool has_rows; /* a list of lists of strings and nulls */
	List *rows;	   /* each a List of char *, where NULL is SQL's */
} Reply;

/* NULL unless the bytes are a JSON object in UTF-8.  Needs a transaction. */
extern Reply *mm_reply_parse(const char *bytes, size_t length);

#endif
