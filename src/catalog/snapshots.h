/*
 * snapshots.h
 *		Snapshots, and what the environments ask of their versions.
 *
 * A target is the name of a foreign server, or LOCAL_TARGET.
 */
#ifndef MM_SNAPSHOTS_H
#define MM_SNAPSHOTS_H

#include "model/model.h"

#define LOCAL_TARGET ""

/* A snapshot: a frozen definition.  The type Snapshot is PostgreSQL's MVCC snapshot. */
typedef struct ModelSnapshot
{
	int id; /* zero until it is stored */
	Model *model;
	char *fingerprint;
	char *version; /* names the physical table; a preview has one of its own */
	bool preview;
	List *parents; /* names of models, EXTERNAL ones apart */
	List *parent_versions;
	int depth; /* greater than any parent's */

	bool suspended; /* if it was read through a pointer, whether that is */
} ModelSnapshot;

/* What the environments that point at a version ask of it together. */
typedef struct Demand
{
	char *version;
	bool preview;
	int snapshot_id;  /* whose properties are in force: prod's, if it is there */
	int64 target_lag; /* the tightest, in microseconds; zero if none or DOWNSTREAM */
	bool suspended;	  /* all of them ask for it */
} Demand;

/* Lists of ModelSnapshots come upstream first; missing ids are left out. */
extern List *mm_catalog_snapshots(List *ids);
extern List *mm_catalog_pointed_snapshots(const char *target, const char *environment);

/* Those to which nothing has pointed for "ttl" microseconds. */
extern List *mm_catalog_released_snapshots(const char *target, int64 ttl);

/* Whether the target has a snapshot of this version, other than this one. */
extern bool mm_catalog_version_is_known(const char *target,
										const ModelSnapshot *snapshot);

/* The name of a model that has a snapshot which reads this version, or NULL. */
extern char *mm_catalog_version_reader(const char *target, const ModelSnapshot *snapshot);

/* Sets the id, which is that of an equal snapshot if there is one. */
extern void mm_catalog_store_snapshot(const char *target, ModelSnapshot *snapshot);
extern void mm_catalog_delete_snapshot(int id);

/* Starts or stops the clock of each snapshot, after pointers have moved. */
extern void mm_catalog_release_snapshots(const char *target);

extern List *mm_catalog_demands(const char *target);

/* The names of the targets to which anything is deployed. */
extern List *mm_catalog_targets(void);

#endif
