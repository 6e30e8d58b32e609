/*
 * merge.h
 *		Which of two environments has changed a model, where they differ.
 */
#ifndef MM_MERGE_H
#define MM_MERGE_H

#include "catalog/snapshots.h"

/* A model whose own definition differs between the source and the destination. */
typedef struct Difference
{
	const char *name;
	Model *source; /* NULL if the source does not have it */
	bool changed;  /* by the source */
	bool from_archive;
	bool overtaken; /* the destination has changed it since */
} Difference;

typedef struct Promotion
{
	const char *target;
	const char *source;
	const char *destination;
	List *offered; /* the ModelSnapshots of the source */
	List *current; /* and those of the destination */
} Promotion;

/* Of the definition alone, whatever its parents are.  The snapshot may be NULL. */
extern const char *mm_definition_digest(const ModelSnapshot *snapshot);

extern List *mm_merge_differences(const Promotion *promotion);

/* The destination's Models with the source's changes.  Refuses if one is overtaken. */
extern List *mm_merge_changes(const Promotion *promotion, List *differences);

/* Warns of the work that would be undone by taking all of the source. */
extern void mm_merge_warn_of_losses(const Promotion *promotion, List *differences);

#endif
