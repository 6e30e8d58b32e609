/*
 * image.h
 *		Comparing and hashing values, by their bytes or by their type's equality.
 */
#ifndef MM_IMAGE_H
#define MM_IMAGE_H

#include "access/tupdesc.h"
#include "fmgr.h"

/* Both look at the first "count" columns, and ignore compression and TOAST. */
extern int64 mm_image_hash(TupleDesc desc, int count, const Datum *values,
						   const bool *nulls);
extern bool mm_images_equal(TupleDesc desc, int count, const Datum *values,
							const bool *nulls, const Datum *other_values,
							const bool *other_nulls);

/*
 * A hash of the columns with these numbers.  If the first is a number, it makes the upper
 * half, so that rows with neighbouring ids are found and written together.
 */
extern int64 mm_identifying_key(TupleDesc desc, const List *columns, const Datum *values,
								const bool *nulls);

typedef enum HashMethod
{
	HASH_BY_LONG_FUNCTION,
	HASH_BY_SHORT_FUNCTION,
	HASH_BY_TEXT,	/* for a type whose equal values print alike */
	HASH_BY_NOTHING /* slow, but right, since equality is checked afterwards */
} HashMethod;

/* Hashes one part of a key so that equal values agree. */
typedef struct KeyHasher
{
	HashMethod method;
	FmgrInfo function;
	Oid collation;
} KeyHasher;

extern void mm_key_hasher_init(KeyHasher *hasher, Oid type, Oid collation,
							   MemoryContext memory);

/* A key's hash starts at zero, and takes in its parts in order. */
extern int64 mm_key_hash_add(int64 hash, KeyHasher *hasher, Datum value, bool isnull);

#endif
