/*
 * queue.h
 *		Putting a model's changes where its feeds will find them.
 *
 * Each feed has a table, its queue: the model's visible columns, a position and a
 * weight.  Whoever changes the rows that a feed follows appends to it, in the same
 * transaction and under LOCK_FEEDING, so positions are in the order of commit.  The
 * feed's reader deletes what it reads.
 */
#ifndef MM_QUEUE_H
#define MM_QUEUE_H

#include "catalog/feeds.h"
#include "catalog/versions.h"

typedef struct Queue Queue;

/* In DATA_SCHEMA. */
extern char *mm_queue_name(const Feed *feed);

/* What a queue has for these visible Columns. */
extern List *mm_queue_columns(List *columns);

/* Locked as by a reader.  InvalidOid if it is missing, or unfit for these Columns. */
extern Oid mm_queue_find(const Feed *feed, List *columns);

/* Replaces the queue by an empty one, which waits for the feed's reader. */
extern void mm_queue_create(const Feed *feed, const Model *model, List *columns);

/* Makes the feed's next read give the whole table. */
extern void mm_queue_restart(const Feed *feed, const Model *model, List *columns);

/* Tells listeners, at commit, that the feed has something to read. */
extern void mm_queue_announce(const Feed *feed);

/*
 * Opens the Queues of these Feeds for one position each.  The caller has become the
 * model.  Whatever is opened after them must be closed before them.
 */
extern List *mm_queues_open(List *feeds, const Model *model, List *columns);
extern void mm_queues_add(List *queues, const Datum *values, const bool *nulls,
						  int weight);
extern void mm_queues_close(List *queues);

/* The same for a refresh.  With a new table, its feeds start over instead. */
extern List *mm_queues_open_for_refresh(const Version *version, const Model *model,
										List *columns, bool is_new);

#endif
