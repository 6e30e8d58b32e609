/*
 * versions.h
 *		Reading versions, and recording their refreshes.
 */
#ifndef MM_VERSIONS_H
#define MM_VERSIONS_H

#include "datatype/timestamp.h"

#include "model/model.h"

/* A row of managed_internal.versions with its row of progress. */
typedef struct Version
{
	int id;
	char *model;
	char *version;
	bool preview;
	ModelKind kind;
	char *relation;	   /* unquoted, in DATA_SCHEMA */
	List *parents;	   /* ids */
	Jsonb *definition; /* for mm_model_from_jsonb */

	char *frontier;
	char *binding;
	TimestampTz data_timestamp; /* zero until the first refresh */
	bool began_empty;			/* its table was deployed before that refresh */
} Version;

/* What started a refresh. */
typedef enum RefreshTrigger
{
	REFRESH_ON_CREATION,
	REFRESH_ON_SCHEDULE,
	REFRESH_ON_DEMAND
} RefreshTrigger;

/* What a refresh did. */
typedef enum RefreshAction
{
	ACTION_NONE = 0, /* it failed */
	ACTION_NO_DATA,
	ACTION_INCREMENTAL,
	ACTION_FULL,
	ACTION_REINITIALIZE
} RefreshAction;

/* A row of managed_internal.history. */
typedef struct HistoryEntry
{
	int version_id;
	const char *model; /* not stored */
	RefreshTrigger trigger;
	RefreshAction action;
	const char *state;
	const char *reason;
	TimestampTz data_timestamp;
	TimestampTz started_at;
	int64 duration; /* microseconds */
	int64 rows_inserted;
	int64 rows_deleted;
	const char *error;
} HistoryEntry;

/* NULL if there is no such version. */
extern Version *mm_catalog_version(int id);

/* As SQL shows it; NULL for ACTION_NONE. */
extern const char *mm_action_name(RefreshAction action);

extern void mm_catalog_add_history(const HistoryEntry *entry);

#endif
