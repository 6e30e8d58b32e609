/*
 * step.h
 *		A statement whose rows are set aside for a later one; see emit/steps.c.
 */
#ifndef MM_STEP_H
#define MM_STEP_H

#include "nodes/pg_list.h"

typedef struct JoinStep
{
	char *name;		  /* of the tuplestore to make */
	List *columns;	  /* its Columns, but for the weight that follows them */
	char *sql;		  /* NULL if it is to be empty */
	List *last_reads; /* the names of earlier ones that nothing reads after this */
	bool is_distinct; /* each row once, whatever its weights; otherwise they are netted */
} JoinStep;

/* What the next statement is depends on the last, so each is run as it is written. */
typedef struct Stepper
{
	bool (*take)(struct Stepper *stepper, const JoinStep *step); /* true if it has rows */
	int count;
} Stepper;

#endif
