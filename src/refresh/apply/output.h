/*
 * output.h
 *		One of a job's tables, open for writing, and all that follows its changes.
 */
#ifndef MM_OUTPUT_H
#define MM_OUTPUT_H

#include "refresh/apply/frozen.h"
#include "refresh/apply/job.h"
#include "refresh/rows/execute.h"
#include "refresh/rows/image.h"
#include "refresh/rows/rowset.h"

typedef struct Output
{
	Job *job;
	const Stage *stage; /* NULL if only the visible columns are written */
	bool is_own;		/* it is the version's table */
	Oid relid;
	Writer *writer;
	TupleDesc desc;
	int columns; /* of the rows to write */

	KeyHasher *hashers; /* for each of the stage's keys */
	List *identifying;	/* see Stage */
	RowSet *handed_on;	/* optional: collects the change, for the stage's readers */
	Freeze *freeze;
	Writer *retained;
	List *queues; /* of the version's feeds */
	int64 growth; /* in rows */
} Output;

extern Output *mm_output_open(Job *job, const Table *table, const Stage *stage);

/*
 * Runs one of the stage's statements.  Raises an error if DDL has changed what
 * it means, which would mix rows of two definitions.
 */
extern void mm_output_compute(const Output *output, const char *sql,
							  QueryEnvironment *environment, const Consumer *consumer);

/* That check alone, for after a statement that is run in another way. */
extern void mm_output_require_assumptions(const Output *output);

/* The same, before the stage's table is open. */
extern void mm_stage_compute(const Job *job, const Stage *stage, const char *sql,
							 QueryEnvironment *environment, const Consumer *consumer);

/* Makes the writes visible to the job's next statements. */
extern void mm_output_close(Output *output);

/* What KEY_COLUMN is for a row to write. */
extern int64 mm_output_key(const Output *output, const Datum *values, const bool *nulls);

/* Adds a row that has no place yet to a netting, under that key. */
extern void mm_output_net(const Output *output, Netting *netting, const Datum *values,
						  const bool *nulls, int weight);

#endif
