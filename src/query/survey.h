/*
 * survey.h
 *		What the result of a query depends on, and whether we can follow it.
 */
#ifndef MM_SURVEY_H
#define MM_SURVEY_H

#include "storage/lockdefs.h"

#include "query/analysis.h"

/* A table that the query reads, with its descendants unless it says ONLY. */
typedef struct Source
{
	Oid relid;
	bool inherited;
	Bitmapset *columns; /* attribute numbers */
	List *members;		/* OIDs of the tables that hold its rows */
} Source;

typedef struct Survey
{
	Query *query; /* with views inlined */
	List *sources;
	List *relations; /* OIDs of all whose alteration could change this survey */

	bool reads_clock;
	bool has_own_types; /* not only built-in ones */

	/* Differs whenever DDL has changed what the query means, members apart. */
	StringInfoData signature;
	List *assumptions; /* the parts that can change under our locks; see signature.c */

	/* Why the result can change with no write that capture would see, or NULL. */
	char *untracked;

	/* Why it cannot be maintained from the changes, or NULL.  Covers the above. */
	char *refusal;
} Survey;

/*
 * Raises an error if the current user may not read what the query names.
 * Leaves every source locked.
 */
extern Survey *mm_survey(const Analysis *analysis);

/*
 * With NoLock the partitions that hold rows are left unlocked, and only an invalidation
 * of "relations" tells that one has been altered.
 */
extern Survey *mm_survey_locking(const Analysis *analysis, LOCKMODE partitions);

/* The tables that hold the rows of a source now. */
extern List *mm_source_members(Oid relid, bool inherited);

extern bool mm_is_model_table(Oid relid);

#endif
