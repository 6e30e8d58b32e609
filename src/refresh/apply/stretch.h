/*
 * stretch.h
 *		Collecting the rows that the sliding rule passes, and replacing them.
 *
 * Rows have the stage's stored columns.  Of a change, only the inputs are set.
 */
#ifndef MM_STRETCH_H
#define MM_STRETCH_H

#include "refresh/apply/output.h"

typedef struct Stretches Stretches;

extern Stretches *mm_stretches_begin(Output *output);

/* Computes the rows that are to be replaced, and writes what differs. */
extern void mm_stretches_finish(Stretches *stretches, QueryEnvironment *environment);

/* The rows that are held were a margin.  Those that follow are another stretch. */
extern void mm_stretch_end(Stretches *stretches);

/* A stored row, whose inputs stay. */
extern void mm_stretch_keep(Stretches *stretches, TupleTableSlot *stored,
							WindowRole role);

/* One that is a margin, unless the next call comes before the stretch ends. */
extern void mm_stretch_hold(Stretches *stretches, TupleTableSlot *stored);
extern void mm_stretch_replace_held(Stretches *stretches);

/* Stored rows and changes that are to be netted, and the end of them. */
extern void mm_stretch_net_stored(Stretches *stretches, TupleTableSlot *stored);
extern void mm_stretch_net_change(Stretches *stretches, const TupleTableSlot *change);
extern void mm_stretch_replace_netted(Stretches *stretches, RowCallback on_each,
									  void *arg);

#endif
