/*
 * client.c
 *		The protocol of Snowflake's SQL API: submit, poll, retry, cancel.
 *
 * A statement is always submitted asynchronously, so that its handle is known
 * while it runs.  Whenever an earlier submission may have arrived, the same
 * requestId goes with retry=true, which keeps Snowflake from running it twice.
 * Nothing here knows of the catalog.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/lists.h"
#include "snowflake/client/auth.h"
#include "snowflake/client/client.h"
#include "snowflake/client/http.h"
#include "snowflake/client/reply.h"

#define STATEMENTS_PATH "/api/v2/statements"

#define FIRST_POLL_MS 25
#define LONGEST_POLL_MS 2000
#define FIRST_RETRY_MS 100
#define LONGEST_RETRY_MS 5000
#define CANCEL_TIMEOUT_MS 1000
#define HANDLE_GRACE_MS 500 /* a cancel waits so long for the handle that it needs */

#define MAX_MESSAGE_BYTES 4000
#define MAX_RESULT_BYTES (2 * (size_t) HTTP_MAX_BODY)
#define MAX_PARTITIONS 1000

/* Snowflake's codes */
#define CODE_CANCELLED "000604"
#define CODE_UNKNOWN_HANDLE "000709"
#define CODE_NO_OBJECT "002003"
#define CODE_NO_CONTAINER "002043"
#define CODE_SUCCESS "090001"
#define CODE_RUNNING "333334"
#define CODE_THROTTLED "390505"
#define CODE_INCOMPLETE "391908"

/* What a response means for the statement. */
typedef enum ResponseMeaning
{
	VERDICT_DONE,
	VERDICT_RUNNING,
	VERDICT_FAILED,
	VERDICT_CANCELLED,
	VERDICT_FORGOTTEN, /* its handle leads nowhere */
	VERDICT_TRY_AGAIN,
	VERDICT_GIVE_UP
} ResponseMeaning;

typedef struct Conversation
{
	const Account *account;
	RemoteStatement *submission;
	int partition; /* being fetched, once the statement is done */
	int setbacks;  /* since it last made progress */
	bool repeated; /* the latest submission may not have been the first to arrive */
	int refusals;  /* of the token, in a row */

	/* The latest exchange, which lives in its own memory. */
	MemoryContext memory;
	char *token;
	HttpResponse response;
	Reply *reply;
	bool cancel_deferred;
} Conversation;

static char *
new_request_id(void)
{
	Datum uuid = OidFunctionCall0(F_GEN_RANDOM_UUID);

	return DatumGetCString(DirectFunctionCall1(uuid_out, uuid));
}

static void
append_member(StringInfo json, const char *key, const char *value)
{
	if (value == NULL)
		return;
	appendStringInfo(json, "%s\"%s\":", json->len > 1 ? "," : "", key);
	escape_json(json, value);
}

char *
mm_client_request_body(const Account *account, const char *statement)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfoChar(&json, '{');
	append_member(&json, "statement", statement);
	append_member(&json, "database", account->database);
	append_member(&json, "schema", account->schema);
	append_member(&json, "warehouse", account->warehouse);
	append_member(&json, "role", account->role);
	appendStringInfoString(&json, ",\"parameters\":{\"query_tag\":");
	escape_json(&json, account->query_tag ? account->query_tag : QUERY_TAG);
	appendStringInfoString(&json, "}}");
	return pg_server_to_any(json.data, json.len, PG_UTF8);
}

static HttpResponse
call(const Account *account, const char *token, const char *path, const char *body,
	 long timeout_ms, long grace_ms)
{
	HttpRequest request = {
		.url = psprintf("%s" STATEMENTS_PATH "%s", account->url, path),
		.ca_file = account->ca_file,
		.body = body,
		.timeout_ms = timeout_ms,
		.grace_ms = grace_ms,
	};

	request.headers = list_make5(
		psprintf("Authorization: Bearer %s", token),
		psprintf("X-Snowflake-Authorization-Token-Type: %s", account->token_type),
		"Content-Type: application/json", "Accept: application/json",
		"User-Agent: managed_models/" MM_VERSION);
	return mm_http(&request);
}

