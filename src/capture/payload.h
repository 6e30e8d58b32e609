/*
 * payload.h
 *		How a batch of changed rows is laid out.
 */
#ifndef MM_PAYLOAD_H
#define MM_PAYLOAD_H

#include "executor/tuptable.h"
#include "nodes/bitmapset.h"

#include "capture/capture.h"

typedef struct PayloadColumn
{
	AttrNumber number;
	int16 length;
	Oid type;
} PayloadColumn;

/* The columns of every row in a batch, by ascending number. */
typedef struct Layout
{
	int32 count;
	PayloadColumn columns[FLEXIBLE_ARRAY_MEMBER];
} Layout;

#define LAYOUT_SIZE(count) (sizeof(Layout) + (count) * sizeof(PayloadColumn))

/* Leaves out the columns whose values no trigger is given. */
extern Layout *mm_layout(TupleDesc desc, const Bitmapset *columns);

/* These three take slots with the layout's columns extracted. */
extern bool mm_payload_rows_differ(const Layout *layout, const TupleTableSlot *a,
								   const TupleTableSlot *b);
extern Size mm_payload_row_size(const Layout *layout, const TupleTableSlot *slot);
extern void mm_payload_write_row(const Layout *layout, const TupleTableSlot *slot,
								 int weight, char *destination);

typedef struct PayloadReader PayloadReader;

/* Reads the given attribute numbers, as the table now defines them. */
extern PayloadReader *mm_payload_reader(Oid relid, List *columns);

/* False if the payload lacks one of those columns, or has another type in it. */
extern bool mm_payload_open(PayloadReader *reader, Datum payload);
extern void mm_payload_read(PayloadReader *reader, int row_count, ChangeCallback callback,
							void *arg);
extern void mm_payload_reader_free(PayloadReader *reader);

#endif
