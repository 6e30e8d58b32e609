/*
 * netting.h
 *		Adding up weighted rows, so that only real differences remain.
 */
#ifndef MM_NETTING_H
#define MM_NETTING_H

#include "access/tupdesc.h"
#include "storage/itemptr.h"

typedef struct Netting Netting;

typedef struct NetRow
{
	int64 key;
	Datum *values;
	bool *nulls;
	int64 weight;
	ItemPointer place; /* where the row is stored, if it was added with one */
} NetRow;

typedef void (*NetCallback)(const NetRow *row, void *arg);

/* Rows are the first "columns" of the descriptor, and equal if their images are. */
extern Netting *mm_netting_begin(TupleDesc desc, int columns);

/*
 * Without a key, the hash of the image serves.  A place goes with a weight of
 * -1: such a row comes out by itself, unless a positive one cancels it.
 */
extern void mm_netting_add(Netting *netting, const int64 *key, const Datum *values,
						   const bool *nulls, int weight, ItemPointer place);

/* Rows that share a key come out together.  Frees the netting. */
extern void mm_netting_finish(Netting *netting, NetCallback callback, void *arg);

#endif
