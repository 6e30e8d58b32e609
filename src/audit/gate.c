/*
 * gate.c
 *		Auditing a refresh before it commits, for a model with audit_refreshes.
 *
 * The rows that were there have passed already.  So an audit that judges each row by
 * itself is shown only those that have come, and costs what the change costs.
 */
#include "postgres.h"

#include "parser/analyze.h"
#include "parser/parser.h"

#include "audit/audit.h"
#include "audit/gate.h"
#include "catalog/audit_results.h"
#include "catalog/pointers.h"
#include "common/lists.h"
#include "model/parse.h"
#include "query/rewrite.h"
#include "refresh/rows/execute.h"
#include "store/lens.h"
#include "store/store.h"

#define ARRIVALS HIDDEN_PREFIX "arrivals"

typedef struct Gate
{
	const Version *version;
	const Model *model;
	const RowSet *arrivals;
} Gate;

void (*mm_gate_refusal_hook)(int version_id);

/* Of those that share the version, prod has the last word on its definition. */
static const char *
environment_of(const Version *version)
{
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(version->model))
		if (pointer->version_id == version->id)
			return pointer->environment;
	return PROD;
}

static const char *
other_model(const char *catalog, const char *name, void *arg)
{
	const Gate *gate = arg;

	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(name))
	{
		Version *version = mm_catalog_version(pointer->version_id);

		if (version != NULL &&
			strcmp(pointer->environment, environment_of(gate->version)) == 0)
		{
			mm_lens_provide(version, gate->version->version, gate->model);
			(void) mm_store_open(version);
			return psprintf("(%s)", mm_store_select_from(
										mm_lens_hold(version, gate->version->version)));
		}
	}
	return NULL;
}

/* Whether it only filters the model, which is the one WITH query above it. */
static bool
judges_single_rows(const Query *query)
{
	const RangeTblEntry *entry;

	if (list_length(query->rtable) != 1 || query->hasAggs || query->hasWindowFuncs ||
		query->hasSubLinks || query->groupClause || query->groupingSets ||
		query->havingQual || query->distinctClause || query->limitCount ||
		query->limitOffset || query->cteList)
		return false;
	entry = linitial(query->rtable);
	return entry->rtekind == RTE_CTE ||
		   (entry->rtekind == RTE_SUBQUERY && judges_single_rows(entry->subquery));
}

static bool
needs_arrivals_only(const char *counting_sql)
{
	Query *counting =
		parse_analyze_fixedparams(linitial(raw_parser(counting_sql, RAW_PARSE_DEFAULT)),
								  counting_sql, NULL, 0, NULL);

	return judges_single_rows(linitial_node(RangeTblEntry, counting->rtable)->subquery);
}

static void
take_count(Datum *values, bool *nulls, void *count)
{
	*(int64 *) count = DatumGetInt64(values[0]);
}

static int64
count_offending(Gate *gate, Audit *audit)
{
	Syntax syntax = mm_definition_header_syntax(gate->model->definition);
	ErrorContextCallback context = {error_context_stack, mm_audit_error_context, audit};
	QueryEnvironment *environment = NULL;
	Identity previous;
	char *query;
	char *sql;
	int64 count = 0;

	error_context_stack = &context;
	query = mm_rewrite_query(gate->model, audit->query, syntax, other_model, gate);
	sql = mm_audit_counting_query(mm_store_select_all(gate->version), query);
	previous = mm_become_model(gate->model);
	mm_use_syntax(syntax);
	mm_see_own_writes();
	if (gate->arrivals != NULL && needs_arrivals_only(sql))
	{
		environment = create_queryEnv();
		mm_rows_publish(gate->arrivals, ARRIVALS, environment);
		sql = mm_audit_counting_query("TABLE " ARRIVALS, query);
	}
	mm_execute_sql(sql, environment, &(Consumer){NULL, 0, take_count, &count});
	mm_identity_restore(previous);
	error_context_stack = context.previous;
	return count;
}

List *
mm_gate_inspect(const Version *version, const Model *model, const RowSet *arrivals)
{
	Gate gate = {version, model, arrivals};
	List *results = NIL;

	foreach_item(Audit, audit, mm_model_audits(model))
	{
		AuditResult *result;

		if (!audit->blocking)
			continue;
		result = palloc(sizeof(AuditResult));
		*result = (AuditResult){audit, count_offending(&gate, audit)};
		results = lappend(results, result);
	}
	if (mm_gate_is_shut(results) && mm_gate_refusal_hook != NULL)
		mm_gate_refusal_hook(version->id);
	return results;
}

bool
mm_gate_is_shut(const List *results)
{
	foreach_item(AuditResult, result, results)
		if (result->offending_rows > 0)
			return true;
	return false;
}

void
mm_gate_refuse(const Model *model, const List *results)
{
	mm_audit_report(
		ERROR, model, results,
		"The table keeps its last good rows until the sources are corrected.");
}

void
mm_gate_record(int version_id, const List *results)
{
	Version *version = results != NIL ? mm_catalog_version(version_id) : NULL;

	if (version == NULL)
		return;
	mm_catalog_add_audit_results(
		&(ModelSnapshot){.model = mm_model_from_jsonb(version->definition),
						 .version = version->version},
		environment_of(version), results);
}
