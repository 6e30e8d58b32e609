/*
 * summary.h
 *		What a refresh leaves of its binding, for the next to compare with its own.
 */
#ifndef MM_SUMMARY_H
#define MM_SUMMARY_H

#include "refresh/binding/binding.h"

/* All are empty if the binding was not complete, or is not known. */
typedef struct Summary
{
	char *digest;
	char *marks;
	char *choices;
	bool stages_filled;
} Summary;

extern Summary mm_summary_of(const Binding *binding, bool stages_filled);

/* To and from progress.binding. */
extern char *mm_summary_write(const Summary *summary);
extern Summary mm_summary_read(const Version *version);

extern bool mm_summary_matches(const Summary *summary, const Binding *binding);

/* The same, but that the members of its sources may differ. */
extern bool mm_summary_has_digest(const Summary *summary, const Binding *binding);

#endif
