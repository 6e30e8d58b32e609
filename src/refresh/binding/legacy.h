/*
 * legacy.h
 *		The frozen rows that a version takes over from the one that it replaces.
 */
#ifndef MM_LEGACY_H
#define MM_LEGACY_H

#include "model/model.h"

typedef struct Legacy
{
	int heir;			/* the id of the version that takes them over */
	const Model *model; /* of the other, as its environment had it */
	Oid table;			/* the other's, locked */
} Legacy;

#endif
