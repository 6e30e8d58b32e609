/*
 * cron.h
 *		The schedules of FULL models.
 */
#ifndef MM_CRON_H
#define MM_CRON_H

#include "datatype/timestamp.h"

/*
 * The first instant later than "after" that the schedule names in that time
 * zone.  It has five fields, or is one of @hourly, @daily and the like.  Refuses
 * one that is malformed or never comes round.
 */
extern TimestampTz mm_cron_next(const char *cron, const char *time_zone,
								TimestampTz after);

#endif
