/*
 * session.h
 *		A worker's connection and its transactions.
 */
#ifndef MM_SESSION_H
#define MM_SESSION_H

#include "postmaster/bgworker.h"

/* Describes a process of this library; "role" is launcher, worker or sender. */
extern BackgroundWorker mm_session_describe(const char *role, const char *function);

/* Joins the pool and connects.  Takes the argument of the process's main function. */
extern void mm_session_start(Datum slot);

/* The last step of that, for the launcher. */
extern void mm_session_fix_settings(void);

/* Both leave the memory context as it is, so what is allocated outlives the commit. */
extern void mm_session_begin(void);
extern void mm_session_commit(void);

/* A worker that waits for one model's lock keeps all the others waiting. */
#define BRIEF_LOCK_WAIT "50ms"

/* Until the end of the transaction. */
extern void mm_session_limit_lock_waits(const char *timeout);

/* As mm_attempt and mm_rehearse, but a cancellation is returned like any other error. */
extern ErrorData *mm_session_attempt(void (*work)(void *arg), void *arg);
extern ErrorData *mm_session_rehearse(void (*work)(void *arg), void *arg);

/* Whether the error only says that somebody else was in the way. */
extern bool mm_error_is_contention(const ErrorData *error);

extern void mm_session_reload_settings(void);

#endif
