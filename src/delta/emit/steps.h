/*
 * steps.h
 *		Joins that take several statements.
 *
 * Both functions have the emitter's Stepper run those statements.  They return the
 * rest of the term, whose first atom is what was set aside last, with its weights.
 */
#ifndef MM_STEPS_H
#define MM_STEPS_H

#include "delta/emit/emit.h"

/*
 * The change to the term from changes to these atoms, two or more.  Those in "later"
 * are single rows that have changed too, and are taken as they were.
 */
extern Term *mm_change_in_steps(Emitter *emitter, const Term *term, List *changed,
								List *later);

/* For a probe, whose rows count once however they are reached.  NULL if it needs none. */
extern Term *mm_probe_in_steps(Emitter *emitter, const Probe *probe);

#endif
