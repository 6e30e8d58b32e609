/*
 * timetable.h
 *		What the workers know about each version beyond its row of progress.
 *
 * It lives in shared memory, so that an idle model stays current without
 * writing WAL.  Losing it costs one probe.  Everything here is about the
 * current database, and needs a transaction.
 */
#ifndef MM_TIMETABLE_H
#define MM_TIMETABLE_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/lwlock.h"

#include "worker/commits.h"

typedef struct Standing
{
	/* The data timestamp in the catalog.  The next refresh voids the rest. */
	TimestampTz refreshed_at;

	TimestampTz current_at; /* the last instant at which it equalled its query */
	CommitMark quiet_mark;	/* it goes on doing so while the database has this mark */
	bool has_changes;		/* a probe has found some, so another would be wasted */

	TimestampTz
		announced_at; /* when a worker told the others of that refresh, if one did */

	/* What a caller of wait_for needs current_at to reach.  No refresh voids this. */
	TimestampTz wanted_at;

	/* After an attempt that came to nothing */
	TimestampTz postponed_at;
	TimestampTz retry_at;
	bool is_slow; /* it took long, or never ended */
	int attempts;
	int failures; /* as the catalog then had it; resume() voids the delay */
} Standing;

extern Size mm_timetable_size(void);
extern void mm_timetable_create(LWLock *lock);

extern Standing mm_timetable_standing(int version_id, TimestampTz refreshed_at);

/* The data timestamp of a refresh that a worker has announced since then, or zero. */
extern TimestampTz mm_timetable_news(int version_id, TimestampTz since);
extern void mm_timetable_announce(int version_id, TimestampTz refreshed_at);

/* Each records news of a version whose standing was read at "refreshed_at". */
extern void mm_timetable_confirm(int version_id, TimestampTz refreshed_at,
								 TimestampTz current_at, CommitMark quiet_mark);
extern void mm_timetable_note_slow(int version_id, TimestampTz refreshed_at,
								   bool is_slow);
extern void mm_timetable_note_changes(int version_id, TimestampTz refreshed_at);
extern void mm_timetable_postpone(int version_id, TimestampTz refreshed_at,
								  TimestampTz retry_at, int failures);

/*
 * For wait_for.  Asking makes the version due, and returns whether that is news.  A
 * failed attempt forgets it, so that nobody who has left goes on causing them.
 */
extern bool mm_timetable_ask(int version_id, TimestampTz instant);

/* Sleeps until then, or less if a version has advanced since they were counted. */
extern uint64 mm_timetable_advances(void);
extern void mm_timetable_await_advance(uint64 counted, TimestampTz until);

/*
 * Succeeds, for one worker, if the chore was last begun at least "interval" ago.
 * Delaying it makes it count as begun at that later time.
 */
extern bool mm_timetable_claim_chore(int chore, int64 interval);
extern void mm_timetable_delay_chore(int chore, TimestampTz begun_at);

/* Forgets all versions but these. */
extern void mm_timetable_keep_versions(const List *ids);

/* For the launcher; they need no transaction. */
extern void mm_timetable_confirm_quiet(Oid database, CommitMark mark,
									   TimestampTz current_at);
extern void mm_timetable_forget_database(Oid database);

#endif
