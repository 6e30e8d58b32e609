/*
 * clock.h
 *		The places where an expression depends on the clock.
 *
 * A *reading* is a largest part that is made of the clock and constants alone, such
 * as current_date - 7.  A *use* is a comparison of a row with readings, if there is
 * one around them, and otherwise a reading itself.  As time passes, an expression
 * keeps its value for each row for which all its uses keep theirs.
 */
#ifndef MM_ALGEBRA_CLOCK_H
#define MM_ALGEBRA_CLOCK_H

#include "nodes/primnodes.h"

#include "query/instant.h"

/* Whether it has a value for a row, apart from the expression that it is in. */
extern bool mm_stands_alone(Node *node);

extern bool mm_is_reading(const Node *expression);
extern List *mm_clock_readings(const void *expression);

/* Without repeats.  A comparison counts only if it refers to no atoms but these. */
extern List *mm_clock_uses(const void *expression, const Bitmapset *atoms);

/* Whether it moves only now and then, like current_date and unlike now(). */
extern bool mm_moves_in_steps(const Node *expression);

/* Whether it would, whatever its arguments did. */
extern bool mm_is_rounded(const Node *expression);

#endif
