/*
 * discarded.h
 *		The values that were out of line, and that pending changes have discarded.
 *
 * A logged pointer leads to a value that the active MVCC snapshot either still
 * sees in the table, or sees discarded by a later change.  That change is then
 * pending too, and has a copy.
 */
#ifndef MM_DISCARDED_H
#define MM_DISCARDED_H

#include "storage/buffile.h"
#include "utils/hsearch.h"

#include "capture/capture.h"

typedef struct Discarded
{
	const Subscription *subscription;
	List *ranges; /* of its log that are pending */

	/* Filled once a pointer is met */
	HTAB *index;
	BufFile *copies;
	MemoryContext memory; /* for those two */
} Discarded;

/* A PointerResolver, whose argument is a Discarded. */
extern void *mm_discarded_value(Oid value, MemoryContext memory, void *arg);
extern void mm_discarded_free(Discarded *discarded);

#endif
