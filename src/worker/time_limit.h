/*
 * time_limit.h
 *		Ending a refresh or a delivery that outlasts managed_models.refresh_timeout.
 */
#ifndef MM_TIME_LIMIT_H
#define MM_TIME_LIMIT_H

extern int mm_refresh_timeout;

/* Starts the clock anew, with the role's own limit unless that is NULL. */
extern void mm_time_limit_start(const char *role_timeout);

/* Takes the refresh's error, or NULL, and rewords a cancellation that was ours. */
extern void mm_time_limit_stop(ErrorData *error);

#endif
