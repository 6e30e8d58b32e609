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

/* Its checks alone, and after them the Model that it would store.  Neither writes. */
extern void mm_submission_check(Submission *submission);
extern Model *mm_submission_model(const Submission *submission);

/* Of kind MANAGED.  A property may be NULL. */
extern Definition *mm_managed_definition(const char *name, const char *query,
										 const char *target_lag, const char *refresh_mode,
										 const char *initialize);

#endif
