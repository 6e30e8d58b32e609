/*
 * lookups.h
 *		How maintenance finds rows, and the indexes that it needs to.
 */
#ifndef MM_LOOKUPS_H
#define MM_LOOKUPS_H

#include "datatype/timestamp.h"
#include "delta/lookup/seek.h"

/* More seconds than any zone's offset, or any change to it */
#define ZONE_SLACK (26 * INT64CONST(3600))

/* A qual that compares an expression over one atom with one over others. */
typedef struct Comparison
{
	const OpExpr *qual;
	Node *operand;
	Node *other;
	Bitmapset *others;
	bool is_equality;
	bool is_below; /* otherwise, whether the operand is the smaller */
	bool is_built_in;
} Comparison;

/* A key such as date_trunc('day', ts), as bounds on the column under it. */
typedef struct Range
{
	Var *column;
	int64 before; /* the column is at least the key less so many seconds */
	int64 after;  /* and at most the key plus so many */
} Range;

extern List *mm_comparisons(List *quals, const Atom *atom);

/* The most seconds by which two offsets of the current time zone differ; 0 in UTC. */
extern int64 mm_zone_spread(void);

/* NULL if the key is no such thing.  In range.c. */
extern Range *mm_key_range(Node *key);

/* Quals on the column that hold whenever the key lies between these two. */
extern List *mm_range_bounds(const Range *range, Node *key, Node *low, Node *high);

/*
 * threshold.c: for a use of the clock, what indexes must be on, and quals that hold for
 * each row for which it has changed since that instant.  NIL if none are known.
 */
extern List *mm_threshold_operands(Node *use);
extern List *mm_threshold_bounds(Node *use, TimestampTz since);

/* spatial.c: what of the atom the qual compares with others, if GiST can find its rows */
extern Node *mm_spatial_operand(Node *qual, const Atom *atom);

/* shift.c: what an index must be on, and implied quals that let it be used */
extern Node *mm_searched_operand(const Comparison *comparison);
extern List *mm_shifted_bounds(List *quals, const Atom *atom);

/*
 * long_values.c: for an operand that may be too long for a B-tree, whether SP-GiST takes
 * it; or else the hash to index, if any, and implied quals that let that index be used.
 */
extern bool mm_fits_radix_tree(const Node *operand);
extern Node *mm_searched_hash(const Input *input, Node *operand);
extern List *mm_hash_equalities(List *quals, const Atom *atom);

extern bool mm_index_finds_values(Relation index);
extern Oid mm_index_for(const Lookup *lookup, Oid relid);

/* Whether it is the table of a stage or a model, on which we build the indexes. */
extern bool mm_is_ours(const Input *input);

extern bool mm_can_be_indexed(const Input *input, Node *operand);

extern bool mm_is_sortable(const Node *operand);
extern bool mm_is_hashable(const Node *operand);

/* Whether no value of its type is too long for a B-tree. */
extern bool mm_is_bounded(const Node *operand);

extern Node *mm_without_relabeling(Node *expression);

/* Whether a column of an input has an index, or will be given one. */
extern bool mm_is_indexed(Program *program, const Var *column);

extern void mm_list_lookups(Program *program);

#endif
