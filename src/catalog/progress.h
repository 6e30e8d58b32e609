/*
 * progress.h
 *		Recording how far a version has been refreshed.
 */
#ifndef MM_PROGRESS_H
#define MM_PROGRESS_H

#include "catalog/versions.h"

typedef struct Progress
{
	const char *frontier;
	const char *binding;
	const char *refusal; /* why it is not incremental, or NULL */
	List *sources;		 /* the OIDs of the tables that it read, those of models apart */
} Progress;

/* For a refresh that succeeded. */
extern void mm_catalog_record_progress(const Progress *progress,
									   const HistoryEntry *outcome);

/* For a table that is left empty for now; "refusal" is NULL if it is incremental. */
extern void mm_catalog_record_deferral(int version_id, const char *refusal);

/* The earliest instant that the retained changes reach back to, or zero. */
extern TimestampTz mm_catalog_retained_since(int version_id);
extern void mm_catalog_set_retained_since(int version_id, TimestampTz since);

#endif
