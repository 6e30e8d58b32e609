/*
 * writer.h
 *		Writing rows to one of our tables, and finding those stored.
 *
 * The caller holds the version's lock, so nobody else writes to the table.
 * Reads use the active MVCC snapshot, which does not see what the writer does.
 */
#ifndef MM_WRITER_H
#define MM_WRITER_H

#include "executor/tuptable.h"

#include "refresh/rows/netting.h"

typedef struct Writer Writer;

/* Gets each row, as the table has it, whose visible columns come (+1) or go (-1). */
typedef void (*WriteObserver)(TupleTableSlot *row, int weight, void *arg);

/* Returns whether to go on. */
typedef bool (*StoredCallback)(TupleTableSlot *row, void *arg);

/* Rows are given as the table's first "columns"; the rest are NULL, but for the key. */
extern Writer *mm_writer_open(Oid relid, int columns, int visible);
extern void mm_writer_close(Writer *writer);

extern void mm_writer_observe(Writer *writer, WriteObserver observer, void *arg);

/* Promises that no model has read the table yet, so that nothing need be captured. */
extern void mm_writer_load_unseen(Writer *writer);

/* Whether that has made inserting simple enough to do during a parallel query. */
extern bool mm_writer_loads_in_bulk(const Writer *writer);

extern TupleDesc mm_writer_desc(const Writer *writer);
extern bool mm_writer_is_empty(const Writer *writer);

/* If not, the key of each row must be the hash of its whole image. */
extern bool mm_writer_stores_keys(const Writer *writer);

extern void mm_writer_insert(Writer *writer, int64 key, const Datum *values,
							 const bool *nulls);
extern void mm_writer_delete(Writer *writer, ItemPointer place);

/* Keeps the key, and writes nothing if the row is the same. */
extern void mm_writer_update(Writer *writer, ItemPointer place, const Datum *values,
							 const bool *nulls);

/* Moves a stored row to another key, which is no change to the observer. */
extern void mm_writer_set_key(Writer *writer, TupleTableSlot *stored, int64 key);

/* Carries out what the netting adds up to, and frees it. */
extern void mm_writer_apply(Writer *writer, Netting *netting);

/* All the stored rows, or those under the hash of a key; their values are extracted. */
extern void mm_scan_table(Oid relid, StoredCallback callback, void *arg);
extern void mm_writer_find(Writer *writer, int64 key, StoredCallback callback, void *arg);

extern int64 mm_stored_key(const Writer *writer, TupleTableSlot *row);

/* The table's B-tree on its keys, or InvalidOid. */
extern Oid mm_key_index(Oid relid);

/* What follows the table's name in the CREATE INDEX for it. */
extern char *mm_key_index_definition(Oid relid);

#endif
