/*
 * aside.h
 *		Running the steps of a join that takes several statements.
 */
#ifndef MM_ASIDE_H
#define MM_ASIDE_H

#include "delta/program.h"
#include "refresh/apply/job.h"

/* For one stage.  What it sets aside is published in the environment until it ends. */
extern Stepper *mm_aside_begin(const Job *job, const Stage *stage,
							   QueryEnvironment *environment);
extern void mm_aside_end(Stepper *stepper);

#endif
