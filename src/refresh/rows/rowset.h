/*
 * rowset.h
 *		Rows set aside for a later statement to read by name.
 */
#ifndef MM_ROWSET_H
#define MM_ROWSET_H

#include "utils/queryenvironment.h"
#include "utils/tuplestore.h"

#include "delta/program.h"

typedef struct RowSet
{
	TupleDesc desc;
	Tuplestorestate *rows;
} RowSet;

extern TupleDesc mm_describe_columns(List *columns);

extern RowSet *mm_rows_create(List *columns);
extern void mm_rows_add(RowSet *set, Datum *values, bool *nulls);
extern int64 mm_rows_count(const RowSet *set);
extern void mm_rows_clear(RowSet *set);
extern void mm_rows_free(RowSet *set);

/* Reads the set once, in order.  The slot's values are extracted; at the end it is empty.
 */
extern TupleTableSlot *mm_rows_first(RowSet *set);
extern void mm_rows_next(RowSet *set, TupleTableSlot *row);

/* Tells the planner its true size, too. */
extern void mm_rows_publish(const RowSet *set, const char *name,
							QueryEnvironment *environment);

/* Has a weight after these columns. */
extern RowSet *mm_weighted_rows_create(List *columns);

/* The change to an Input, as its stages expect it.  This one starts empty. */
extern RowSet *mm_changes_create(const Input *input);
extern void mm_changes_add(RowSet *changes, const Datum *values, const bool *nulls,
						   int weight);
extern int mm_change_weight(const TupleTableSlot *change);

#endif
