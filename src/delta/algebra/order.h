/*
 * order.h
 *		What a stage knows that finds its rows by their order, as data.
 */
#ifndef MM_ORDER_H
#define MM_ORDER_H

#include "delta/algebra/stage.h"

/* The name under which the sliding rule hands rows to SQL */
#define WINDOW_ROWS "window_rows"

typedef struct SortedValue
{
	Node *value;
	bool descending;
	bool nulls_first;
} SortedValue;

/* Reading the rows of a term that have some key, in order, along an index. */
struct Seek
{
	const Atom *atom; /* the input that has the index */
	List *keys;		/* SortedValues: the index's columns that are compared for equality */
	List *order;	/* and those after them */
	bool has_index; /* or will have, before it is used */

	/*
	 * A B-tree takes no long string.  So on our tables it has only the rows in which
	 * this many bytes are few enough, and the others have an index of their own.
	 */
	Node *longest;
};

/* A keyed stage whose rows for a key depend only on the first few under it. */
struct Leading
{
	List *order; /* Keys, none of which the rows are also partitioned by */
	Node *count;
	bool with_ties;
	bool counts_ties_once; /* as dense_rank does */
};

/* What a percentile's window reads, after the keys.  The last three count what it skips.
 */
typedef enum CountedColumn
{
	COUNTED_VALUE,
	COUNTED_ROWS,
	COUNTED_BELOW,	/* the group's rows below its bookmark */
	COUNTED_PASSED, /* this value's rows, if they are among those */
	COUNTED_SIZE	/* all the group's rows; NULL if none is skipped */
} CountedColumn;

typedef enum BookmarkColumn
{
	BOOKMARK_VALUE,
	BOOKMARK_BELOW,	  /* how many of the group's rows come before that value */
	BOOKMARK_THROUGH, /* or have it */
	BOOKMARK_SIZE
} BookmarkColumn;

/* Where in each group a percentile was last found.  Lists go by BookmarkColumn. */
struct Bookmark
{
	List *kept;		/* over the stage's window */
	Atom *table;	/* has the stored columns */
	List *stored;	/* its columns for those */
	Atom *moved;	/* stands for them, once the changes are counted in */
	Node *position; /* over that: the row that is wanted, counted from 0 */
};

/* How far from its own row a window function looks, in one direction. */
typedef struct Reach
{
	int64 groups; /* of peers; each has a row at least, so this bounds rows too */
	List *ranges; /* RangeReaches */
} Reach;

typedef struct RangeReach
{
	Oid in_range;
	Const *offset;
} RangeReach;

/* What a frame from the start of the partition comes to, at the end of each peer group.
 */
typedef enum RunningKind
{
	RUNNING_MERGE, /* the steps of the rows, merged */
	RUNNING_ROWS,
	RUNNING_GROUPS,
	RUNNING_FIRST
} RunningKind;

typedef struct Running
{
	RunningKind kind;
	Oid merge;
	Oid collation;

	/* Columns of the window's rows and of the window; once laid out, stored columns */
	int step;
	int total;
} Running;

/* What a row of WINDOW_ROWS is for. */
typedef enum WindowRole
{
	ROW_REPLACED,
	ROW_MARGIN, /* it is in the frame of one that is replaced */
	ROW_SEED	/* its running totals stand for it and for all the rows before it */
} WindowRole;

/*
 * A stage of window functions that share an order.  Its keys are the partition's and
 * then the order's, and it stores all that the functions read.
 */
struct Slide
{
	Reach before;
	Reach after;
	List *running;
	int partition_keys;
	bool descending; /* the first sort key is */

	Bitmapset *inputs;		/* the stored columns that come from the window's rows */
	List *window_columns;	/* of WINDOW_ROWS: those stored, a stretch's number, a role */
	const Lookup *ordered;	/* on the hash of the partition's keys, and the order */
	const Lookup *too_long; /* on that hash, for rows that do not fit there; or NULL */

	/* The rest is private to src/delta. */
	List *order;
	Var *partition_hash;
	List *calls;	  /* for each column of the window, its Running or NULL */
	List *positional; /* the Windows in which ties must keep one order */
	List *stored;	  /* for each column of its rows, where that is stored, or 0 */
	Atom *table;	  /* has the stored columns */
	Term *redo;		  /* the stage's arm, over WINDOW_ROWS */
};

#endif
