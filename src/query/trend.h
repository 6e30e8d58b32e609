/*
 * trend.h
 *		Which way an expression moves as one thing in it grows.
 */
#ifndef MM_TREND_H
#define MM_TREND_H

#include "nodes/nodes.h"

/* For a condition, false is less than true. */
typedef enum Trend
{
	TREND_STEADY,  /* the thing does not occur in it */
	TREND_RISING,  /* never falls */
	TREND_FALLING, /* never rises */
	TREND_UNKNOWN
} Trend;

/* Knows sums, comparisons, and the casts and truncations of times. */
extern Trend mm_trend(Node *expression, bool (*is_variable)(const Node *node));

#endif
