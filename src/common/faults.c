/*
 * faults.c
 *		Checking many models, and reporting all that are broken in one error.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/attempt.h"
#include "common/faults.h"
#include "common/lists.h"

/* These would only repeat themselves for every other model. */
static bool
is_circumstance(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_TRANSACTION_ROLLBACK ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
}

bool
mm_faults_check(List **faults, void (*check)(void *arg), void *arg)
{
	ErrorData *error = mm_attempt(check, arg);

	if (error == NULL)
		return true;
	if (is_circumstance(error))
		ReThrowError(error);
	*faults = lappend(*faults, error);
	return false;
}

/* Where the message does not name the model, the innermost context does. */
static void
describe(StringInfo out, const ErrorData *error)
{
	appendStringInfo(out, "\n%s", error->message);
	if (error->context != NULL && strstr(error->message, "model \"") == NULL &&
		strstr(error->message, "file \"") == NULL)
		appendStringInfo(out, " (%.*s)", (int) strcspn(error->context, "\n"),
						 error->context);
	if (error->detail != NULL)
		appendStringInfo(out, "\n  %s", error->detail);
	if (error->hint != NULL)
		appendStringInfo(out, "\n  %s", error->hint);
}

void
mm_faults_raise(List *faults)
{
	int others = list_length(faults) - 1;
	ErrorData *first;
	StringInfoData detail;

	if (faults == NIL)
		return;
	first = linitial(faults);
	if (others == 0)
		ReThrowError(first);

	initStringInfo(&detail);
	if (first->detail != NULL)
		appendStringInfo(&detail, "%s\n", first->detail);
	appendStringInfo(&detail,
					 ngettext("%d other model is broken too:",
							  "%d other models are broken too:", others),
					 others);
	foreach_item(ErrorData, error, list_delete_first(faults))
		describe(&detail, error);
	first->detail = detail.data;
	ReThrowError(first);
}
