/*
 * emit.h
 *		Writing terms as SQL.
 *
 * Expressions go through the server's deparser, and mean the same only under
 * the search_path that they were written under.
 */
#ifndef MM_EMIT_H
#define MM_EMIT_H

#include "datatype/timestamp.h"

#include "delta/algebra/step.h"
#include "delta/algebra/term.h"

typedef struct Emitter
{
	Program *program;
	StringInfoData sql;
	int depth;
	int guc_level;
	bool is_incremental; /* so few rows are wanted, and an error is not the end */
	bool may_scan;
	Stepper *stepper;
	bool in_probe; /* where operators that pick among stored rows pass them all */

	/* The ids of the input atoms that read their change, or their earlier single row */
	Bitmapset *changes;
	Bitmapset *earlier;

	/* Unless zero, what the clock reads; and the terms that differ by mm_instant() */
	TimestampTz instant;
	List *moving_terms;
} Emitter;

/* Once all atoms exist, and have all their columns. */
extern void mm_prepare_deparsing(Program *program);

extern Emitter mm_emit_begin(Program *program);
extern char *mm_emit_finish(Emitter *emitter);

#define mm_emit(emitter, ...) appendStringInfo(&(emitter)->sql, __VA_ARGS__)

/* Starts a line; and a parenthesis, or its end, around deeper ones. */
extern void mm_emit_line(Emitter *emitter);
extern void mm_emit_open(Emitter *emitter);
extern void mm_emit_close(Emitter *emitter);
extern void mm_emit_union_all(Emitter *emitter);

extern char *mm_deparse(const Emitter *emitter, const void *expression);

/* Leaves the list open.  With "all", "used" does not matter.  Returns its length. */
extern int mm_emit_select(Emitter *emitter, List *values, List *columns,
						  const Bitmapset *used, bool all);
extern void mm_emit_from_where(Emitter *emitter, const Term *term);

/* A union of terms, with all their outputs named after these columns. */
extern void mm_emit_terms(Emitter *emitter, List *terms, List *columns);

/* operator.c: the query of an operator, and the GROUP BY of an aggregate */
extern void mm_emit_operator(Emitter *emitter, const Atom *atom);
extern void mm_emit_group_by(Emitter *emitter, const Atom *atom);

/* emit.c, for the above: a parenthesised union, with its alias */
extern void mm_emit_union(Emitter *emitter, const Atom *atom);

/* linear.c: the change to some linear terms, with WEIGHT_COLUMN last */
extern void mm_emit_change(Emitter *emitter, List *terms, List *columns,
						   const Bitmapset *used, const Bitmapset *changed);

/* linear.c: the term's atoms that read one of these inputs */
extern List *mm_changed_atoms(const Term *term, const Bitmapset *changed);

/* tick.c: the stage's Ticks, narrowed to the rows that the time since can have changed */
extern List *mm_moving_terms(const Stage *stage, TimestampTz since);
extern bool mm_clock_moves_all(const Stage *stage, TimestampTz since);

/* Their change, as further parts of a union that began at "start" in the SQL. */
extern void mm_emit_ticks(Emitter *emitter, List *columns, const Bitmapset *used,
						  int start);

/* keyed.c and merge.c: the other queries that mm_stage_change_query describes */
extern void mm_emit_affected_keys(Emitter *emitter, const Stage *stage,
								  const Bitmapset *changed);
extern void mm_emit_merge(Emitter *emitter, const Stage *stage, const Bitmapset *changed);

/* keyed.c: see mm_stage_recompute_query */
extern char *mm_recompute_query(Program *program, const Stage *stage,
								const Bitmapset *null_keys);

#endif
