/*
 * usage.h
 *		How much of this worker's time each role has had lately.
 */
#ifndef MM_USAGE_H
#define MM_USAGE_H

#include "datatype/timestamp.h"

extern void mm_usage_charge(Oid role, int64 microseconds);

/* In microseconds, of which older ones count for less. */
extern double mm_usage_of(Oid role, TimestampTz now);

#endif
