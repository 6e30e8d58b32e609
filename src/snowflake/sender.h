/*
 * sender.h
 *		Sending what is queued for targets.
 */
#ifndef MM_SENDER_H
#define MM_SENDER_H

/* Whether the worker has anything to send.  Read-only. */
extern bool mm_sender_is_due(void);

/* For the worker, outside any transaction.  Failures are recorded and logged. */
extern void mm_sender_run(void);

/* Warns that what was just queued will wait, if the target is paused. */
extern void mm_sender_warn_if_paused(const char *target);

#endif
