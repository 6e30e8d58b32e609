/*
 * commits.h
 *		Telling from outside a database that nothing has been committed in it.
 */
#ifndef MM_COMMITS_H
#define MM_COMMITS_H

#include "access/xact.h"

/*
 * If two readings are equal and not NO_MARK, then no write became visible in the
 * database between them, but for those of transactions prepared before the first.
 */
typedef uint64 CommitMark;

#define NO_MARK 0

extern Size mm_commits_size(void);
extern void mm_commits_create(void);

/* Every backend's transaction callback. */
extern void mm_commits_count(XactEvent event, void *arg);

extern CommitMark mm_commits_mark(Oid database);

#endif
