/*
 * retention.h
 *		Keeping a version's own changes, for time travel.
 *
 * They are in a table beside the version's: its visible columns, then the data
 * timestamp of the refresh, then a weight.  With no retention there is none.
 */
#ifndef MM_RETENTION_H
#define MM_RETENTION_H

#include "refresh/apply/job.h"

/* InvalidOid if there is none for these visible Columns. */
extern Oid mm_retention_table(const Version *version, List *columns);

/* How far back the model asks to be retained. */
extern TimestampTz mm_retention_limit(const Model *model, TimestampTz now);

/* Creates, replaces or drops that table, to suit the model and these Columns. */
extern void mm_retention_provide(Job *job, List *columns);

/* NULL if the job's changes are not to be kept. */
extern Writer *mm_retention_open(const Job *job);
extern void mm_retention_add(Writer *retained, TupleTableSlot *row, int weight,
							 TimestampTz at);

/* Deletes the changes that have aged out. */
extern void mm_retention_trim(const Job *job);

#endif
