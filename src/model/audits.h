/*
 * audits.h
 *		The audits that a model declares, as queries.
 */
#ifndef MM_AUDITS_H
#define MM_AUDITS_H

#include "model/definition.h"
#include "model/model.h"

typedef struct Audit
{
	char *name;
	char *arguments; /* as written; may be empty */
	bool blocking;
	char *query; /* returns the offending rows */
} Audit;

/* Those that the header calls, then the AUDITs that it does not; none that is skipped. */
extern List *mm_model_audits(const Model *model);

/* Counts what an Audit's query returns, with the query "rows" for @this_model. */
extern char *mm_audit_counting_query(const char *rows, const char *query);

/* An error context callback that names an Audit. */
extern void mm_audit_error_context(void *audit);

/* Adds those among these AUDITs that the header calls and the file does not define. */
extern void mm_audits_adopt(Definition *definition, const List *shared);

/* For mm_definition_check. */
extern void mm_audit_definitions_check(const Definition *definition);
extern void mm_audit_calls_check(const Definition *definition);

#endif
