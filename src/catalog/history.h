/*
 * history.h
 *		Keeping the history of refreshes bounded.
 */
#ifndef MM_HISTORY_H
#define MM_HISTORY_H

/* Entries kept for each version. */
extern int mm_history_limit;

/* Call it after adding an entry.  It lets a few more than the limit build up. */
extern void mm_catalog_prune_history(int version_id);

#endif
