/*
 * target.h
 *		Snowflake as a target of deployments.
 */
#ifndef MM_SNOWFLAKE_TARGET_H
#define MM_SNOWFLAKE_TARGET_H

/* Registers it with plans, refreshes and the worker. */
extern void mm_snowflake_init(void);

#endif
