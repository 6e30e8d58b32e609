/*
 * grants.h
 *		A model's grants, on the view that an environment has on Snowflake.
 */
#ifndef MM_SNOWFLAKE_GRANTS_H
#define MM_SNOWFLAKE_GRANTS_H

#include "catalog/snapshots.h"
#include "snowflake/ledger.h"

extern bool mm_remote_grants_are_sent(const RemoteObject *view, const Model *model);

/* The first goes before the view moves, and the second after. */
extern void mm_remote_revoke(Ledger *ledger, const RemoteObject *view,
							 const ModelSnapshot *snapshot);
extern void mm_remote_grant(Ledger *ledger, const RemoteObject *view,
							const ModelSnapshot *snapshot);

#endif
