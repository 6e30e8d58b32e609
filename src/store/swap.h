/*
 * swap.h
 *		Locking readers out of relations that are about to be swapped.
 */
#ifndef MM_SWAP_H
#define MM_SWAP_H

#include "nodes/pg_list.h"

/* For the janitor, which holds earlier locks meanwhile and will try again anyway. */
#define BRIEF_WAIT_MS 200

extern void mm_swap_init(void);

/* How long a deployment waits for readers, in milliseconds. */
extern int mm_swap_timeout(void);

/* Takes ACCESS EXCLUSIVE on all these OIDs within "timeout" ms, or raises an error. */
extern void mm_swap_lock(List *relations, int timeout);

#endif
