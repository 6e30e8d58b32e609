/*
 * choice.h
 *		Whether working from the changes is cheaper than starting over.
 */
#ifndef MM_CHOICE_H
#define MM_CHOICE_H

#include "refresh/apply/job.h"

/* What is pending under the active MVCC snapshot. */
typedef struct Backlog
{
	int64 rows; /* an updated row counts twice */
	bool reset;
} Backlog;

typedef struct Choice
{
	bool incremental;
	char *reason;
} Choice;

extern Backlog mm_backlog(const Job *job);
extern Choice mm_choose(const Job *job, const Backlog *backlog);

#endif
