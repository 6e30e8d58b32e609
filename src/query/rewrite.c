/*
 * rewrite.c
 *		A query as it was written, but for the names of the models it reads.
 *
 * Without a grammar, a relation is a name that follows FROM, JOIN or a comma in
 * a FROM clause, is not called like a function, and is no WITH query in scope.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "common/lists.h"
#include "model/name.h"
#include "model/parse.h"
#include "query/references.h"
#include "query/rewrite.h"

typedef struct Rewriter
{
	const Model *model;
	ModelReplacer replacer;
	void *arg;
	StringInfoData out;

	const char *catalog; /* of the name being looked up */
	const char *replacement;
} Rewriter;

/* What is known within one pair of brackets. */
typedef struct Brackets
{
	List *ctes; /* names */
	bool in_select;
	bool in_from;
	bool wants_relation;
} Brackets;

static const char *const clause_words[] = {
	"where", "group",  "having", "window",	  "qualify", "order",	"limit", "offset",
	"fetch", "except", "union",	 "intersect", "minus",	 "connect", "for",	 NULL};

/* The other words that can follow a relation without being its alias. */
static const char *const joining_words[] = {"join",
											"inner",
											"left",
											"right",
											"full",
											"cross",
											"natural",
											"asof",
											"on",
											"using",
											"at",
											"before",
											"start",
											"sample",
											"tablesample",
											"changes",
											"pivot",
											"unpivot",
											"match_recognize",
											"match_condition",
											NULL};

static void rewrite_span(Rewriter *rewriter, Span span, Brackets scope);

/* Layout is kept; a gap with a comment shrinks to a space or a line break. */
static void
copy_gap(Rewriter *rewriter, const Token *token)
{
	const char *gap = token->start - token->gap;
	const char *indent = token->start;

	if (rewriter->out.len == 0)
		return;
	if (mm_token_comments(token) == NIL)
	{
		appendBinaryStringInfo(&rewriter->out, gap, token->gap);
		return;
	}
	while (indent[-1] == ' ' || indent[-1] == '\t')
		indent--;
	if (indent[-1] == '\n')
		appendBinaryStringInfo(&rewriter->out, indent - 1,
							   (int) (token->start - indent) + 1);
	else
		appendStringInfoChar(&rewriter->out, ' ');
}

static void
copy_tokens(Rewriter *rewriter, Span span)
{
	foreach_token(token, span)
	{
		copy_gap(rewriter, token);
		appendBinaryStringInfo(&rewriter->out, token->start, token->length);
	}
}

/* Identifiers with dots between. */
static Span
dotted_name(const Token *first)
{
	Span name = {first, first + 1};

	while (mm_token_is(name.end, ".") && mm_token_is_identifier(name.end + 1))
		name.end += 2;
	return name;
}

/* On Snowflake, "ORDERS" is the name that orders folds to. */
static char *
name_part(const Token *token)
{
	char *name = mm_token_name(token);
	const Token *word = mm_tokenize(name, token->syntax);

	if (token->syntax == SYNTAX_SNOWFLAKE && word->kind == TOKEN_WORD &&
		word->length == (int) strlen(name) &&
		!strpbrk(name, "abcdefghijklmnopqrstuvwxyz"))
		return mm_token_name(word);
	return name;
}

static bool
try_replacer(const char *name, void *arg)
{
	Rewriter *rewriter = arg;

	rewriter->replacement = rewriter->replacer(rewriter->catalog, name, rewriter->arg);
	return rewriter->replacement != NULL;
}

static const char *
replacement_as(Rewriter *rewriter, Span name, char *(*part)(const Token *token))
{
	int length = mm_span_length(name);

	if (rewriter->replacer == NULL || length > 5)
		return NULL;
	rewriter->catalog = length == 5 ? part(name.first) : NULL;
	return mm_resolve_model(rewriter->model, length > 1 ? part(name.end - 3) : NULL,
							part(name.end - 1), try_replacer, rewriter)
			   ? rewriter->replacement
			   : NULL;
}

/* NULL if the name is not a model's. */
static const char *
replacement(Rewriter *rewriter, Span name)
{
	const char *exact = replacement_as(rewriter, name, mm_token_name);

	return exact ? exact : replacement_as(rewriter, name, name_part);
}

static bool
is_cte(const Brackets *scope, Span name)
{
	foreach_item(char, cte, scope->ctes)
		if (mm_span_length(name) == 1 && strcmp(cte, name_part(name.first)) == 0)
			return true;
	return false;
}

static void
rewrite_relation(Rewriter *rewriter, Span name, const Brackets *scope)
{
	bool is_relation = !mm_token_is(name.end, "(") && !is_cte(scope, name);
	const char *sql = is_relation ? replacement(rewriter, name) : NULL;

	if (sql == NULL)
	{
		copy_tokens(rewriter, name);
		return;
	}

	/* A model has no inheritance children, and ONLY cannot precede a subquery. */
	if (mm_token_is(name.first - 1, "only"))
		rewriter->out.len -= name.first[-1].length;
	else
		copy_gap(rewriter, name.first);
	appendStringInfoString(&rewriter->out, sql);
	if (!mm_token_is_identifier(name.end) || mm_token_is_any(name.end, clause_words) ||
		mm_token_is_any(name.end, joining_words))
		appendStringInfo(&rewriter->out, " AS %s", mm_token_text(name.end - 1));
}

