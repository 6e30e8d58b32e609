/*
 * seek.h
 *		Indexes that give the rows of a key in order.
 */
#ifndef MM_SEEK_H
#define MM_SEEK_H

#include "utils/relcache.h"

#include "delta/algebra/order.h"
#include "delta/algebra/term.h"

/* NULL if it is sorted USING an operator other than its type's own. */
extern SortedValue *mm_sorted_value(Node *value, const Key *key);

/* Those of the Keys over these values, as far as the first that has none. */
extern List *mm_sorted_values(List *values, List *keys);

/* What follows it in ORDER BY or CREATE INDEX. */
extern const char *mm_sorted_direction(const SortedValue *sorted, bool backward);

/* How many of the SortedValues an index of ours can have after a bigint. */
extern int mm_indexable_prefix(List *order);

/* NULL unless the first of the order is over one input, and can be indexed. */
extern Seek *mm_seek(const Term *term, List *keys, List *order);

/* The condition under which a row is in the index, or NULL if every row is. */
extern Node *mm_seek_fits(const Seek *seek);

/* Whether this is such an index, its predicate apart. */
extern bool mm_index_serves_seek(const Seek *seek, Relation index);

/* For a sliding stage, on its own table. */
extern Seek *mm_slide_seek(const Slide *slide);

/* For a keyed stage with a Leading, or NULL. */
extern Seek *mm_leading_seek(const Atom *atom, const Leading *leading);

/*
 * For a min or max in a stage of running totals, over one arm of its rows; or NULL.  It
 * ascends.  "found" becomes a term whose only output is the values that count.
 */
extern Seek *mm_extreme_seek(const Atom *atom, const Aggref *call, const Term *arm,
							 Term **found);

/* Those by which PostgreSQL can find the first rows or extremes of a correlated subquery.
 */
extern List *mm_subquery_seeks(const Atom *atom);

/* statistics.c: whether the sources show every key to have only a few rows */
extern bool mm_groups_are_small(const Atom *atom);
extern bool mm_has_small_groups(const Term *arm, List *keys);

/* Whether they show some key to have many times more than that */
extern bool mm_groups_are_large(const Atom *atom);

#endif
