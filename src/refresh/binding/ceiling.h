/*
 * ceiling.h
 *		The greatest value that a table's bounds and constraints allow in a column.
 *
 * Only for types whose values are whole numbers inside: integers, dates and timestamps.
 */
#ifndef MM_CEILING_H
#define MM_CEILING_H

#define NO_CEILING PG_INT64_MAX

/* NO_CEILING also if the column can be NULL, or is of another type. */
extern int64 mm_ceiling(Oid relid, const char *column);

extern Datum mm_ceiling_datum(int64 ceiling, Oid type);

#endif
