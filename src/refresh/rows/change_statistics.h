/*
 * change_statistics.h
 *		Telling the planner how many different values a change holds.
 */
#ifndef MM_CHANGE_STATISTICS_H
#define MM_CHANGE_STATISTICS_H

#include "access/htup.h"
#include "utils/queryenvironment.h"

/* A row of pg_statistic for one column of a published RowSet, from its first rows. */
extern HeapTuple mm_change_statistics(EphemeralNamedRelation change, AttrNumber column);

#endif
