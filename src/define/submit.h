/*
 * submit.h
 *		Defining a model on behalf of a SQL function.
 */
#ifndef MM_SUBMIT_H
#define MM_SUBMIT_H

#include "model/definition.h"
#include "model/model.h"
#include "model/text/blame.h"

typedef struct Submission
{
	/* One or the other is given; afterwards the definition is there, checked. */
	const char *contents; /* of a model file */
	Definition *definition;

	const List *shared_audits; /* AUDITs that it may call without defining them */
	Blame blame;

	const Model *replaced; /* set if the model was defined already */
} Submission;

/* Returns the model's name. */
extern char *mm_submit(Submission *submission);

#endif
