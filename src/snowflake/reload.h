/*
 * reload.h
 *		Refreshes of models on Snowflake that Snowflake does not start by itself.
 */
#ifndef MM_SNOWFLAKE_RELOAD_H
#define MM_SNOWFLAKE_RELOAD_H

#include "snowflake/ledger.h"

/*
 * Refreshes a dynamic table, or reloads a plain one with the query that built it.
 * "model" has the properties in force; "fallback" is the entry's, and may be NULL.
 */
extern void mm_remote_load(Ledger *ledger, RemoteObject *table, const Model *model,
						   const char *fallback);

/*
 * Before anything but a dynamic table reads the objects so named.  Such a reader does
 * not make a DOWNSTREAM table refresh, and cannot read one that has never refreshed.
 */
extern void mm_remote_catch_up(Ledger *ledger, const List *names);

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
