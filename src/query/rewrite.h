/*
 * rewrite.h
 *		A query as it was written, but for the names of the models it reads.
 */
#ifndef MM_REWRITE_H
#define MM_REWRITE_H

#include "model/model.h"
#include "model/text/span.h"

/*
 * Returns the SQL that stands for the model called "name" (as in Model.name),
 * or NULL if there is no such model.  "catalog" is the one written, or NULL.
 */
typedef const char *(*ModelReplacer)(const char *catalog, const char *name, void *arg);

/*
 * Works on tokens, so the query need not be one that PostgreSQL can parse.  A
 * replaced name gets an alias if it has none.  Comments and the last semicolon
 * are left out.  "replacer" may be NULL.
 */
extern char *mm_model_rewrite_query(const Model *model, ModelReplacer replacer,
									void *arg);

/* The same for another query that is to be read along the model's search_path. */
extern char *mm_rewrite_query(const Model *model, const char *sql, Syntax syntax,
							  ModelReplacer replacer, void *arg);

/*
 * Returns the SQL that stands for any other relation, whose name has up to three
 * parts, or NULL to leave it.  Clears "renamed" if the last part stays the same.
 */
typedef const char *(*SourceReplacer)(Span name, bool *renamed, void *arg);

/* The same again, with sources replaced too. */
extern char *mm_rewrite_relations(const Model *model, const char *sql, Syntax syntax,
								  ModelReplacer replacer, SourceReplacer source_replacer,
								  void *arg);

#endif
