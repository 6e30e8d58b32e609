/*
 * hashes.h
 *		Calls that hash the values of expressions.
 */
#ifndef MM_HASHES_H
#define MM_HASHES_H

#include "nodes/pg_list.h"

/* A bigint that is the same for keys that are equal, each under its own collation. */
extern Node *mm_key_hash_call(List *keys);

/* One that is the same for values that are identical. */
extern Node *mm_image_hash_call(List *values);

#endif
