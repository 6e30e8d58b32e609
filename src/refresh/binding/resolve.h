/*
 * resolve.h
 *		Analysing the query of a version against what exists now.
 */
#ifndef MM_RESOLVE_H
#define MM_RESOLVE_H

#include "storage/lockdefs.h"

#include "catalog/versions.h"
#include "query/analysis.h"

/* The names in one model's text, and the relations that they stood for. */
typedef struct Names
{
	const Model *model;
	List *names;
	List *relids;
} Names;

/* A parent that belongs to another role, which may withdraw its grant at any time. */
typedef struct ForeignParent
{
	Version *parent;
	const Model *child;
	Oid through; /* the child's lens on it, or else its relation */
} ForeignParent;

typedef struct Resolution
{
	Analysis *analysis;
	List *names; /* Names of the model, and of each VIEW model inlined into it */
	List *foreign_parents;
} Resolution;

/* Parents become their relations; but VIEW ones their text, if asked and allowed. */
extern Resolution *mm_resolve(const Version *version, const Model *model,
							  bool inline_views);

/* Whether every name still means the same.  Locks what they mean, in that mode. */
extern bool mm_resolution_stands(const Resolution *resolution, LOCKMODE mode);

/* Raises an error if it has been dropped. */
extern Version *mm_require_version(int id);

#endif
