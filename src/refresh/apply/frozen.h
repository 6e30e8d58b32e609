/*
 * frozen.h
 *		Keeping a refresh away from frozen rows.
 *
 * A model with frozen rows ends in a linear stage, whose rows depend on no others in its
 * table.  Those that the query gives in the region are dropped on their way there, and
 * those stored in it are passed over.  Earlier stages know nothing of this.
 */
#ifndef MM_FROZEN_H
#define MM_FROZEN_H

#include "refresh/apply/job.h"
#include "refresh/rows/execute.h"

typedef struct Freeze Freeze;

/* NULL, which the rest accept, if nothing is frozen.  The caller has become the model. */
extern Freeze *mm_freeze_begin(const Binding *binding, TimestampTz instant, bool is_new,
							   const Legacy *legacy);

/* Hands on only those computed rows that belong in the table. */
extern const Consumer *mm_freeze_filter(const Freeze *freeze, const Consumer *consumer);

/* Hands on the rows that come from the version before. */
extern void mm_freeze_inherit(const Freeze *freeze, const Consumer *consumer);

/* Whether a stored row is to be passed over. */
extern bool mm_freeze_keeps(const Freeze *freeze, const TupleTableSlot *row);

#endif
