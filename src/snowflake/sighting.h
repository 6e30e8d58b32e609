/*
 * sighting.h
 *		What an account says of its dynamic tables.
 */
#ifndef MM_SIGHTING_H
#define MM_SIGHTING_H

#include "datatype/timestamp.h"

#include "snowflake/client/account.h"

/* A dynamic table as Snowflake describes it. */
typedef struct Sighting
{
	const char *name; /* quoted, as in the ledger */
	const char *target_lag;
	const char *warehouse;
	const char *refresh_mode;
	const char *cluster_by; /* empty for none; NULL if SHOW does not say */
	bool suspended;
	TimestampTz data_timestamp;
	const char *last_error; /* since that timestamp */
	TimestampTz failed_at;
} Sighting;

/* Of the schemas in which these RemoteNames are, in any database.  It is logged in. */
extern List *mm_sightings(const Account *account, const List *names);

/* NULL if there is none of that quoted name. */
extern Sighting *mm_find_sighting(const List *sightings, const char *name);

/* Raises an error if the role does not see the schema either. */
extern bool mm_table_is_absent(const Account *account, const RemoteName *name);

#endif
