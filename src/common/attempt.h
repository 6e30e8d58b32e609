/*
 * attempt.h
 *		Running code that may fail, in a subtransaction.
 */
#ifndef MM_ATTEMPT_H
#define MM_ATTEMPT_H

/*
 * Returns NULL, or the error that "work" raised, with its effects undone.  It
 * runs in the caller's memory context.  A cancellation is raised, not returned.
 */
extern ErrorData *mm_attempt(void (*work)(void *arg), void *arg);

/* The same, but undone even if it succeeds, which lets go of the locks that it took. */
extern ErrorData *mm_rehearse(void (*work)(void *arg), void *arg);

#endif
