/*
 * instant.h
 *		The instant of a refresh, which is what the clock reads in a model's query.
 */
#ifndef MM_INSTANT_H
#define MM_INSTANT_H

#include "datatype/timestamp.h"
#include "nodes/nodes.h"

extern void mm_instant_init(void);

/* The time to give a refresh that starts now: the real one, unless a test has set it. */
extern TimestampTz mm_choose_instant(void);

/* Holds until the GUC level that it returns is closed, in parallel workers too. */
extern int mm_instant_begin(TimestampTz instant);

/* That instant; outside a refresh, the start of the transaction. */
extern TimestampTz mm_instant(void);

/*
 * A copy of a query or an expression in which now(), current_date and their kin read
 * mm_instant(), through a call of managed_internal.data_timestamp().
 */
extern Node *mm_read_instant(const void *tree);

/* Whether it is that call; and whether an expression has one. */
extern bool mm_is_instant(const Node *node);
extern bool mm_reads_instant(const void *expression);

/* A copy with a constant in the place of each such call. */
extern Node *mm_at_instant(const void *expression, TimestampTz instant);

#endif
