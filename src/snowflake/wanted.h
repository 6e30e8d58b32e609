/*
 * wanted.h
 *		What the catalog of environments asks of a target's tables.
 */
#ifndef MM_WANTED_H
#define MM_WANTED_H

#include "snowflake/ddl.h"
#include "snowflake/ledger.h"

/* A version at which some environment points. */
typedef struct WantedTable
{
	const char *name;  /* quoted */
	RemoteTable table; /* with the properties in force, and the tightest lag */
	const char *version;
	int snapshot_id;
	bool suspended;
} WantedTable;

/* Upstream first. */
extern List *mm_wanted_tables(const Account *account);

/* NULL if no environment wants a table of that name. */
extern WantedTable *mm_wanted_table(const List *wanted_tables, const char *name);

#endif
