/*
 * outbox.h
 *		The statements queued for targets, and what became of them.
 */
#ifndef MM_OUTBOX_H
#define MM_OUTBOX_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* What a statement does to its object. */
typedef enum Effect
{
	EFFECT_NONE,
	EFFECT_CREATE,
	EFFECT_ALTER_PARTLY, /* all but the last statement of a change of properties */
	EFFECT_ALTER,
	EFFECT_SUSPEND,
	EFFECT_RESUME,
	EFFECT_LOAD,
	EFFECT_DROP
} Effect;

/* A row of managed_internal.outbox, whose definition explains the fields. */
typedef struct OutboxEntry
{
	const char *model;
	const char *statement;
	List *needs; /* ids */
	const char *queued_by;
	TimestampTz queued_at;
	int id;
	const char *warehouse;
	const char *query_tag;
	const char *fallback;
	const char *audit;

	Effect effect;
	const char *object;
	const char *environment;
	const char *version;
	List *reads;
	Jsonb *definition;
	int64 target_lag;
	int snapshot_id;
	bool preview;

	bool pending;
	bool submitted;
	const char *request_id;
	char *handle;
	const char *error;
} OutboxEntry;

/* Sets the id. */
extern void mm_outbox_add(const char *target, OutboxEntry *entry);

/*
 * For each object, the latest entry of each effect that has succeeded at this
 * destination or, if "with_pending", is still to be sent.  In the order of ids.
 */
extern List *mm_outbox_effects(const char *target, const char *destination,
							   bool with_pending);

/* The same, pending ones too, of an object, all that has read it, and moving views. */
extern List *mm_outbox_effects_around(const char *target, const char *destination,
									  const char *object);

/* The entry to send next, or NULL.  Cancels those whose needs cannot be met. */
extern OutboxEntry *mm_outbox_next(const char *target);

/* Counts an attempt, and stores the statement as it is about to go. */
extern void mm_outbox_note_submission(int id, const char *statement);
extern void mm_outbox_note_handle(int id, const char *handle);

/* Leaves it pending, and makes the worker wait the longer the more it was tried. */
extern void mm_outbox_postpone(int id, const char *error, bool count_attempt);

/* For one that is known to have had no effect: the next attempt is a new request. */
extern void mm_outbox_renew(int id);

/* For one that was refused: the next attempt is a new request, with its fallback. */
extern void mm_outbox_fall_back(int id);

/* Whether another role has queued something that is still to be sent. */
extern bool mm_outbox_others_wait(const char *target, const char *role);

extern void mm_outbox_succeed(int id, const char *destination);

/* Also cancels every entry that needs it, however indirectly. */
extern void mm_outbox_fail(const char *target, int id, const char *error);

/*
 * The first failure not yet reported that came after "since" or after the last
 * statement was queued, or NULL.  All of them count as reported from now on.
 */
extern OutboxEntry *mm_outbox_take_failure(const char *target, TimestampTz since);

/* Forgets old entries that no longer say anything about the target. */
extern void mm_outbox_prune(const char *target);

/* The targets to which this database may send, and whose next entry is due. */
extern List *mm_outbox_due_targets(const char *identity);

/* A FULL model's table on a target to which this database may send. */
typedef struct FullTable
{
	char *target;
	char *environment; /* one that points at it */
	Jsonb *definition;
	OutboxEntry *last_load; /* or its creation */
} FullTable;

/* Those that are in use, and neither suspended nor being loaded.  Upstream first. */
extern List *mm_outbox_full_tables(const char *identity);

/* Who may send to a target.  Unless "replace", an earlier sender stays. */
extern void mm_outbox_set_sender(const char *target, const char *identity, bool replace);
extern bool mm_outbox_is_paused(const char *target, const char *identity);

#endif