/* Submits the statement or, once it has a handle, asks after it. */
static void
exchange(Conversation *talk)
{
	RemoteStatement *submission = talk->submission;
	const char *body = NULL;
	const char *path;
	MemoryContext caller;

	if (submission->handle == NULL && submission->before_submit != NULL)
		submission->before_submit(submission->arg);

	MemoryContextReset(talk->memory);
	caller = MemoryContextSwitchTo(talk->memory);
	talk->token = mm_bearer_token(talk->account);
	if (submission->handle == NULL)
	{
		path = psprintf("?requestId=%s%s&async=true", submission->request_id,
						submission->in_doubt ? "&retry=true" : "");
		body = mm_client_request_body(talk->account, submission->statement);
		talk->repeated = submission->in_doubt;
		submission->in_doubt = true;
	}
	else if (talk->partition == 0)
		path = psprintf("/%s", submission->handle);
	else
		path = psprintf("/%s?partition=%d", submission->handle, talk->partition);

	/* The request may take long, and a catalog MVCC snapshot would hold back vacuum. */
	InvalidateCatalogSnapshotConditionally();
	talk->response =
		call(talk->account, talk->token, path, body,
			 talk->account->request_timeout * 1000L, body ? HANDLE_GRACE_MS : 0);
	talk->cancel_deferred = QueryCancelPending;
	if (talk->cancel_deferred)
		QueryCancelPending = false;
	talk->reply = talk->response.length > 0
					  ? mm_reply_parse(talk->response.body, talk->response.length)
					  : NULL;
	MemoryContextSwitchTo(caller);
}

static bool
has_code(const Reply *reply, const char *code)
{
	return reply != NULL && reply->code != NULL && strcmp(reply->code, code) == 0;
}

/* A status of 200 alone proves nothing: a proxy can answer so. */
static bool
is_result(const Conversation *talk)
{
	const Reply *reply = talk->reply;

	if (reply == NULL || has_code(reply, CODE_RUNNING))
		return false;
	if (reply->sql_state != NULL && strcmp(reply->sql_state, "00000") != 0)
		return false;
	if (talk->submission->wants_rows)
		return reply->has_rows && (talk->partition > 0 || reply->columns != NIL);
	return reply->handle != NULL || reply->sql_state != NULL ||
		   has_code(reply, CODE_SUCCESS);
}

/* A status object need have nothing but its handle. */
static bool
is_still_running(const Reply *reply)
{
	return has_code(reply, CODE_RUNNING) ||
		   (reply != NULL && reply->handle != NULL && !has_code(reply, CODE_THROTTLED));
}

static ResponseMeaning
judge(Conversation *talk)
{
	const Reply *reply = talk->reply;
	bool polled = talk->submission->handle != NULL;
	int status = talk->response.status;

	talk->refusals = status == 401 ? talk->refusals + 1 : 0;
	if (has_code(reply, CODE_CANCELLED))
		return VERDICT_CANCELLED;
	switch (status)
	{
		case 0:
			return talk->response.hopeless ? VERDICT_GIVE_UP : VERDICT_TRY_AGAIN;
		case 200:
			return is_result(talk) ? VERDICT_DONE : VERDICT_TRY_AGAIN;
		case 202:
			if (reply == NULL || talk->partition > 0 ||
				(!polled && reply->handle == NULL))
				return VERDICT_TRY_AGAIN;
			return VERDICT_RUNNING;
		case 307:
		case 308:
			/*
			 * Snowflake now and then redirects to an address of its own network.  Its
			 * drivers repeat the first request, and so the token goes nowhere else.
			 */
			return VERDICT_TRY_AGAIN;
		case 401:
			return talk->refusals > 1 ? VERDICT_GIVE_UP : VERDICT_TRY_AGAIN;
		case 403:
		case 404:
			/*
			 * If an earlier submission may have arrived, a refusal of our credentials
			 * now does not show that the statement never ran.
			 */
			if (!polled && talk->repeated)
				return VERDICT_GIVE_UP;
			break;
		case 408:
			return VERDICT_FAILED;
		case 422:
			return polled && has_code(reply, CODE_UNKNOWN_HANDLE) ? VERDICT_FORGOTTEN
																  : VERDICT_FAILED;
		case 429:
			if (polled && talk->partition == 0 && is_still_running(reply))
				return VERDICT_RUNNING;
			return VERDICT_TRY_AGAIN;
	}
	if (status >= 500)
		return VERDICT_TRY_AGAIN;
	if (status >= 400)
		return polled ? VERDICT_FORGOTTEN : VERDICT_FAILED;
	return VERDICT_GIVE_UP;
}

static void
set_handle(RemoteStatement *submission, const char *handle)
{
	submission->handle = handle ? pstrdup(handle) : NULL;
	if (submission->handle_changed != NULL)
		submission->handle_changed(submission->arg);
}

