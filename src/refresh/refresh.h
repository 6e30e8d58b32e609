/*
 * refresh.h
 *		Bringing versions up to date.
 */
#ifndef MM_REFRESH_H
#define MM_REFRESH_H

#include "catalog/versions.h"
#include "query/analysis.h"

typedef struct RefreshRequest
{
	List *versions; /* ids */
	RefreshTrigger trigger;
	bool force_full;	/* for those versions, not for their upstream */
	bool requires_role; /* the caller must be a member of their roles */

	/*
	 * Zero refreshes the managed upstream too, at the same instant.  Otherwise
	 * the caller vouches that the versions read only models, all of which stand
	 * at this data timestamp and stay locked until after_mvcc_snapshot is called.
	 */
	TimestampTz upstream_at;

	/* Optional */
	List *legacies; /* Legacies for some of those versions, which are then loaded */
	int64
		*differences; /* gets the rows by which the versions differ from their queries */
	bool (*is_wanted)(void *arg); /* asked once the locks are held */
	void (*after_mvcc_snapshot)(void *arg);
	void (*before_version)(const Version *version, void *arg);
	void *arg;

	/* Set as the work goes, so that an error can be blamed on a version. */
	volatile int current_version;
	volatile bool binding; /* still resolving sources and rights, not yet running */
	List *volatile failed_audits; /* the AuditResults, if they are what it failed for */

	bool abandoned; /* set if it was no longer wanted: nothing is done or left locked */
} RefreshRequest;

/*
 * Refreshes in the caller's transaction, which must be READ COMMITTED, under one
 * MVCC snapshot.  Creates the relation of any version that has none, a VIEW's too.
 * A preview or a FULL model is loaded only if named, or empty so far; on
 * creation, an ON_SCHEDULE model only if a loaded one reads it.  Records
 * progress and history, clears any failure, and returns a HistoryEntry for each
 * table, upstream first.  A failure is raised, not recorded.
 */
extern List *mm_refresh(RefreshRequest *request);

/*
 * Whether the version's own inputs are, under the active MVCC snapshot, just as its
 * last refresh left them, and the time up to mm_instant() has changed no row.
 * For a VIEW, whether its names still mean the same.
 * Writes nothing and waits for no lock; false in any doubt.  It raises what
 * analysing the query raises.  Sets "reads_clock" if time alone can change the answer.
 */
extern bool mm_refresh_is_current(const Version *version, bool *reads_clock);

/* How a model would be maintained. */
typedef struct Forecast
{
	bool incremental;
	char *reason;		   /* why not */
	List *missing_indexes; /* CREATE INDEX statements */
} Forecast;

/*
 * For a MANAGED model, whose parents may be placeholders.  The caller has become
 * the model.  Refuses a query that its role may not run, or that cannot be
 * INCREMENTAL as declared.
 */
extern Forecast mm_refresh_forecast(const Model *model, const Analysis *analysis);

/* Drops the stages and the retained changes of a version, before its table goes. */
extern void mm_refresh_drop_state(const Version *version);

extern void mm_require_read_committed(const char *doing);

/* Queues managed.refresh for a target, and returns the names of the models concerned. */
extern List *(*mm_remote_refresh_hook)(const char *target, const char *model,
									   const char *environment);

#endif
