/*
 * edits.h
 *		The history of two environments, as changes to single definitions.
 */
#ifndef MM_EDITS_H
#define MM_EDITS_H

#include "nodes/pg_list.h"

/* The digest of a model that an environment does not have. */
#define NO_DEFINITION ""

/* A deployment gave a model another definition.  A change upstream is no Revision. */
typedef struct Revision
{
	const char *model;
	const char *definition; /* a digest */
	bool from_archive;

	/* An environment starts as a copy of prod, and so has prod's Revisions until then. */
	bool in_source;
	bool in_destination;
	bool inherited; /* the source has it in that way */
} Revision;

/* Oldest first.  The destination need not exist. */
extern List *mm_catalog_edits(const char *target, const char *source,
							  const char *destination);

#endif
