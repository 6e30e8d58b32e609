/*
 * running.h
 *		A sliding stage's running totals, followed row by row to see how far a change
 *goes.
 */
#ifndef MM_RUNNING_H
#define MM_RUNNING_H

#include "refresh/apply/output.h"

typedef struct RunningTotals RunningTotals;

extern RunningTotals *mm_running_begin(const Output *output);

/* They become those of a stored row, or with NULL those of no row. */
extern void mm_running_resume(RunningTotals *totals, const TupleTableSlot *stored);

/* A RowCallback for each row of a peer group, and the end of that. */
extern void mm_running_add(Datum *values, bool *nulls, void *arg);
extern void mm_running_end_group(RunningTotals *totals);

/* Whether the rows after this stored one can keep theirs. */
extern bool mm_running_agree(const RunningTotals *totals, const TupleTableSlot *stored);

#endif
