/*
 * ordered.h
 *		Stages that go by the order of a group, so as not to read all of it.
 *
 * Each function that makes a stage returns NULL if its method does not apply, or if the
 * groups are too small to need it.
 */
#ifndef MM_ORDERED_H
#define MM_ORDERED_H

#include "delta/algebra/order.h"
#include "delta/cut/cut.h"

/* choice.c */

/* What an earlier Program chose here, if there was one; otherwise what is preferred. */
extern bool mm_keep_choice(Program *program, bool preferred);

/* Whether an operator's linear rows are worth storing in order, and can be. */
extern bool mm_should_store_in_order(Program *program, const Atom *atom);

/* leading.c */

/* One of the quals keeps only the ranks up to "most" in this column of a window. */
typedef struct RankBound
{
	int column; /* 0 if none does */
	int64 most;
} RankBound;

extern RankBound mm_rank_bound(const Atom *atom, List *quals);
extern void mm_apply_rank_bound(Stage *stage, RankBound bound);

/* For LIMIT, DISTINCT ON, or a window whose rank is bounded; the rows are linear. */
extern Stage *mm_leading_stage(Program *program, Atom *atom, RankBound bound);

/* percentile.c: for an aggregate whose rows are linear; and as mm_lay_out_slide */
extern Stage *mm_percentile_stage(Program *program, Atom *atom);
extern void mm_lay_out_bookmark(Program *program, Stage *stage);

/* reach.c */

/* Widens the slide's reach to the call's.  False if that is the whole partition. */
extern bool mm_add_reach(Slide *slide, const Atom *atom, const WindowFunc *call);

extern bool mm_is_rank(const WindowFunc *call);
extern bool mm_is_average(const WindowFunc *call);
extern bool mm_ignores_frame(const WindowFunc *call);
extern bool mm_is_first_of_partition(const Atom *atom, const WindowFunc *call);

/* The function that makes one result of the aggregate from two, or InvalidOid. */
extern Oid mm_running_merge(const WindowFunc *call);

/* Of an aggregate that is not polymorphic; with no argument, it is count(*). */
extern WindowFunc *mm_lens_call(Oid aggregate, Node *argument, Index window);

extern List *mm_lens_calls(const Atom *atom);
extern List *mm_call_order(const Atom *atom, const WindowFunc *call);
extern bool mm_same_order(List *one, List *other);

/* slide.c: for a window whose rows are linear */
extern Stage *mm_sliding_stage(Program *program, Atom *atom);

/* The column of a union that has this expression of its others, added if need be. */
extern Var *mm_add_to_rows(Atom *rows, Node *expression);

/* redo.c: completes such a stage, once it is known which of its columns are read */
extern void mm_lay_out_slide(Program *program, Stage *stage);

#endif
