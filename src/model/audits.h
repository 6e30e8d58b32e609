/*
 * audits.h
 *		The audits that a model declares, as queries.
 */
#ifndef MM_AUDITS_H
#define MM_AUDITS_H

#include "model/definition.h"
#include "model/model.h"

/* The relation that stands for the audited model in an audit's query. */
#define THIS_MODEL "__mm_this_model"

typedef struct Audit
{
	char *name;
	char *arguments; /* as written; may be empty */
	bool blocking;
	char *query; /* returns the offending rows */
} Audit;

/* Those that the header calls, then the AUDITs that it does not; none that is skipped. */
extern List *mm_model_audits(const Model *model);

/* Adds those among these AUDITs that the header calls and the file does not define. */
extern void mm_audits_adopt(Definition *definition, const List *shared);

/* For mm_definition_check. */
extern void mm_audit_definitions_check(const Definition *definition);
extern void mm_audit_calls_check(const Definition *definition);

#endif
