/*
 * job.h
 *		What the methods know of the refresh of one version.
 */
#ifndef MM_JOB_H
#define MM_JOB_H

#include "refresh/binding/legacy.h"
#include "refresh/binding/members.h"
#include "refresh/rows/rowset.h"
#include "refresh/rows/writer.h"

typedef struct Job
{
	Version *version;
	Model *model;
	bool force_full;
	Legacy *legacy; /* optional */

	/* Set by mm_job_prepare */
	Summary last;  /* of the previous refresh */
	Summary ready; /* of the binding that capture and storage were made ready for */
	List *sources; /* the OIDs of that binding's, which are locked */
	bool is_new;   /* no rows have been stored in the version's table yet */

	/* While it runs */
	Binding *binding;
	HistoryEntry *outcome;
	List *changed_tables; /* the OIDs of the members with changes pending */
	List *reads;
	RowSet *arrivals; /* optional: collects the rows added to the version's table */
	double full_cost; /* if AUTO chose to maintain it: what it is not to exceed, in ms */
} Job;

#endif