/* A cancel that came during the exchange is served once the handle is known. */
static ResponseMeaning
take_turn(Conversation *talk)
{
	ResponseMeaning verdict;

	exchange(talk);
	verdict = judge(talk);
	if (verdict == VERDICT_RUNNING && talk->submission->handle == NULL)
		set_handle(talk->submission, talk->reply->handle);
	if (talk->cancel_deferred)
	{
		QueryCancelPending = true;
		InterruptPending = true;
	}
	CHECK_FOR_INTERRUPTS();
	return verdict;
}

/* Doubles from "first" up to "longest", less a random part of up to a half. */
static long
back_off(int round, long first, long longest)
{
	long delay = Min(first << Min(round, 16), longest);

	return pg_prng_uint64_range(&pg_global_prng_state, delay / 2, delay);
}

static long
retry_delay(const Conversation *talk)
{
	return Max(back_off(talk->setbacks - 1, FIRST_RETRY_MS, LONGEST_RETRY_MS),
			   Min(talk->response.retry_after_ms, LONGEST_RETRY_MS));
}

/* False if the caller wants to leave. */
static bool
pause_for(const RemoteStatement *submission, long milliseconds)
{
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), milliseconds);

	InvalidateCatalogSnapshotConditionally();
	while (submission->should_leave == NULL || !submission->should_leave(submission->arg))
	{
		long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), end);

		if (left == 0)
			return true;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 Min(left, 100), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

/* Goes on until there is an outcome, which the latest exchange then explains. */
static Outcome
converse(Conversation *talk)
{
	RemoteStatement *submission = talk->submission;
	int submissions_lost = 0;
	int polls = 0;

	for (talk->setbacks = 0;;)
	{
		long delay = 0;

		switch (take_turn(talk))
		{
			case VERDICT_DONE:
				return OUTCOME_SUCCEEDED;
			case VERDICT_FAILED:
				return OUTCOME_FAILED;
			case VERDICT_CANCELLED:
				return OUTCOME_CANCELLED;
			case VERDICT_GIVE_UP:
				return OUTCOME_UNKNOWN;
			case VERDICT_RUNNING:
				talk->setbacks = 0;
				if (polls++ > 0)
					delay = back_off(polls - 2, FIRST_POLL_MS, LONGEST_POLL_MS);
				break;
			case VERDICT_FORGOTTEN:
				set_handle(submission, NULL);
				if (talk->partition > 0 || ++submissions_lost > 1)
					return OUTCOME_UNKNOWN;
				break;
			case VERDICT_TRY_AGAIN:
				if (++talk->setbacks >= talk->account->max_attempts)
					return OUTCOME_UNKNOWN;
				delay = retry_delay(talk);
				break;
		}
		if (!pause_for(submission, delay))
			return OUTCOME_LEFT;
	}
}

/* A server may quote the request that it refuses. */
static char *
without_token(const char *message, const char *token)
{
	StringInfoData answer;
	const char *found;

	initStringInfo(&answer);
	while ((found = strstr(message, token)) != NULL)
	{
		appendBinaryStringInfo(&answer, message, found - message);
		appendStringInfoString(&answer, "[token]");
		message = found + strlen(token);
	}
	appendStringInfoString(&answer, message);
	return pnstrdup(answer.data,
					pg_mbcliplen(answer.data, answer.len, MAX_MESSAGE_BYTES));
}

static char *
describe_failure(const Conversation *talk)
{
	const Reply *reply = talk->reply;
	int status = talk->response.status;
	StringInfoData text;

	initStringInfo(&text);
	if (status == 0)
		appendStringInfoString(&text, talk->response.error);
	else if (reply == NULL || (!reply->code && !reply->message) ||
			 (status < 300 && !has_code(reply, CODE_CANCELLED)))
		appendStringInfo(&text, "%s reply with HTTP status %d",
						 status < 300 ? "malformed" : "unexplained", status);
	else
	{
		appendStringInfo(&text, "%s (HTTP status %d",
						 reply->message ? reply->message : "no message", status);
		if (reply->sql_state != NULL)
			appendStringInfo(&text, ", SQLSTATE %s", reply->sql_state);
		appendStringInfoChar(&text, ')');
		if (reply->code != NULL)
			return without_token(psprintf("%s: %s", reply->code, text.data), talk->token);
	}
	return without_token(text.data, talk->token);
}

static Answer
failure(const Conversation *talk, Outcome outcome)
{
	Answer answer = {outcome, describe_failure(talk), ERRCODE_CONNECTION_FAILURE};

	if (talk->response.status == 401)
		answer.sqlerrcode = ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION;
	else if (outcome == OUTCOME_FAILED || outcome == OUTCOME_CANCELLED)
		answer.sqlerrcode = ERRCODE_FDW_ERROR;
	answer.not_found =
		has_code(talk->reply, CODE_NO_OBJECT) || has_code(talk->reply, CODE_NO_CONTAINER);
	return answer;
}

