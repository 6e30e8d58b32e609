/*
 * time_limit.h
 *		Ending a scheduled refresh that outlasts managed_models.refresh_timeout.
 */
#ifndef MM_TIME_LIMIT_H
#define MM_TIME_LIMIT_H

#include "catalog/schedule.h"

extern int mm_refresh_timeout;

/* Starts the clock anew, with the limit of this version's role. */
extern void mm_time_limit_start(const LiveVersion *version);

/* Takes the refresh's error, or NULL, and rewords a cancellation that was ours. */
extern void mm_time_limit_stop(ErrorData *error);

#endif
