/*
 * ledger.h
 *		What a target has, and queueing the statements that change it.
 */
#ifndef MM_LEDGER_H
#define MM_LEDGER_H

#include "catalog/outbox.h"
#include "common/names.h"
#include "model/model.h"
#include "snowflake/client/account.h"
#include "snowflake/ddl.h"

/* A version's table or view, or an environment's view of one. */
typedef struct RemoteObject
{
	const char *name; /* quoted */
	bool exists;
	const OutboxEntry *creation;
	Model *model;	 /* with the properties that were last set */
	int snapshot_id; /* whence they came */
	Model *half_set; /* those of a later change, if only part of it succeeded */
	List *readers;	 /* see mm_ledger_readers() */
	bool altered;	 /* since its creation; for a view, that its grants were sent */
	bool suspended;
	TimestampTz loaded_at;
	bool fresh; /* this ledger has queued what fills it */

	/* The entries that will make it so; zero for those that have succeeded. */
	int created_or_dropped_by;
	int altered_by;
} RemoteObject;

typedef struct Ledger
{
	const Account *account;
	List *objects; /* upstream first */
	NameMap *by_name;
	List *moves; /* pending entries, after which every view has moved */

	bool has_queued;

	/* The sequence being queued */
	const char *role;
	const char *query_tag;
	int previous;
	List *schemas;
} Ledger;

/* As it will be once all that is queued has succeeded, or only as far as it has. */
extern Ledger *mm_ledger_expected(const Account *account);
extern Ledger *mm_ledger_confirmed(const Account *account);

/* As much of the expected one as it takes to drop this object. */
extern Ledger *mm_ledger_around(const Account *account, const char *name);

/* NULL unless it exists. */
extern RemoteObject *mm_ledger_find(const Ledger *ledger, const char *name);

/* The existing views of an environment. */
extern List *mm_ledger_views(const Ledger *ledger, const char *environment);

/* The objects that read this one, however indirectly, upstream first; dropped ones too.
 */
extern List *mm_ledger_readers(const RemoteObject *object);

/* An environment's view that shows rows which come from the object, or NULL. */
extern RemoteObject *mm_ledger_viewer(const RemoteObject *object);

extern bool mm_object_is_view(const RemoteObject *object); /* an environment's */
extern bool mm_object_is_dynamic(const RemoteObject *object);
extern const char *mm_object_type(const RemoteObject *object);

/* A version's table or view, with the properties that were last set. */
extern RemoteTable mm_object_table(const Ledger *ledger, const RemoteObject *object);

/* Names these in the tag of what is queued from now on; "deployment" may be zero. */
extern void mm_ledger_tag(Ledger *ledger, const char *environment, int64 deployment);

/*
 * Each statement needs the one before it, until a new sequence is started.  A
 * ledger starts with one that the current user sends.
 */
extern void mm_ledger_start_sequence(Ledger *ledger, const char *role);

/*
 * Adds an entry to the outbox, and its effect to the ledger.  It also needs
 * whatever is pending for its object and for those that it reads.
 */
extern void mm_ledger_queue(Ledger *ledger, OutboxEntry entry);

/* An entry for an existing object. */
extern OutboxEntry mm_entry_for(const RemoteObject *object, Effect effect,
								const char *statement);

/* The same with ALTER DYNAMIC TABLE, and what follows the name. */
extern OutboxEntry mm_entry_altering(const RemoteObject *table, Effect effect,
									 const char *action);

#endif
