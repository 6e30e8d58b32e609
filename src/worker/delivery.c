/*
 * delivery.c
 *		Keeping the destinations of feeds up to date.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/timestamp.h"

#include "catalog/schedule.h"
#include "common/lists.h"
#include "feed/destination.h"
#include "worker/delivery.h"
#include "worker/pool.h"
#include "worker/session.h"
#include "worker/time_limit.h"

/* A failed delivery rests this many times as long as it took, within these bounds. */
#define REST_FACTOR 10
#define MIN_REST MILLISECONDS(200)
#define MAX_REST SECONDS(30)

/* How long others may hold locks in the way before health() says so. */
#define CONTENTION_GRACE SECONDS(2)

static void
deliver(void *arg)
{
	const Feed *feed = arg;

	mm_session_limit_lock_waits(BRIEF_LOCK_WAIT);
	mm_time_limit_start(mm_catalog_role_timeout(get_role_oid(feed->role, false)));
	mm_destination_deliver(feed);
}

/*
 * A row that somebody has put in the destination by hand would be in the way for ever.
 * So after an error, the next attempt compares the whole table.
 */
static void
record_setback(Feed *feed, const ErrorData *error, TimestampTz started_at)
{
	TimestampTz now = GetCurrentTimestamp();
	bool contended = mm_error_is_contention(error);
	int64 rest = Min(Max((now - started_at) * REST_FACTOR, MIN_REST), MAX_REST);

	feed->retry_at = now + (contended ? MIN_REST : rest);
	mm_catalog_record_setback(
		feed->id, &(Setback){.error = error->message,
							 .failing_from = contended ? now + CONTENTION_GRACE : now,
							 .retry_at = feed->retry_at,
							 .distrusts_destination = !contended});
}

static void
attempt_delivery(Feed *feed)
{
	TimestampTz started_at = GetCurrentTimestamp();
	ErrorData *error;

	(void) mm_pool_begin_job(get_role_oid(feed->role, true), false);
	pgstat_report_activity(STATE_RUNNING, psprintf("deliver feed %s", feed->name));
	error = mm_session_attempt(deliver, feed);
	mm_time_limit_stop(error);
	mm_pool_end_job();
	feed->retry_at = DT_NOEND;
	if (error != NULL)
		record_setback(feed, error, started_at);

	/* The destination's triggers may have taken advisory locks. */
	LockReleaseSession(USER_LOCKMETHOD);
}

/* Another worker that has the feed may have read it before its latest rows came. */
static void
deliver_if_free(Feed *feed)
{
	mm_session_begin();
	if (mm_catalog_lock_cursor(feed->id, false))
		attempt_delivery(feed);
	else
		feed->retry_at = GetCurrentTimestamp() + MIN_REST;
	mm_session_commit();
}

TimestampTz
mm_deliver_due_feeds(void)
{
	TimestampTz next = DT_NOEND;
	List *due;

	mm_session_begin();
	due = mm_catalog_due_feeds();
	mm_session_commit();
	foreach_item(Feed, feed, due)
	{
		if (feed->retry_at <= GetCurrentTimestamp())
			deliver_if_free(feed);
		next = Min(next, feed->retry_at);
	}
	return next;
}
