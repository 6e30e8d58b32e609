/*
 * binding.h
 *		A version compiled against the database as it stands.
 */
#ifndef MM_BINDING_H
#define MM_BINDING_H

#include "capture/capture.h"
#include "delta/program.h"
#include "refresh/binding/expiry.h"
#include "refresh/binding/resolve.h"
#include "refresh/rows/plans.h"

/* The changes to one member of a source. */
typedef struct MemberLog
{
	const Input *input; /* NULL unless the version is incremental */
	Subscription subscription;
	char *mark; /* of the member, its storage and its capture; NULL if it has none */
} MemberLog;

/* One of the version's tables. */
typedef struct Table
{
	char *name; /* in DATA_SCHEMA */
	List *columns;
	const Stage *stage; /* NULL unless the version is incremental */
	Oid relid;			/* InvalidOid if it is missing, or has other columns */
} Table;

typedef struct Binding
{
	MemoryContext memory;
	uint64 compiled_at; /* by the clock of the cache */
	bool is_outdated;	/* right only for the MVCC snapshot that it was compiled under */
	char *version;
	Resolution *resolution;
	Survey *survey;

	Program *program; /* NULL if every refresh is full */
	char *refusal;	  /* and if so, why */
	bool tracked;	  /* only captured changes, and the ticks of its stages, change it */

	char *frozen_where; /* as the definition had it; empty if it had none */
	Node *frozen;		/* that predicate, or NULL */
	Expiry *expiry;

	Plans *plans;
	List *logs;
	List *tables; /* the stages in order; the last is the version's own */

	/* Of all else that stored rows depend on; NULL while a table or capture is missing */
	char *digest;
	char *marks; /* those of the logs, end to end; then any bounds of expiry.h */
} Binding;

/*
 * Compiles in a new memory context under the current one.  Read-only; leaves
 * the sources locked.  "choices" are as for mm_program_compile, and "partitions" as for
 * mm_survey_locking.
 */
extern Binding *mm_binding_compile(const Version *version, const char *choices,
								   LOCKMODE partitions);

/* The log that a locked table would have as a member of the input. */
extern MemberLog *mm_input_log(const Input *input, Oid member);

/* Takes marks apart, and tells which table one is of. */
extern List *mm_split_marks(const char *marks);
extern Oid mm_mark_member(const char *mark);

/* Subscriptions that cover all the logs, one for each table. */
extern List *mm_binding_subscriptions(const Binding *binding);

/* The name of the table of a stage that is not the last, counted from 1. */
extern char *mm_stage_table_name(const Version *version, int number);

/* The name of the table that keeps its changes; see retention.h. */
extern char *mm_retention_table_name(const Version *version);

#endif
