/*
 * ddl.h
 *		The text of the statements that build and change models on Snowflake.
 *
 * Nothing here reads the catalog or the network.  Every result is a single
 * statement, or a list of them.
 */
#ifndef MM_SNOWFLAKE_DDL_H
#define MM_SNOWFLAKE_DDL_H

#include "snowflake/dialect/dialect.h"
#include "snowflake/dialect/quote.h"

/* One version of a model on a target. */
typedef struct RemoteTable
{
	const Model *model; /* with the properties in force */
	RemoteName *name;	/* from mm_snowflake_physical_name */
	bool preview;
	const char *warehouse; /* the target's option as written, or NULL */
} RemoteTable;

/*
 * MANAGED__<schema>.<schema>__<table>__<version>, and <schema>[__<environment>].<table>.
 * "database" is the target's, in Snowflake's spelling, or NULL; a model's own
 * catalog takes its place.
 */
extern RemoteName *mm_snowflake_physical_name(const Model *model, const char *version,
											  bool preview, const char *database);
extern RemoteName *mm_snowflake_view_name(const Model *model, const char *environment,
										  const char *database);

/* "DYNAMIC TABLE", "TABLE" or "VIEW", as DROP and ALTER want it. */
extern const char *mm_snowflake_object_type(ModelKind kind, bool preview);

/* CREATE SCHEMA IF NOT EXISTS, for the schema that holds "name". */
extern char *mm_snowflake_create_schema(const RemoteName *name);

/*
 * CREATE OR REPLACE of a dynamic table; of a plain table, for a preview or a
 * FULL model; or of a view.  Refuses a property that cannot be sent.
 */
extern char *mm_snowflake_create(const RemoteTable *table, const RemoteQuery *query);

/* The query that such a statement has, and the names of the columns that it lists. */
extern RemoteQuery *mm_snowflake_query_in(const char *creation);

/* The same statement again, with the properties that the table has now. */
extern char *mm_snowflake_recreate(const RemoteTable *table, const char *creation);

/* The ALTERs that take a table from the properties of "before" to its own; may be NIL. */
extern List *mm_snowflake_alter(const RemoteTable *table, const Model *before);

/* An environment's view: CREATE OR REPLACE VIEW ... COPY GRANTS. */
extern char *mm_snowflake_create_pointer(const RemoteName *view,
										 const RemoteTable *table);

/* CREATE OR REPLACE DYNAMIC TABLE under the model's own name, for people to read. */
extern char *mm_snowflake_readable_create(const Model *model, const RemoteQuery *query);

/*
 * Only the account knows how a warehouse is spelled, and which is the current
 * one, so the sender passes every statement through here.  "spell" is called
 * for each warehouse that the statement sets, with its folded name or with NULL
 * for CURRENT_WAREHOUSE(), and returns the account's spelling, unquoted.
 */
extern char *mm_snowflake_resolve_warehouses(const char *statement,
											 char *(*spell)(const char *name, void *arg),
											 void *arg);

/* A Model.target_lag as Snowflake takes it, unquoted: "90 minutes" or "DOWNSTREAM". */
extern char *mm_snowflake_lag(int64 target_lag);

#endif
