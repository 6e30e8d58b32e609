/*
 * fan_out.h
 *		How many rows of an atom each row of some others joins to.
 */
#ifndef MM_FAN_OUT_H
#define MM_FAN_OUT_H

#include "delta/algebra/term.h"

/* An atom of a term, and the quals that join it to the others. */
typedef struct Joint
{
	Atom *atom;
	Bitmapset *needs; /* the atoms that must come before it */
	double rows;
	List *links;
} Joint;

extern Joint *mm_joint(const Term *term, Atom *atom);

/* A rough guess, from the statistics of sources.  "through" gets the atoms it goes by. */
extern double mm_fan_out(const Joint *joint, const Bitmapset *joined,
						 Bitmapset **through);

#endif
