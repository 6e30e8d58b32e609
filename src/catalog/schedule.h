/*
 * schedule.h
 *		What the workers read and write in the catalog.
 */
#ifndef MM_CATALOG_SCHEDULE_H
#define MM_CATALOG_SCHEDULE_H

#include "datatype/timestamp.h"

#include "model/model.h"

/* A version that some environment needs, and that is no preview. */
typedef struct LiveVersion
{
	int id;
	char *model;
	ModelKind kind;
	Oid role;		   /* InvalidOid if it has been dropped */
	List *parents;	   /* ids */
	Jsonb *definition; /* of a FULL model only, for its cron */
	int64 target_lag;  /* zero if none, or DOWNSTREAM */
	bool suspended;	   /* by a call, or by failures */
	TimestampTz created_at;
	char *role_timeout; /* the role's own refresh_timeout, if any; not in lists */

	TimestampTz refreshed_at; /* zero until the first refresh */
	int64 last_duration;
	bool reads_sources;
	char *last_error;
	int failures;
} LiveVersion;

/* Upstream first, which is by id. */
extern List *mm_catalog_live_versions(void);

/* NULL if it is not live any more. */
extern LiveVersion *mm_catalog_live_version(int id);

/* The refresh_timeout that ALTER ROLE has set for this database, or NULL. */
extern char *mm_catalog_role_timeout(Oid role);

/* Of every version, live or not. */
extern List *mm_catalog_version_ids(void);

/* The caller holds the version's lock.  Returns whether that suspends the version. */
extern bool mm_catalog_set_failure(int id, const char *error, int failures);

/* The OIDs of the extension's own tables, logs included, that need a vacuum. */
extern List *mm_catalog_bloated_tables(void);

/* Whether this database has a prepared transaction. */
extern bool mm_catalog_has_prepared(void);

/* What ALTER DATABASE, and ALTER ROLE for the workers' user, have set, as one string. */
extern char *mm_catalog_stored_settings(void);

#endif
