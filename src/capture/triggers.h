/*
 * triggers.h
 *		The triggers on a captured table.
 */
#ifndef MM_TRIGGERS_H
#define MM_TRIGGERS_H

#include "utils/reltrigger.h"
#include "utils/snapshot.h"

/* Replacing a trigger needs no more than this, and dropping one does. */
#define CAPTURE_LOCK ShareRowExclusiveLock

extern Oid mm_trigger_function(void);
extern bool mm_trigger_is_ours(const Trigger *trigger);

/*
 * Zero unless all of them are there and always fire.  Otherwise a number that is
 * never the same again once one has been touched.  Without an MVCC snapshot, it reads
 * the catalogs as they now stand.
 */
extern uint64 mm_triggers_state(Oid relid, Snapshot snapshot);

/* The same for many tables, whose OIDs ascend, in one scan. */
extern void mm_triggers_states(const Oid *relids, int count, Snapshot snapshot,
							   uint64 *states);

/* The caller holds CAPTURE_LOCK for the first, AccessExclusiveLock for the second. */
extern void mm_triggers_create(Oid relid);
extern void mm_triggers_drop(Oid relid);

#endif
