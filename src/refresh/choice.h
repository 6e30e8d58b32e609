/*
 * choice.h
 *		Whether working from the changes is cheaper than starting over.
 */
#ifndef MM_CHOICE_H
#define MM_CHOICE_H

#include "refresh/apply/job.h"
#include "refresh/rows/budget.h"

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

extern Backlog mm_backlog(Job *job);
extern Choice mm_choose(Job *job, const Backlog *backlog);

/* Add to the experience in job->ready, once a method has ended. */
extern void mm_note_incremental(Job *job, const Spending *spending);
extern void mm_note_full(Job *job, const Spending *spending);

#endif
