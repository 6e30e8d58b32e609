/*
 * derivations.h
 *		Recursion with UNION: which round is the first to make each row.
 */
#ifndef MM_DERIVATIONS_H
#define MM_DERIVATIONS_H

#include "refresh/apply/output.h"

#define NO_ROUND PG_INT64_MAX

typedef struct Derivations Derivations;

/* They start as the output's table has them, or else with none. */
extern Derivations *mm_derivations_begin(const Output *output, bool from_table);

/* A round makes this row in so many more ways, or fewer. */
extern void mm_derivations_add(Derivations *derivations, const NetRow *row);

/* Reports the rows that the round has come, or ceased, to be the first to make. */
extern void mm_derivations_settle(Derivations *derivations, int64 round,
								  NetCallback callback, void *arg);

/* The next that must be settled, even if nothing is added to it. */
extern int64 mm_derivations_next_round(const Derivations *derivations);

/* Gives all their rows to the consumer, or without one writes the table.  Frees them. */
extern void mm_derivations_finish(Derivations *derivations, const Consumer *consumer);

#endif
