/*
 * signature.h
 *		Describing the objects that a query uses, to notice when they change.
 */
#ifndef MM_SIGNATURE_H
#define MM_SIGNATURE_H

#include "access/htup.h"

#include "query/survey.h"

/* Returns NULL, or some other text than before, if the object has gone. */
typedef char *(*Describer)(Oid object);

/* For a Describer: a column of a catalog's row, or "" where it is NULL. */
extern char *mm_syscache_text(int cache, HeapTuple tuple, AttrNumber column);

/* Each of these appends to the survey's signature. */
extern void mm_sign_identity(Survey *survey, Oid object);
extern void mm_sign_description(Survey *survey, Describer describe, Oid object);
extern void mm_sign_function(Survey *survey, Oid function);
extern void mm_sign_type(Survey *survey, Oid type);
extern void mm_sign_source(Survey *survey, const Source *source);

/* Whether the objects that no lock protects are still as they were signed. */
extern bool mm_assumptions_hold(const Survey *survey);

#endif
