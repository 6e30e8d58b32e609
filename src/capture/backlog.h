/*
 * backlog.h
 *		How much of the change logs a version has yet to apply.
 */
#ifndef MM_BACKLOG_H
#define MM_BACKLOG_H

#include "datatype/timestamp.h"

typedef struct LogBacklog
{
	int64 bytes;
	TimestampTz oldest; /* when the first was written; infinity if there is none */
} LogBacklog;

/*
 * What other transactions have added to a log since the frontier, under the active MVCC
 * snapshot.  Stops weighing once it is past "limit" bytes.
 */
extern LogBacklog mm_log_backlog(int64 log, const char *frontier, int64 limit);

#endif
