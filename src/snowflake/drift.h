/*
 * drift.h
 *		A target's dynamic tables as they are, beside what they should be.
 */
#ifndef MM_DRIFT_H
#define MM_DRIFT_H

#include "snowflake/sighting.h"
#include "snowflake/wanted.h"

/* Of a table that is both in the ledger and on the account. */
typedef struct Deviation
{
	const char *description;
	const char *remedy; /* what follows the name in ALTER DYNAMIC TABLE */
	bool loosens_lag;	/* which Snowflake allows only after those of its readers */
} Deviation;

/* Any of the three descriptions may be missing. */
typedef struct Finding
{
	const char *name;
	const WantedTable *wanted;
	const RemoteObject *object;
	const Sighting *sighting;

	/* What it should be, if the ledger has it */
	RemoteTable table;
	bool suspended;
	List *deviations;
} Finding;

/*
 * Asks the account as the current user.  Wanted tables come first, upstream first;
 * then superseded ones, then those of nobody we know.
 */
extern List *mm_findings(Account *account);

#endif