static Answer
bad_answer(const char *why)
{
	return (Answer){OUTCOME_UNKNOWN, pstrdup(why), ERRCODE_PROTOCOL_VIOLATION};
}

static List *
copy_strings(const List *strings)
{
	List *copy = NIL;

	foreach_item(char, string, strings)
		copy = lappend(copy, string ? pstrdup(string) : NULL);
	return copy;
}

/* The latest reply is the first partition. */
static Answer
collect_rows(Conversation *talk)
{
	Answer answer = {OUTCOME_SUCCEEDED, .columns = copy_strings(talk->reply->columns)};
	int partitions = talk->reply->partitions;
	int64 total_rows = talk->reply->total_rows;
	size_t bytes = 0;

	if (talk->submission->handle == NULL && talk->reply->handle != NULL)
		set_handle(talk->submission, talk->reply->handle);
	if (has_code(talk->reply, CODE_INCOMPLETE) || partitions > MAX_PARTITIONS)
		return bad_answer("the result is too large");
	if (partitions > 1 && talk->submission->handle == NULL)
		return bad_answer("malformed reply: the result has partitions but no handle");
	for (;;)
	{
		Outcome outcome;

		bytes += talk->response.length;
		if (bytes > MAX_RESULT_BYTES)
			return bad_answer("the result is too large");
		foreach_item(List, row, talk->reply->rows)
		{
			if (list_length(row) != list_length(answer.columns))
				return bad_answer("malformed reply: a row does not match the columns");
			answer.rows = lappend(answer.rows, copy_strings(row));
		}
		if (++talk->partition == partitions)
			break;
		outcome = converse(talk);
		if (outcome != OUTCOME_SUCCEEDED)
			return failure(talk, outcome);
	}
	if (total_rows >= 0 && total_rows != list_length(answer.rows))
		return bad_answer("malformed reply: the rows are not as many as stated");
	return answer;
}

static Answer
run(Conversation *talk)
{
	Outcome outcome = converse(talk);

	if (outcome != OUTCOME_SUCCEEDED)
		return failure(talk, outcome);
	if (!talk->submission->wants_rows)
		return (Answer){outcome};
	if (talk->reply == NULL)
		elog(ERROR, "statement succeeded without a reply");
	return collect_rows(talk);
}

/* One brief try, since the user is waiting; the statement's fate is found out later. */
static void
cancel_remotely(const Account *account, const char *handle)
{
	HOLD_INTERRUPTS();
	(void) call(account, mm_bearer_token(account), psprintf("/%s/cancel", handle), "{}",
				CANCEL_TIMEOUT_MS, 0);
	RESUME_INTERRUPTS();
}

Answer
mm_client_submit(const Account *account, RemoteStatement *submission)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext memory =
		AllocSetContextCreate(caller, "Snowflake exchange", ALLOCSET_DEFAULT_SIZES);
	Conversation talk = {account, submission, .memory = memory};
	Answer answer;

	PG_TRY();
	{
		answer = run(&talk);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (geterrcode() == ERRCODE_QUERY_CANCELED && submission->handle != NULL)
			cancel_remotely(account, submission->handle);
		PG_RE_THROW();
	}
	PG_END_TRY();
	MemoryContextDelete(memory);
	return answer;
}

static Answer
query(const Account *account, const char *statement)
{
	RemoteStatement submission = {statement, new_request_id(), .wants_rows = true};

	return mm_client_submit(account, &submission);
}

static Answer
require_success(const Account *account, const char *statement, Answer answer)
{
	if (answer.outcome != OUTCOME_SUCCEEDED)
		ereport(ERROR, (errcode(answer.sqlerrcode),
						errmsg("could not query target \"%s\": %s", account->target,
							   answer.error),
						errdetail("The statement was: %s", statement)));
	return answer;
}

Answer
mm_client_query(const Account *account, const char *statement)
{
	return require_success(account, statement, query(account, statement));
}

Answer
mm_client_query_if_exists(const Account *account, const char *statement)
{
	Answer answer = query(account, statement);

	return answer.not_found ? answer : require_success(account, statement, answer);
}

Answer
mm_client_try_query(const Account *account, const char *statement)
{
	Answer answer = query(account, statement);

	return answer.outcome == OUTCOME_FAILED ? answer
											: require_success(account, statement, answer);
}

char *
mm_answer_value(const Answer *answer, const List *row, const char *column)
{
	foreach_item(char, name, answer->columns)
	{
		if (pg_strcasecmp(name, column) == 0)
			return list_nth(row, item_index(name));
	}
	return NULL;
}
