/*
 * spelling.h
 *		Spelling parts of terms as SQL, for both statements and indexes.
 */
#ifndef MM_SPELLING_H
#define MM_SPELLING_H

#include "delta/algebra/stage.h"

/* Makes constants print so that any settings read them back.  Returns a GUC level. */
extern int mm_begin_deparsing(void);

/* What follows a sort key; NULL if it takes USING. */
extern const char *mm_sort_direction(const Node *value, const Key *key);

#endif
