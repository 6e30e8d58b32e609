/*
 * sources.h
 *		Where a target has the sources that models read.
 */
#ifndef MM_SNOWFLAKE_SOURCES_H
#define MM_SNOWFLAKE_SOURCES_H

#include "model/model.h"
#include "model/text/span.h"
#include "snowflake/dialect/quote.h"

/* The options of a target that place a source; each may be unset. */
typedef struct SourceMap
{
	char *database;
	char *schema;
	List *entries; /* from mm_source_entries */
} SourceMap;

/* Reads the option "sources"; NIL if it is malformed, or names a source twice. */
extern List *mm_source_entries(const char *option);

/* A dotted name of up to three parts, as Snowflake reads it. */
extern RemoteName mm_source_read_name(Span name);

/* Where the source is that the model calls "written", both in Snowflake's spelling. */
extern RemoteName mm_source_locate(const SourceMap *map, const Model *model,
								   RemoteName written);

#endif
