/*
 * passage.h
 *		Whether the passing of time alone has changed a version.
 */
#ifndef MM_PASSAGE_H
#define MM_PASSAGE_H

#include "refresh/binding/summary.h"

typedef enum Passage
{
	PASSAGE_CHANGES_NOTHING,
	PASSAGE_CHANGES_SOME, /* or may */
	PASSAGE_CHANGES_ALL
} Passage;

/*
 * From the version's data timestamp to mm_instant(), under the active MVCC snapshot.
 * Writes nothing.  Unless "searches" is set, it reads no rows, and so may say SOME
 * for nothing.
 */
extern Passage mm_passage(const Binding *binding, const Version *version,
						  const Summary *last, bool searches);

#endif
