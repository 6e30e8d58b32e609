/*
 * sender.h
 *		Sending what is queued for targets.
 */
#ifndef MM_SENDER_H
#define MM_SENDER_H

#include "snowflake/ledger.h"

/* Whether the worker has anything to send.  Read-only. */
extern bool mm_sender_is_due(void);

/* For the worker, outside any transaction.  Failures are recorded and logged. */
extern void mm_sender_run(void);

/* Has what the ledger queued sent after commit, or warns that the target is paused. */
extern void mm_sender_announce(const Ledger *ledger);

#endif
