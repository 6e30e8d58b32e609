/*
 * ordered.h
 *		The SQL that reads a group along its order.
 */
#ifndef MM_EMIT_ORDERED_H
#define MM_EMIT_ORDERED_H

#include "delta/emit/emit.h"
#include "delta/lookup/seek.h"

/* At least the first "count" rows of a term whose quals leave one key. */
typedef struct FirstRows
{
	const Term *term;
	List *columns;
	const Bitmapset *used;
	const Seek *seek;
	List *order; /* SortedValues, which start with those of the seek */
	bool backward;
	const char *count;
	bool with_ties;
	bool counts_ties_once;
} FirstRows;

extern void mm_emit_first_rows(Emitter *emitter, const FirstRows *first);

/* For a part of the statement that reads current data, and is wanted as a string. */
extern Emitter mm_emit_apart(const Emitter *emitter);

/* The rows that a stage with a Leading needs for AFFECTED_KEYS; NULL with no index. */
extern char *mm_leading_rows(const Emitter *outer, const Stage *stage,
							 const Bitmapset *null_keys);

/*
 * An expression for a min or max of the group that has these keys, which are SQL, from
 * current data; NULL with no index.  It holds only where the condition "applies" does.
 */
extern char *mm_sought_extreme(const Emitter *outer, const Stage *stage,
							   const Aggref *call, List *keys, char **applies);

/* See mm_stage_change_query. */
extern void mm_emit_sorted_change(Emitter *emitter, const Stage *stage,
								  const Bitmapset *changed);

/* bookmark.c: those rows for a percentile; "counts" is its arm for one affected key */
extern void mm_emit_near_bookmark(Emitter *emitter, const Stage *stage,
								  const Term *counts, const Seek *seek,
								  const Bitmapset *null_keys);

/* keyed.c: quals that the keys are those of the current row of AFFECTED_KEYS */
extern List *mm_key_restrictions(const Stage *stage, List *keys,
								 const Bitmapset *null_keys);

#endif
