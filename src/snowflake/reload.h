/*
 * reload.h
 *		Refreshes of models on Snowflake that Snowflake does not start by itself.
 */
#ifndef MM_SNOWFLAKE_RELOAD_H
#define MM_SNOWFLAKE_RELOAD_H

#include "snowflake/ledger.h"

/*
 * Queues what managed.refresh asks for.  Takes both names as a user passed them,
 * and returns those of the models that will be refreshed, upstream first.
 */
extern List *mm_remote_refresh(Ledger *ledger, const char *model,
							   const char *environment);

/* Whether the cron of a FULL model has come round, and queueing its reload if so. */
extern bool mm_reloads_are_due(void);
extern void mm_reloads_queue(void);

#endif
