/*
 * uniqueness.h
 *		Writing to a table that a user has given a unique or an exclusion index.
 *
 * If two rows swap their values, the table is unique before and after, but not in
 *between. So a row that brings a new value to such an index is held back until all that
 *go have gone.
 */
#ifndef MM_UNIQUENESS_H
#define MM_UNIQUENESS_H

#include "nodes/execnodes.h"

typedef struct Latecomers Latecomers;

/* For a table whose indexes are open.  NULL if it has no such index. */
extern Latecomers *mm_latecomers_begin(const ResultRelInfo *target);

/* Whether an update changes a column that such an index reads. */
extern bool mm_latecomers_include(const Latecomers *latecomers, TupleTableSlot *old,
								  TupleTableSlot *new);

extern void mm_latecomers_add(Latecomers *latecomers, TupleTableSlot *row);

/* Inserts them, through a slot of the table's own kind. */
extern void mm_latecomers_finish(Latecomers *latecomers, ResultRelInfo *target,
								 EState *executor, TupleTableSlot *row);

#endif
