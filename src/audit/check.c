/*
 * check.c
 *		Checking the names and types in a model's audits, before anything is built.
 */
#include "postgres.h"

#include "audit/audit.h"
#include "common/lists.h"
#include "model/audits.h"
#include "model/parse.h"
#include "query/analysis.h"
#include "query/references.h"

typedef struct AuditCheck
{
	ParentFinder find;
	void *arg;
	List *parents;
} AuditCheck;

static bool
add_parent(const char *name, void *arg)
{
	AuditCheck *check = arg;
	Parent *parent = check->find(name, check->arg);

	if (parent != NULL)
		check->parents = lappend(check->parents, parent);
	return parent != NULL;
}

void
mm_audit_check(const Model *model, ParentFinder find, void *arg)
{
	foreach_item(Audit, audit, mm_model_audits(model))
	{
		ErrorContextCallback context = {error_context_stack, mm_audit_error_context,
										audit};
		char *sql =
			mm_audit_counting_query(psprintf("TABLE %s", model->name), audit->query);
		SelectStmt *select;
		AuditCheck check = {find, arg};
		Identity previous;

		error_context_stack = &context;
		select = mm_parse_select(sql, mm_definition_header_syntax(model->definition));
		foreach_item(Reference, reference, mm_references(select))
			mm_resolve_model(model, reference->name->schemaname, reference->name->relname,
							 add_parent, &check);
		previous = mm_become_model(model);
		mm_analyze_for_model(model, sql, select, check.parents);
		mm_identity_restore(previous);
		error_context_stack = context.previous;
	}
}
