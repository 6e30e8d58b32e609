/*
 * signature.h
 *		Describing the objects that a query uses, to notice when they change.
 *
 * Each function appends to the survey's signature.
 */
#ifndef MM_SIGNATURE_H
#define MM_SIGNATURE_H

#include "delta/survey.h"

extern void mm_sign_function(Survey *survey, Oid function);
extern void mm_sign_type(Survey *survey, Oid type);
extern void mm_sign_source(Survey *survey, const Source *source);

#endif