/* In schema.model.column, the model now goes by its alias alone. */
static void
rewrite_column(Rewriter *rewriter, Span name)
{
	bool is_star = mm_token_is(name.end, ".");
	Span relation = {name.first, is_star ? name.end : name.end - 2};

	if (mm_span_length(relation) < 3 || mm_token_is(name.end, "(") ||
		replacement(rewriter, relation) == NULL)
	{
		copy_tokens(rewriter, name);
		return;
	}
	copy_gap(rewriter, name.first);
	appendStringInfoString(&rewriter->out,
						   mm_span_sql((Span){relation.end - 1, name.end}));
}

/* The body of "name [(columns)] AS [[NOT] MATERIALIZED] (body)", or NULL. */
static const Token *
cte_body(const Token *name)
{
	const Token *token = name + 1;

	if (!mm_token_is_identifier(name))
		return NULL;
	if (mm_token_is(token, "("))
		token = mm_token_skip(token);
	if (!mm_token_is(token, "as"))
		return NULL;
	do
		token++;
	while (mm_token_is(token, "not") || mm_token_is(token, "materialized"));
	return token->closer > 0 ? token : NULL;
}

/* Takes what follows WITH, and returns what follows its queries. */
static const Token *
rewrite_ctes(Rewriter *rewriter, const Token *token, Brackets *scope)
{
	bool recursive = mm_token_is(token, "recursive");
	const Token *name = token + recursive;
	const Token *body;

	while ((body = cte_body(name)) != NULL)
	{
		List *with_this = lappend(list_copy(scope->ctes), name_part(name));
		const Token *closer = body + body->closer;

		copy_tokens(rewriter, (Span){token, body + 1});
		rewrite_span(rewriter, (Span){body + 1, closer},
					 (Brackets){recursive ? with_this : scope->ctes});
		copy_tokens(rewriter, (Span){closer, closer + 1});
		scope->ctes = with_this;
		token = closer + 1;
		if (!mm_token_is(token, ","))
			break;
		name = token + 1;
	}
	return token;
}

/* Follows the clauses; returns whether the token is one of their words. */
static bool
follow_clause(Brackets *scope, const Token *token)
{
	if (mm_token_is(token, "select") || mm_token_is(token, "values") ||
		mm_token_is_any(token, clause_words))
	{
		scope->in_select |= mm_token_is(token, "select");
		scope->in_from = scope->wants_relation = false;
	}
	else if (mm_token_is(token, "from") && scope->in_select &&
			 !mm_token_is(token - 1, "distinct"))
		scope->in_from = scope->wants_relation = true;
	else if (mm_token_is(token, "join") || mm_token_is(token, ","))
		scope->wants_relation = scope->in_from;
	else
		return mm_token_is(token, "lateral") || mm_token_is(token, "only");
	return true;
}

/* Rewrites the brackets, name or single token that starts here; returns what follows. */
static const Token *
rewrite_part(Rewriter *rewriter, const Token *token, Brackets *scope)
{
	Span part = {token, token + 1};
	bool wants_relation = scope->wants_relation;

	scope->wants_relation = false;
	if (mm_token_is(token, "with"))
	{
		copy_tokens(rewriter, part);
		return rewrite_ctes(rewriter, token + 1, scope);
	}
	if (token->closer > 0)
	{
		copy_tokens(rewriter, part);
		part.end = mm_token_skip(token);
		rewrite_span(rewriter, mm_span_unwrap(part),
					 (Brackets){scope->ctes, false, wants_relation, wants_relation});
		copy_tokens(rewriter, (Span){part.end - 1, part.end});
	}
	else if (!mm_token_is_identifier(token))
		copy_tokens(rewriter, part);
	else if (wants_relation)
		rewrite_relation(rewriter, part = dotted_name(token), scope);
	else
		rewrite_column(rewriter, part = dotted_name(token));
	return part.end;
}

static void
rewrite_span(Rewriter *rewriter, Span span, Brackets scope)
{
	static const char *const before_labels[] = {":", ".", "as", NULL};
	const Token *token = span.first;

	check_stack_depth();
	while (token < span.end)
	{
		bool is_label = token > span.first && mm_token_is_any(token - 1, before_labels) &&
						mm_token_is_identifier(token);

		if (is_label || follow_clause(&scope, token))
		{
			copy_tokens(rewriter, (Span){token, token + 1});
			token++;
		}
		else if (mm_token_is(token, "table") && mm_token_is_identifier(token + 1))
		{
			/* "TABLE name" has no room for an alias. */
			copy_gap(rewriter, token++);
			appendStringInfoString(&rewriter->out, "SELECT * FROM");
			scope = (Brackets){scope.ctes, true, true, true};
		}
		else
			token = rewrite_part(rewriter, token, &scope);
	}
}

char *
mm_rewrite_query(const Model *model, const char *sql, Syntax syntax,
				 ModelReplacer replacer, void *arg)
{
	Rewriter rewriter = {model, replacer, arg};
	Span query = mm_query_span(sql, syntax);

	initStringInfo(&rewriter.out);
	rewrite_span(&rewriter, query, (Brackets){NIL});
	return rewriter.out.data;
}

char *
mm_model_rewrite_query(const Model *model, ModelReplacer replacer, void *arg)
{
	return mm_rewrite_query(model, model->query, mm_model_syntax(model), replacer, arg);
}
