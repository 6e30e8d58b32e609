/*
 * cursor.h
 *		Walking one of our tables along a B-tree, from any place in either direction.
 *
 * It keeps to the rows that share the index's first column with that place.  Places are
 * rows, of which only the indexed columns matter.  Reads use the active MVCC snapshot.
 */
#ifndef MM_CURSOR_H
#define MM_CURSOR_H

#include "executor/tuptable.h"

typedef struct Cursor Cursor;

typedef enum CursorMove
{
	CURSOR_BEFORE, /* backwards, without the rows at the place */
	CURSOR_FROM,   /* forwards, with them */
	CURSOR_ALL
} CursorMove;

extern Cursor *mm_cursor_open(Oid relid, Oid index);
extern void mm_cursor_close(Cursor *cursor);

/* The place must last until the next seek. */
extern void mm_cursor_seek(Cursor *cursor, const TupleTableSlot *place, CursorMove move);

/* With its values extracted; NULL at the end. */
extern TupleTableSlot *mm_cursor_next(Cursor *cursor);

/* In the order of the index's other columns. */
extern int mm_cursor_compare(const Cursor *cursor, const TupleTableSlot *one,
							 const TupleTableSlot *other);

#endif
