/*
 * json.h
 *		Rows as jsonb, without running another role's code.
 *
 * The owner of a type can give it a cast to json, which to_json runs as whoever calls
 * it.  A column that would reach such a cast is shown as its text, unless the cast's
 * function belongs to the current user or to a superuser.
 */
#ifndef MM_JSON_H
#define MM_JSON_H

#include "access/tupdesc.h"
#include "utils/jsonb.h"

typedef struct JsonShape JsonShape;

/* Both are to be called as the same user. */
extern JsonShape *mm_json_shape(TupleDesc desc);
extern Jsonb *mm_row_as_jsonb(const JsonShape *shape, const Datum *values,
							  const bool *nulls);

#endif
