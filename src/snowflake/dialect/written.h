/*
 * written.h
 *		Text that goes to Snowflake untranslated.
 */
#ifndef MM_WRITTEN_H
#define MM_WRITTEN_H

#include "snowflake/dialect/dialect.h"

/*
 * A piece of the model's text, with its strings and names spelled so that
 * Snowflake reads them as the model's own dialect does.
 */
extern char *mm_snowflake_respell(const Model *model, const char *text);

/* NULL if "name" is, or if none of the RemoteParents has it. */
extern const RemoteParent *mm_snowflake_find_parent(const List *parents,
													const char *name);

/* Whether "catalog", written before the model's name in a query, is its database. */
extern bool mm_snowflake_is_database_of(const Model *model, const char *catalog,
										const SourceMap *map);

/* One query's view of a target. */
typedef struct Placer
{
	const Model *model;
	List *parents;		  /* RemoteParents */
	const SourceMap *map; /* NULL for people to read */
	List *sources;		  /* the quoted names of those placed so far */
} Placer;

/* What stands in FROM for a parent: its table, or its query in parentheses. */
extern char *mm_snowflake_place_parent(Placer *placer, const RemoteParent *parent);

/* Where a source is, whose name has PostgreSQL's spelling; "catalog" may be NULL. */
extern RemoteName mm_snowflake_place_source(Placer *placer, const char *catalog,
											const char *schema, const char *table);

/* The query respelled and, if there is a map, with its relations placed. */
extern char *mm_snowflake_as_written(Placer *placer);

/*
 * A query in Snowflake's SQL, in the form in which it is compared with another.
 * Parts that a relation's name lacks are those of "home".
 */
extern char *mm_snowflake_comparable(const Model *model, const char *query,
									 const RemoteName *home);

#endif
