/*
 * parse.c
 *		Queries as the server's grammar sees them.  Nothing here reads the catalog.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/guc.h"

#include "common/lists.h"
#include "model/definition.h"
#include "model/fingerprint.h"
#include "model/parse.h"
#include "model/text/blame.h"

typedef struct ModelParse
{
	const Model *model;
	SelectStmt *select;
} ModelParse;

void
mm_use_syntax(Syntax syntax)
{
	mm_identity_set("standard_conforming_strings",
					syntax == SYNTAX_POSTGRES ? "on" : "off");
	mm_identity_set("escape_string_warning", "off");
}

static List *
parse(const char *sql, Syntax syntax)
{
	ErrorContextCallback callback = {error_context_stack, mm_errors_point_into,
									 unconstify(char *, sql)};
	List *statements;

	mm_use_syntax(syntax);
	error_context_stack = &callback;
	statements = raw_parser(sql, RAW_PARSE_DEFAULT);
	error_context_stack = callback.previous;
	return statements;
}

/* The grammar holds nothing but memory, so its errors need no subtransaction. */
Node *
mm_try_parse(const char *sql, Syntax syntax)
{
	MemoryContext context = CurrentMemoryContext;
	int level = NewGUCNestLevel();
	List *volatile statements = NIL;

	PG_TRY();
	{
		statements = parse(sql, syntax);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (CopyErrorData()->sqlerrcode != ERRCODE_SYNTAX_ERROR)
			PG_RE_THROW();
		FlushErrorState();
	}
	PG_END_TRY();
	AtEOXact_GUC(false, level);
	return list_length(statements) == 1 ? linitial_node(RawStmt, statements)->stmt : NULL;
}

static void
refuse_query(const char *found, const Token *token)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("the query must be one read-only SELECT"),
					errdetail("It has %s.", found), mm_token_errposition(token)));
}

static const Token *
token_at(const Token *token, int location)
{
	while (token->kind != TOKEN_END && token->start - token->source < location)
		token++;
	return token;
}

static bool
refuse_writes(Node *node, void *tokens)
{
	if (node == NULL)
		return false;
	if (IsA(node, CommonTableExpr) &&
		!IsA(((CommonTableExpr *) node)->ctequery, SelectStmt))
		refuse_query("a data-modifying statement in WITH",
					 token_at(tokens, exprLocation(node)));
	if (IsA(node, IntoClause))
		refuse_query("an INTO clause", token_at(tokens, exprLocation(node)));
	if (IsA(node, LockingClause))
		refuse_query("a locking clause such as FOR UPDATE", tokens);
	if (IsA(node, ParamRef))
		refuse_query("a parameter", token_at(tokens, exprLocation(node)));
	return raw_expression_tree_walker(node, refuse_writes, tokens);
}

Span
mm_query_span(const char *sql, Syntax syntax)
{
	Span whole = mm_span(sql, syntax);
	List *statements = mm_span_statements(whole);

	if (statements == NIL)
		mm_expected("a query", whole.end);
	if (list_length(statements) > 1)
		refuse_query("a second statement", ((Span *) lsecond(statements))->first);
	return *(Span *) linitial(statements);
}

SelectStmt *
mm_parse_select(const char *sql, Syntax syntax)
{
	Span span = mm_query_span(sql, syntax);
	int level = NewGUCNestLevel();
	List *statements = parse(sql, syntax);
	Node *statement;

	AtEOXact_GUC(false, level);
	if (list_length(statements) != 1)
		refuse_query("a second statement", span.first);
	statement = linitial_node(RawStmt, statements)->stmt;
	if (!IsA(statement, SelectStmt))
		refuse_query("a statement of another kind", span.first);
	refuse_writes(statement, unconstify(Token *, span.first));
	return (SelectStmt *) statement;
}

/* Snowflake reserves all of these words. */
static void
check_snowflake_select(Span span)
{
	static const char *const openers[] = {"select", "with", "values", NULL};
	static const char *const writers[] = {"insert", "update", "delete", "into", NULL};
	const Token *first = span.first;

	mm_span_require_balanced(span);
	while (mm_token_is(first, "("))
		first++;
	if (!mm_token_is_any(first, openers))
		refuse_query("a statement of another kind", first);
	for (const Token *token = first + 1; token < span.end; token++)
		if (mm_token_is_any(token, writers) && !mm_token_is(token + 1, "(") &&
			!mm_token_is(token - 1, ":") && !mm_token_is(token - 1, "."))
			refuse_query(mm_token_text(token), token);
}

void
mm_check_select(const char *sql, Syntax syntax)
{
	mm_span_refuse_macros(mm_span(sql, syntax));
	if (syntax == SYNTAX_SNOWFLAKE)
		check_snowflake_select(mm_query_span(sql, syntax));
	else
		mm_parse_select(sql, syntax);
}

void
mm_blank_trailing_commas(char *sql, Syntax syntax)
{
	/*
	 * A comma before one of these is a trailing one: the words are reserved, so none
	 * can be the name of a column.
	 */
	static const char *const enders[] = {"from",  "where", "group",		"having",
										 "order", "union", "intersect", "except",
										 ")",	  "]",	   ";",			NULL};
	const Token *token = mm_tokenize(sql, syntax);

	for (bool after_comma = true; token->kind != TOKEN_END; token++)
	{
		if (mm_token_is(token, ",") && !after_comma &&
			(token[1].kind == TOKEN_END || mm_token_is_any(token + 1, enders)))
			sql[token->start - sql] = ' ';
		after_comma = mm_token_is(token, ",");
	}
}

Syntax
mm_model_syntax(const Model *model)
{
	return mm_definition_query_syntax(model->definition);
}

static void
parse_model(void *arg)
{
	ModelParse *work = arg;
	const Model *model = work->model;

	if (model->query == NULL)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("an EXTERNAL model has no query")));
	if (mm_model_is_snowflake(model) && !mm_try_parse(model->query, SYNTAX_SNOWFLAKE))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("the query is in Snowflake's dialect, and PostgreSQL "
							   "cannot parse it"),
						errhint("Deploy it to a Snowflake target, or leave it out with "
								"select_models.")));
	work->select = mm_parse_select(model->query, mm_model_syntax(model));
}

SelectStmt *
mm_model_parse(const Model *model)
{
	Blame blame = {.model = model->name, .text = model->query, .anchor = -1};
	ModelParse work = {model};

	mm_blame(&blame, parse_model, &work);
	return work.select;
}
