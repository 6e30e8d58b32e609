/*
 * summary.h
 *		What a refresh leaves of its binding, for the next to compare with its own.
 */
#ifndef MM_SUMMARY_H
#define MM_SUMMARY_H

#include "refresh/binding/binding.h"

/* All are empty if the binding was not complete, or is not known. */
typedef struct Imprint
{
	char *digest;
	char *marks;
	char *choices;
	bool stages_filled;
} Imprint;

extern Imprint mm_imprint_of(const Binding *binding, bool stages_filled);

/* To and from progress.binding. */
extern char *mm_imprint_write(const Imprint *imprint);
extern Imprint mm_imprint_read(const Version *version);

extern bool mm_imprint_matches(const Imprint *imprint, const Binding *binding);

/* The same, but that the members of its sources may differ. */
extern bool mm_imprint_has_digest(const Imprint *imprint, const Binding *binding);

#endif
