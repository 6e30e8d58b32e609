/*
 * rewrite.c
 *		A query as it was written, but for the names of the models it reads.
 *
 * Without a grammar, a relation is a name that follows FROM, JOIN or a comma in
 * a FROM clause, is not called like a function, and is no WITH query in scope.
 * Snowflake also takes the name in a string: IDENTIFIER('a.b') or TABLE('a.b').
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
	SourceReplacer source_replacer;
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

static const char *const time_travel_words[] = {"at", "before", "changes", "end", NULL};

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

/*
 * The tokens that name a relation, and in "name" the same as a dotted name.
 * Snowflake's database..table is in the schema PUBLIC.
 */
static Span
read_relation(const Token *first, Span *name)
{
	static const char *const quoters[] = {"identifier", "table", NULL};

	*name = dotted_name(first);
	if (first->syntax != SYNTAX_SNOWFLAKE)
		return *name;
	if (mm_token_is_any(first, quoters) && mm_token_is(first + 1, "(") &&
		first[2].kind == TOKEN_STRING && mm_token_is(first + 3, ")"))
	{
		const Token *inner = mm_tokenize(mm_token_value(first + 2), SYNTAX_SNOWFLAKE);

		check_stack_depth();
		if (mm_token_is_identifier(inner) &&
			read_relation(inner, name).end->kind == TOKEN_END)
			return (Span){first, first + 4};
		return *name = dotted_name(first);
	}
	if (mm_token_is(first + 1, ".") && mm_token_is(first + 2, ".") &&
		mm_token_is_identifier(first + 3))
	{
		*name = mm_span(
			psprintf("%s.PUBLIC.%s", mm_token_text(first), mm_token_text(first + 3)),
			SYNTAX_SNOWFLAKE);
		return (Span){first, first + 4};
	}
	return *name;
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

/* NULL if it stays as it is.  "renamed" is set unless its last part does. */
static const char *
relation_sql(Rewriter *rewriter, Span name, bool *renamed)
{
	const char *sql = replacement(rewriter, name);

	*renamed = true;
	if (sql != NULL || rewriter->source_replacer == NULL || mm_span_length(name) > 5)
		return sql;
	return rewriter->source_replacer(name, renamed, rewriter->arg);
}

/* Returns what follows the relation. */
static const Token *
rewrite_relation(Rewriter *rewriter, const Token *first, const Brackets *scope)
{
	Span name;
	Span written = read_relation(first, &name);
	bool is_relation = !mm_token_is(written.end, "(") && !is_cte(scope, name);
	bool renamed = false;
	const char *sql = is_relation ? relation_sql(rewriter, name, &renamed) : NULL;

	if (sql == NULL)
	{
		copy_tokens(rewriter, written);
		return written.end;
	}

	/* A model has no inheritance children, and ONLY cannot precede a subquery. */
	if (mm_token_is(first - 1, "only"))
		rewriter->out.len -= first[-1].length;
	else
		copy_gap(rewriter, first);
	appendStringInfoString(&rewriter->out, sql);

	/* Snowflake's AT (...) and its kin come between a name and its alias. */
	while (first->syntax == SYNTAX_SNOWFLAKE &&
		   mm_token_is_any(written.end, time_travel_words) && written.end[1].closer > 0)
	{
		written = (Span){written.end, mm_token_skip(written.end + 1)};
		copy_tokens(rewriter, written);
	}
	if (renamed && (!mm_token_is_identifier(written.end) ||
					mm_token_is_any(written.end, clause_words) ||
					mm_token_is_any(written.end, joining_words)))
		appendStringInfo(&rewriter->out, " AS %s", mm_token_text(name.end - 1));
	return written.end;
}

/* In schema.model.column, the model now goes by its alias alone. */
static void
rewrite_column(Rewriter *rewriter, Span name)
{
	bool is_star = mm_token_is(name.end, ".");
	Span relation = {name.first, is_star ? name.end : name.end - 2};
	bool is_qualified = mm_span_length(relation) >= 3 && !mm_token_is(name.end, "(");
	bool renamed = false;
	const char *sql = is_qualified ? relation_sql(rewriter, relation, &renamed) : NULL;

	if (sql == NULL)
	{
		copy_tokens(rewriter, name);
		return;
	}
	copy_gap(rewriter, name.first);
	appendStringInfoString(&rewriter->out,
						   renamed ? mm_token_text(relation.end - 1) : sql);
	copy_tokens(rewriter, (Span){relation.end, name.end});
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

/* On Snowflake a WITH query sees itself after its UNION, with or without RECURSIVE. */
static const Token *
recursive_part(const Token *body)
{
	const Token *token = body + 1;

	while (token < body + body->closer &&
		   !(token->syntax == SYNTAX_SNOWFLAKE && mm_token_is(token, "union")))
		token = mm_token_skip(token);
	return token;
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
		const Token *rest = recursive ? body + 1 : recursive_part(body);

		copy_tokens(rewriter, (Span){token, body + 1});
		rewrite_span(rewriter, (Span){body + 1, rest}, (Brackets){scope->ctes});
		rewrite_span(rewriter, (Span){rest, closer}, (Brackets){with_this});
		copy_tokens(rewriter, (Span){closer, closer + 1});
		scope->ctes = with_this;
		token = closer + 1;
		if (!mm_token_is(token, ","))
			break;
		name = token + 1;
	}
	return token;
}

/* Not that of IS DISTINCT FROM, nor of NTH_VALUE(x, 2) FROM LAST OVER (...). */
static bool
starts_from_clause(const Token *token)
{
	static const char *const ends[] = {"first", "last", NULL};
	static const char *const after_ends[] = {"over", "ignore", "respect", NULL};

	return mm_token_is(token, "from") && !mm_token_is(token - 1, "distinct") &&
		   !(mm_token_is_any(token + 1, ends) && mm_token_is_any(token + 2, after_ends));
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
	else if (scope->in_select && starts_from_clause(token))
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
		return rewrite_relation(rewriter, token, scope);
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
mm_rewrite_relations(const Model *model, const char *sql, Syntax syntax,
					 ModelReplacer replacer, SourceReplacer source_replacer, void *arg)
{
	Rewriter rewriter = {model, replacer, source_replacer, arg};
	Span query = mm_query_span(sql, syntax);

	initStringInfo(&rewriter.out);
	rewrite_span(&rewriter, query, (Brackets){NIL});
	return rewriter.out.data;
}

char *
mm_rewrite_query(const Model *model, const char *sql, Syntax syntax,
				 ModelReplacer replacer, void *arg)
{
	return mm_rewrite_relations(model, sql, syntax, replacer, NULL, arg);
}

char *
mm_model_rewrite_query(const Model *model, ModelReplacer replacer, void *arg)
{
	return mm_rewrite_query(model, model->query, mm_model_syntax(model), replacer, arg);
}
