/*
 * clauses.h
 *		A model's properties as the clauses of Snowflake's CREATE statements.
 */
#ifndef MM_SNOWFLAKE_CLAUSES_H
#define MM_SNOWFLAKE_CLAUSES_H

#include "snowflake/ddl.h"

#define CLUSTER_BY_KEY "CLUSTER BY"

typedef struct Clause
{
	const char *key;  /* TARGET_LAG */
	const char *text; /* TARGET_LAG = '2 minutes' */
	bool assigns;	  /* it has the form "key = value" */
} Clause;

/*
 * The Clauses that this kind of object takes, in the order of the definition.
 * A table without a name is for people to read, and keeps their spelling.
 */
extern List *mm_snowflake_clauses(const RemoteTable *table);

/* NULL if none of the Clauses has this key. */
extern const Clause *mm_snowflake_find_clause(const List *clauses, const char *key);

/* Whether a VIEW is secure, or has a policy or a tag, which its query alone would lack.
 */
extern bool mm_snowflake_view_is_guarded(const Model *model);

/* The model's own warehouse, written like the target's option; or NULL. */
extern const char *mm_snowflake_own_warehouse(const Model *model);

/* Refuses properties that Snowflake's manual rules out, alone or together. */
extern void mm_snowflake_check_properties(const Model *model);

/* What CREATE says that it makes: "TRANSIENT DYNAMIC ICEBERG TABLE". */
extern char *mm_snowflake_created_type(const RemoteTable *table);

#endif
