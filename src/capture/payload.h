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

/* A row that came (+1) or went (-1).  Its slots have the layout's columns extracted. */
typedef struct LoggedRow
{
	const TupleTableSlot *slot;
	int weight;
	const TupleTableSlot *successor; /* of a row that went by an update */
} LoggedRow;

extern bool mm_payload_rows_differ(const Layout *layout, const TupleTableSlot *old,
								   const TupleTableSlot *new);
extern Size mm_payload_row_size(const Layout *layout, const LoggedRow *row);
extern void mm_payload_write_row(const Layout *layout, const LoggedRow *row,
								 char *destination);

typedef struct PayloadReader PayloadReader;

/* Given the id of a value out of line, returns its copy if the table has discarded it. */
typedef void *(*PointerResolver)(Oid value, MemoryContext memory, void *arg);
typedef void (*CopyCallback)(Oid value, const char *bytes, Size size, void *arg);

/* Reads the given attribute numbers, as the table now defines them. */
extern PayloadReader *mm_payload_reader(Oid relid, List *columns, PointerResolver resolve,
										void *arg);

/* False if the payload lacks one of those columns, or has another type in it. */
extern bool mm_payload_open(PayloadReader *reader, Datum payload);
extern void mm_payload_read(PayloadReader *reader, int row_count, ChangeCallback callback,
							void *arg);

/* Instead of reading the rows: the copies that they hold of discarded values. */
extern void mm_payload_list_copies(PayloadReader *reader, int row_count,
								   CopyCallback callback, void *arg);
extern void mm_payload_reader_free(PayloadReader *reader);

#endif
