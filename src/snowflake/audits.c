/*
 * audits.c
 *		A model's blocking audits, as queries for Snowflake.
 *
 * An audit is translated like a model that has the audited one's role and settings.
 */
#include "postgres.h"

#include "common/lists.h"
#include "model/audits.h"
#include "snowflake/audits.h"

static bool
is_member(const char *name, void *lineup)
{
	return mm_lineup_member(lineup, name) != NULL;
}

/* Appends what stands for the tokens that start here, and returns what follows them. */
static const Token *
append_portably(StringInfo out, const Token *token)
{
	const char *instead = mm_token_text(token);
	const Token *next = token + 1;

	if (mm_token_is(token, "select") && mm_token_is(next, "from"))
		instead = "SELECT 1 AS one";
	else if ((mm_token_is(token, "not") && mm_token_is(next, "materialized")) ||
			 (mm_token_is(token, "pg_catalog") && mm_token_is(next, ".")))
	{
		instead = "";
		next++;
	}
	else if (mm_token_is(token, "num_nulls") && next->closer > 0 &&
			 list_length(mm_span_items((Span){next, mm_token_skip(next)})) == 1)
	{
		appendStringInfo(out, " CASE WHEN %s IS NULL THEN 1 ELSE 0 END",
						 mm_span_sql((Span){next, mm_token_skip(next)}));
		return mm_token_skip(next);
	}
	else if (mm_token_is(token, "limit") && next->kind == TOKEN_NUMBER &&
			 mm_token_is(next + 1, "+") && mm_token_is(next + 3, ")") &&
			 next[2].kind == TOKEN_NUMBER)
	{
		appendStringInfo(out, " LIMIT %.0f",
						 strtod(next->start, NULL) + strtod(next[2].start, NULL));
		return next + 3;
	}
	appendStringInfo(out, "%s%s", token->gap > 0 ? " " : "", instead);
	return next;
}

/*
 * If the model's columns are not known, its audits go as written.  So the few forms
 * that the built-in ones use, and Snowflake lacks, give way to ones that both have.
 */
static char *
portable(const char *sql, Syntax syntax)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const Token *token = mm_tokenize(sql, syntax); token->kind != TOKEN_END;)
		token = append_portably(&out, token);
	return out.data;
}

static void
refuse_regular_expression(const Model *model, const char *query)
{
	for (const Token *token = mm_tokenize(query, SYNTAX_SNOWFLAKE);
		 token->kind != TOKEN_END; token++)
	{
		if (mm_token_is(token, "~") && token[1].kind == TOKEN_STRING)
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg(
					 "cannot send the operator ~ to Snowflake untranslated, in model \"%s\"",
					 model->name),
				 errhint(
					 "Write an AUDIT with REGEXP_INSTR, or give this one blocking := false.")));
	}
}

static RemoteAudit *
remote_audit(const Lineup *lineup, const Model *model, const Audit *audit)
{
	RemoteAudit *remote = palloc0(sizeof(RemoteAudit));
	Model counter = *model;
	List *parents = NIL;
	const RemoteQuery *query;

	counter.query = portable(
		mm_audit_counting_query(psprintf("SELECT * FROM %s", model->name), audit->query),
		mm_definition_header_syntax(model->definition));
	counter.declared_columns = NIL;
	foreach_item(char, name,
				 mm_model_parent_names(&counter, is_member, unconstify(Lineup *, lineup)))
	{
		Member *parent = mm_lineup_member(lineup, name);

		parents = lappend(parents, parent);
		remote->reads = lappend(remote->reads, pstrdup(parent->name));
	}
	query = mm_lineup_translate(lineup, &counter, parents);
	if (query->columns == NIL)
		refuse_regular_expression(model, query->text);
	remote->model = model;
	remote->name = audit->name;
	remote->query = query->text;
	return remote;
}

List *
mm_remote_audits(const Lineup *lineup, const Model *model)
{
	List *audits = NIL;

	foreach_item(Audit, audit, mm_model_audits(model))
	{
		ErrorContextCallback context = {error_context_stack, mm_audit_error_context,
										audit};

		error_context_stack = &context;
		if (audit->blocking)
			audits = lappend(audits, remote_audit(lineup, model, audit));
		error_context_stack = context.previous;
	}
	return audits;
}
