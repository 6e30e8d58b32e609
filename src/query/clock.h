/*
 * clock.h
 *		Literals that read the clock.
 */
#ifndef MM_CLOCK_H
#define MM_CLOCK_H

#include "nodes/parsenodes.h"

/* Whether analysing "select" into "query" took 'now' or 'today' for a time. */
extern bool mm_has_clock_literal(SelectStmt *select, Query *query);

/* Whether it is 'today'::text::date or the like, which is read anew at each run. */
extern bool mm_is_clock_cast(const CoerceViaIO *cast);

#endif
