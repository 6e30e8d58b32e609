/*
 * comments.h
 *		The comments in a query that describe its columns.
 */
#ifndef MM_COMMENTS_H
#define MM_COMMENTS_H

#include "model/text/span.h"

/* An Entry for each column of the result that has a comment. */
extern List *mm_column_comments(Span query);

#endif
