/*
 * deploy.h
 *		Queueing the statements that carry out the lifecycle on Snowflake.
 */
#ifndef MM_SNOWFLAKE_DEPLOY_H
#define MM_SNOWFLAKE_DEPLOY_H

#include "snowflake/ledger.h"
#include "snowflake/lineup.h"

/*
 * Makes the environment's tables and views those of the lineup, if the RemoteAudits
 * pass.  "shifted" has the quoted names of other tables of which something else is
 * asked now.
 */
extern void mm_remote_deploy(Ledger *ledger, const char *environment,
							 const Lineup *lineup, List *audits, List *shifted);

/* Suspends or resumes the tables so named.  The "resumed" may have stopped by themselves.
 */
extern void mm_remote_adjust(Ledger *ledger, List *shifted, List *resumed);

/* Builds a version's table or view again, from the query that it was first sent. */
extern void mm_remote_rebuild(Ledger *ledger, const RemoteObject *object,
							  const RemoteTable *table);

/* Drops an object, after whatever was left behind that reads it. */
extern void mm_remote_drop(Ledger *ledger, const RemoteObject *object);

/* The statement that points an environment's view at a table, and the view's name. */
extern OutboxEntry mm_remote_pointer(const Account *account, const char *environment,
									 const ModelSnapshot *snapshot);

#endif
