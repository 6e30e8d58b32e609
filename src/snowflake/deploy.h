/*
 * deploy.h
 *		Queueing the statements that carry out the lifecycle on Snowflake.
 */
#ifndef MM_SNOWFLAKE_DEPLOY_H
#define MM_SNOWFLAKE_DEPLOY_H

#include "snowflake/ledger.h"
#include "snowflake/lineup.h"

/*
 * Makes the environment's tables and views those of the lineup.  "shifted" has
 * the quoted names of other tables of which something else is asked now.
 */
extern void mm_remote_deploy(Ledger *ledger, const char *environment,
							 const Lineup *lineup, List *shifted);

/* Suspends or resumes the tables so named.  The "resumed" may have stopped by themselves.
 */
extern void mm_remote_adjust(Ledger *ledger, List *shifted, List *resumed);

/* Refreshes a dynamic table, or reloads a plain one. */
extern void mm_remote_load(Ledger *ledger, const Lineup *lineup, Member *member);

/* Drops an object, after whatever was left behind that reads it. */
extern void mm_remote_drop(Ledger *ledger, const RemoteObject *object);

/* The statement that points an environment's view at a table, and the view's name. */
extern OutboxEntry mm_remote_pointer(const Account *account, const char *environment,
									 const ModelSnapshot *snapshot);

#endif
