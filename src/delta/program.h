/*
 * program.h
 *		Compiling a query into stages, and the SQL that maintains each.
 *
 * All the SQL is read-only.  It expects the change to each Input as a named
 * tuplestore: the Input's columns in use, then a weight of +1 or -1.
 */
#ifndef MM_PROGRAM_H
#define MM_PROGRAM_H

#include "datatype/timestamp.h"

#include "delta/algebra/order.h"
#include "delta/algebra/step.h"

/*
 * "columns" name the result.  Passing the choices of an earlier Program keeps
 * the stages as they were, whatever indexes have come and gone since.  With
 * "plain_end", the last stage is linear and stores only those columns.
 */
extern Program *mm_program_compile(const Survey *survey, List *columns,
								   const char *choices, bool plain_end);

/* Whether the table that the lookup is on has an index for it. */
extern bool mm_lookup_is_served(const Lookup *lookup, Oid relid);
extern Oid mm_lookup_index(const Lookup *lookup, Oid relid);

/*
 * All the stored columns, from current data.  That of a recursive stage reads the
 * stage, and so describes it but cannot fill it; the second gives its first round.
 */
extern char *mm_stage_query(Program *program, const Stage *stage);
extern char *mm_stage_anchor_query(Program *program, const Stage *stage);

/*
 * What follows from changes to the Inputs whose ids are given; NULL if the
 * stage reads none of them.  For the linear rule, stored columns and a weight,
 * and so for the recursive rule, one step from those changes or from its own.
 * For the sliding rule, the same in order, with only the inputs of the window set.
 * For the keyed rule, the affected keys.  For running totals, stored columns,
 * the ctid of the row they replace, and a Verdict; they look each group up,
 * unless the changes are so many that the planner may scan instead.
 */
extern char *mm_stage_change_query(Program *program, const Stage *stage,
								   const Bitmapset *changed, bool may_scan);

/* The same, with what follows from the clock's moving from "since" to mm_instant(). */
extern char *mm_stage_advance_query(Program *program, const Stage *stage,
									const Bitmapset *changed, bool may_scan,
									TimestampTz since, Stepper *stepper);

/*
 * A query that has no row if that move alone leaves the stage as it is; NULL if that is
 * certain.  For the linear rule, it gives stored columns and a weight.
 */
extern char *mm_stage_tick_query(Program *program, const Stage *stage, TimestampTz since);

/* Whether that move makes the stage redo as much as a full refresh would. */
extern bool mm_stage_is_swept(const Stage *stage, TimestampTz since);

/*
 * The stored columns for the keys in AFFECTED_KEYS, all of which are NULL in
 * just the given positions, counted from 0; or those for WINDOW_ROWS.
 */
extern char *mm_stage_recompute_query(Program *program, const Stage *stage,
									  const Bitmapset *null_keys);

/* The keys, and the uses of the clock, as SQL for people to read. */
extern List *mm_stage_key_names(Program *program, const Stage *stage);
extern List *mm_stage_clock_uses(Program *program, const Stage *stage);

#endif
