/*
 * lineup.h
 *		The snapshots of one environment, as Snowflake is to have them.
 */
#ifndef MM_LINEUP_H
#define MM_LINEUP_H

#include "catalog/snapshots.h"
#include "snowflake/client/account.h"
#include "snowflake/ddl.h"

/* A model that has a table or a view. */
typedef struct Member
{
	const ModelSnapshot *snapshot;
	RemoteTable table;
	const char *name; /* the table's, quoted */
	List *parents;	  /* Members */
	RemoteQuery *query;

	/*
	 * Its readers have its query in place of its name.  So it is for most views, since
	 * Snowflake refuses one between dynamic tables.
	 */
	bool inlined;
} Member;

typedef struct Lineup
{
	const Account *account;
	List *members;	 /* upstream first */
	List *externals; /* RemoteParents */
} Lineup;

/* The snapshots come upstream first, and include all that they read. */
extern Lineup *mm_lineup(const Account *account, List *snapshots);

/* Adds one that is not EXTERNAL, after all that it reads. */
extern Member *mm_lineup_add(Lineup *lineup, const ModelSnapshot *snapshot);

/* NULL if the model is not there, or is EXTERNAL. */
extern Member *mm_lineup_member(const Lineup *lineup, const char *model);

/* Translates on first use. */
extern const RemoteQuery *mm_lineup_query(const Lineup *lineup, Member *member);

/* Translates any query that reads, of the lineup's models, only these Members. */
extern RemoteQuery *mm_lineup_translate(const Lineup *lineup, const Model *model,
										const List *parents);

/*
 * The nearest Members upstream that "stop" accepts, looking through those that
 * it does not.
 */
extern List *mm_member_upstream(const Member *member, bool (*stop)(const Member *));

extern bool mm_member_is_dynamic(const Member *member);
extern bool mm_member_has_rows(const Member *member); /* it is not a VIEW */

/* A snapshot's table or view, and its quoted name. */
extern RemoteTable mm_remote_table(const Account *account, const ModelSnapshot *snapshot);
extern char *mm_remote_table_name(const Account *account, const ModelSnapshot *snapshot);

#endif
