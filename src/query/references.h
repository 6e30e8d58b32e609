/*
 * references.h
 *		The relations that a raw parse tree names.
 */
#ifndef MM_REFERENCES_H
#define MM_REFERENCES_H

#include "nodes/parsenodes.h"

#include "model/model.h"

typedef struct Reference
{
	RangeVar *name;
	Node **slot;		/* what points at it; NULL under TABLESAMPLE */
	SelectStmt *select; /* whose FROM clause has it */
} Reference;

/* Outer queries come first.  Names of WITH queries are left out. */
extern List *mm_references(SelectStmt *select);

/* Puts a subquery in the place of one of "references". */
extern void mm_reference_replace(const Reference *reference, const List *references,
								 const char *schema, SelectStmt *subquery);

/*
 * The name of the model that "schema.table" means in this model's query, or
 * NULL.  With no schema, the first model or relation along the path wins.
 */
extern char *mm_resolve_model(const Model *model, const char *schema, const char *table,
							  bool (*is_model)(const char *name, void *arg), void *arg);

#endif
