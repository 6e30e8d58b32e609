/*
 * frontier.h
 *		Which entries of a log an MVCC snapshot sees.
 */
#ifndef MM_FRONTIER_H
#define MM_FRONTIER_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

typedef struct Frontier Frontier;

/* Covers nothing if the text is NULL. */
extern Frontier *mm_frontier_parse(const char *text);
extern char *mm_frontier_text(const Frontier *frontier);

/* Covers this transaction's commands below "own_commands". */
extern Frontier *mm_frontier_of(Snapshot snapshot, CommandId own_commands);

/* Covers what both do. */
extern Frontier *mm_frontier_meet(const Frontier *a, const Frontier *b);

/* The LogRanges that "to" covers and "from" does not. */
extern List *mm_frontier_ranges(const Frontier *from, const Frontier *to);

#endif
