/*
 * client.h
 *		Running one statement through Snowflake's SQL API.
 */
#ifndef MM_CLIENT_H
#define MM_CLIENT_H

#include "snowflake/client/account.h"

/* How every default tag starts. */
#define QUERY_TAG "managed_models"

typedef enum Outcome
{
	OUTCOME_SUCCEEDED,
	OUTCOME_FAILED,	   /* it was refused, and had no effect */
	OUTCOME_CANCELLED, /* it was stopped, and had no effect */
	OUTCOME_UNKNOWN,   /* submitting it again, in doubt, will tell */
	OUTCOME_LEFT	   /* should_leave() said so; it may still be running */
} Outcome;

typedef struct RemoteStatement
{
	const char *statement;
	const char *request_id;
	bool wants_rows;

	/* Both are kept up to date, and can be carried over from an earlier process. */
	bool in_doubt; /* Snowflake may have seen this request_id */
	char *handle;

	/* Optional.  They may commit. */
	void (*before_submit)(void *arg);
	void (*handle_changed)(void *arg);
	bool (*should_leave)(void *arg);
	void *arg;
} RemoteStatement;

typedef struct Answer
{
	Outcome outcome;
	char *error; /* with Snowflake's code and message, if it gave any */
	int sqlerrcode;
	bool not_found; /* it failed for want of an object */
	List *columns;	/* names */
	List *rows;		/* each a List of char *, one for every column */
} Answer;

/* Raises a data exception if the statement cannot be put into UTF-8. */
extern char *mm_client_request_body(const Account *account, const char *statement);

/*
 * Waits for the outcome.  If the caller's own statement is cancelled meanwhile,
 * so is the remote one.
 */
extern Answer mm_client_submit(const Account *account, RemoteStatement *submission);

/*
 * For a statement that changes nothing.  The first raises any failure.  The
 * others return no rows instead if the object is not there, or for any refusal.
 */
extern Answer mm_client_query(const Account *account, const char *statement);
extern Answer mm_client_query_if_exists(const Account *account, const char *statement);
extern Answer mm_client_try_query(const Account *account, const char *statement);

/* NULL for SQL's NULL and for a column that is not there.  Ignores case. */
extern char *mm_answer_value(const Answer *answer, const List *row, const char *column);

#endif
