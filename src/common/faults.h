/*
 * faults.h
 *		Checking many models, and reporting all that are broken in one error.
 */
#ifndef MM_FAULTS_H
#define MM_FAULTS_H

#include "nodes/pg_list.h"

/*
 * Runs "check" as mm_attempt does.  If it fails, adds its ErrorData to "faults" and
 * returns false.  An error that is no fault of the model, such as a lock timeout, is
 * raised at once.
 */
extern bool mm_faults_check(List **faults, void (*check)(void *arg), void *arg);

/* Raises the first of them, if there is any, with the others in its detail. */
extern void mm_faults_raise(List *faults);

#endif
