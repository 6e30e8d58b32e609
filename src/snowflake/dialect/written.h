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

/* What stands for the parent in FROM: its table, or a VIEW's query in parentheses. */
extern char *mm_snowflake_parent_source(const RemoteParent *parent);

/* The query respelled, with the names of the RemoteParents replaced. */
extern char *mm_snowflake_as_written(const Model *model, List *parents);

#endif
