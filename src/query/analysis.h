/*
 * analysis.h
 *		From a model's text to PostgreSQL's analysed query.
 */
#ifndef MM_ANALYSIS_H
#define MM_ANALYSIS_H

#include "nodes/parsenodes.h"

#include "model/model.h"

/* Columns of physical tables that start so are bookkeeping; no query may have one. */
#define HIDDEN_PREFIX "__mm_"

typedef struct Column
{
	char *name;
	Oid type;
	int32 typmod;
	Oid collation;
} Column;

/* A model that the analysed one reads. */
typedef struct Parent
{
	const Model *model;
	List *columns;

	/*
	 * The analysed query that stands for it, which returns those columns.  If
	 * NULL, a placeholder of typed NULLs stands there instead.
	 */
	Query *query;
} Parent;

typedef struct Analysis
{
	Query *query;  /* not rewritten: views are still relations */
	List *columns; /* of the result */
	List *names;   /* RangeVars, as written, of the relations that are not parents */

	/* A literal such as 'now' or 'today' was read as a date or a time. */
	bool has_clock_literal;
} Analysis;

/*
 * The names of the models that the query reads, found by asking "is_model"
 * along the pinned search_path.  Analyses nothing.
 */
extern List *mm_model_parent_names(const Model *model,
								   bool (*is_model)(const char *name, void *arg),
								   void *arg);

/*
 * Each reference to one of "parents" becomes a subquery; other relations stay
 * locked in ACCESS SHARE.  The caller has become the model.  Works in a
 * read-only transaction.  Errors name the model and point into its query.
 */
extern Analysis *mm_model_analyze(const Model *model, List *parents);

/* Analyses likewise, only for its errors, another query that runs as the model. */
extern void mm_analyze_for_model(const Model *model, char *sql, SelectStmt *select,
								 List *parents);

/* The Columns that the header declares, an EXTERNAL model's for instance, or NIL. */
extern List *mm_model_declared_columns(const Model *model);

/* The name of the parent for which this subquery is the placeholder, or NULL. */
extern const char *mm_placeholder_model(const Query *subquery);

/* The query as SQL that means the same under the current search_path. */
extern char *mm_deparse_query(const Query *query);

#endif
