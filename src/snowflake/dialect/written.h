/*
 * written.h
 *		Text that goes to Snowflake untranslated.
 */
#ifndef MM_WRITTEN_H
#define MM_WRITTEN_H

#include "model/model.h"

/*
 * A piece of the model's text, with its strings and names spelled so that
 * Snowflake reads them as the model's own dialect does.
 */
extern char *mm_snowflake_respell(const Model *model, const char *text);

/* The query respelled, with the names of those RemoteParents that have one replaced. */
extern char *mm_snowflake_as_written(const Model *model, List *parents);

#endif
