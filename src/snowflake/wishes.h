/*
 * wishes.h
 *		What the catalog of environments asks of a target's tables.
 */
#ifndef MM_WISHES_H
#define MM_WISHES_H

#include "snowflake/ddl.h"
#include "snowflake/ledger.h"

/* A version at which some environment points. */
typedef struct Wish
{
	const char *name;  /* quoted */
	RemoteTable table; /* with the properties in force, and the tightest lag */
	const char *version;
	int snapshot_id;
	bool suspended;
} Wish;

/* Upstream first. */
extern List *mm_wishes(const Account *account);

/* NULL if no environment wants a table of that name. */
extern Wish *mm_wish_find(const List *wishes, const char *name);

#endif
