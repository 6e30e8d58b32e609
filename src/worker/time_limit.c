/*
 * time_limit.c
 *		Ending a refresh or a delivery that outlasts managed_models.refresh_timeout.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "worker/time_limit.h"

/* A model's function may catch a cancellation, so it is repeated. */
#define REPEAT_MS 100

int mm_refresh_timeout;

static TimeoutId timer = MAX_TIMEOUTS;
static int limit; /* in milliseconds */
static volatile sig_atomic_t struck;

static void
cancel_refresh(void)
{
	struck = true;
	QueryCancelPending = true;
	InterruptPending = true;
	SetLatch(MyLatch);
}

void
mm_time_limit_start(const char *role_timeout)
{
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, cancel_refresh);
	mm_time_limit_stop(NULL);
	if (role_timeout == NULL || !parse_int(role_timeout, &limit, GUC_UNIT_MS, NULL))
		limit = mm_refresh_timeout;
	if (limit > 0)
		enable_timeout_every(
			timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), limit), REPEAT_MS);
}

void
mm_time_limit_stop(ErrorData *error)
{
	if (limit > 0)
		disable_timeout(timer, false);
	if (!struck)
		return;
	struck = false;
	QueryCancelPending = false;
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		error->message = psprintf(
			"the refresh ran longer than managed_models.refresh_timeout (%d ms)", limit);
}
