/*
 * databases.h
 *		The launcher's private list of the databases that workers may enter.
 */
#ifndef MM_DATABASES_H
#define MM_DATABASES_H

#include "nodes/pg_list.h"

#include "worker/pool.h"

typedef struct Database
{
	Oid oid;
	Oid extension; /* as a worker last found it */
	Report report; /* the latest of any worker */

	TimestampTz not_before; /* no process is started earlier */
	int failures;			/* workers in a row that died before their first report */
	TimestampTz sender_started_at;

	bool listed;
} Database;

/* Reads pg_database again, in the caller's transaction, and returns the Databases. */
extern List *mm_databases_scan(void);

/* NULL if the last scan left it out. */
extern Database *mm_database_find(Oid oid);

/* Whether some command is waiting for the workers to get out of its way. */
extern bool mm_database_is_wanted(const Database *database);

#endif
