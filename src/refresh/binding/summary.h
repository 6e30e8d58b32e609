/*
 * summary.h
 *		What a refresh leaves of its binding, for the next to compare with its own.
 */
#ifndef MM_SUMMARY_H
#define MM_SUMMARY_H

#include "refresh/binding/binding.h"

/* What AUTO has learnt of the two methods; see choice.c. */
typedef struct Experience
{
	double full_cost; /* in milliseconds, of the last full refresh */
	double full_rows; /* in its sources then */
	int64 overran_at; /* the changes at which an incremental one was last abandoned */
	int overruns;	  /* in a row */
	int passes;		  /* refreshes of that size to do in full before trying again */
} Experience;

/* All are empty if the binding was not complete, or is not known. */
typedef struct Summary
{
	char *digest;
	char *marks;
	char *choices;
	bool stages_filled;
	Experience experience;
} Summary;

extern Summary mm_summary_of(const Binding *binding, bool stages_filled);

/* To and from progress.binding. */
extern char *mm_summary_write(const Summary *summary);
extern Summary mm_summary_read(const Version *version);

extern bool mm_summary_matches(const Summary *summary, const Binding *binding);

/* The same, but that the members of its sources may differ. */
extern bool mm_summary_has_digest(const Summary *summary, const Binding *binding);

#endif
