/*
 * pointers.h
 *		What environments point at in this database.
 */
#ifndef MM_POINTERS_H
#define MM_POINTERS_H

#include "model/model.h"

#define PROD "prod"

typedef struct LocalPointer
{
	char *environment;
	Model *model; /* as that environment has it */
	int version_id;
	int snapshot_id;
} LocalPointer;

/* The name as the catalog has it, from whatever a user may pass. */
extern char *mm_environment_name(const char *name);

/*
 * The id of the version behind a model in an environment.  Takes both names as
 * a user passed them, and raises an error with a hint if there is none.
 */
extern int mm_catalog_pointed_version(const char *model, const char *environment);

/* Raises that error, for any target.  Takes the names as the catalog has them. */
extern void mm_report_not_deployed(const char *target, const char *model,
								   const char *environment);

/* The LocalPointers of a model, to whichever version. */
extern List *mm_catalog_model_pointers(const char *model);

#endif
