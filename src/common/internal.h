/*
 * internal.h
 *		The functions of ours that generated SQL calls.
 */
#ifndef MM_INTERNAL_H
#define MM_INTERNAL_H

#include "nodes/primnodes.h"

/* By its name in INTERNAL_SCHEMA, where none is overloaded. */
extern Oid mm_internal_function(const char *name);

extern Node *mm_call(Oid function, List *arguments);

/* Whether it calls anything but built-in functions and the hash functions of types. */
extern bool mm_calls_user_code(Node *expression);

#endif
