/*
 * review.h
 *		A plan against what a target has, and against what Snowflake allows.
 *
 * None of this uses the network or writes.
 */
#ifndef MM_SNOWFLAKE_REVIEW_H
#define MM_SNOWFLAKE_REVIEW_H

#include "plan/plan.h"
#include "snowflake/ledger.h"
#include "snowflake/lineup.h"

/* A plan's target_state. */
typedef struct RemotePlan
{
	const Ledger *ledger;
	Lineup *lineup;
	List *audits; /* RemoteAudits */
} RemotePlan;

/* The methods of these names; see plan.h. */
extern void mm_remote_survey(DeploymentPlan *plan);
extern void mm_remote_check(DeploymentPlan *plan);

#endif
