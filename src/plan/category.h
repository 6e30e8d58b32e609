/*
 * category.h
 *		What kind of change a step is, and why.
 */
#ifndef MM_CATEGORY_H
#define MM_CATEGORY_H

#include "plan/plan.h"

/* Sets change, reason and breaks.  The step's parents have been categorised. */
extern void mm_categorize(Step *step);

extern const char *mm_change_name(Change change);

#endif
