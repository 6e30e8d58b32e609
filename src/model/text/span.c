/*
 * span.c
 *		Runs of tokens: statements, lists and their items.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "model/text/span.h"

#define SHOWN_BYTES 40

/* What a web page or a word processor leaves in pasted text, in UTF-8. */
static const char *const lookalikes[][2] = {
	{"\xC2\xA0", "non-breaking space"},	  {"\xE2\x80\xAF", "non-breaking space"},
	{"\xE2\x80\x8B", "zero-width space"}, {"\xEF\xBB\xBF", "byte order mark"},
	{"\xE2\x80\x98", "curly quote"},	  {"\xE2\x80\x9C", "curly quote"},
};

/* The server would take these for letters of a name. */
static void
refuse_lookalikes(const Token *word)
{
	for (const char *p = word->start; p < word->start + word->length; p++)
		for (int i = 0; IS_HIGHBIT_SET(*p) && i < lengthof(lookalikes); i++)
			if (strncmp(p, lookalikes[i][0], strlen(lookalikes[i][0])) == 0)
				ereport(
					ERROR,
					(errcode(ERRCODE_SYNTAX_ERROR),
					 errmsg("unexpected %s", lookalikes[i][1]),
					 errhint("Type plain spaces and quotes, or put the name in "
							 "double quotes."),
					 mm_token_errposition(&(Token){.source = word->source, .start = p})));
}

Span
mm_span(const char *text, Syntax syntax)
{
	Span span;

	span.first = mm_tokenize(text, syntax);
	for (span.end = span.first; span.end->kind != TOKEN_END; span.end++)
	{
		char opener = *span.end->start;

		if (span.end->kind == TOKEN_WORD && GetDatabaseEncoding() == PG_UTF8)
			refuse_lookalikes(span.end);
		if (span.end->kind == TOKEN_UNTERMINATED)
			ereport(ERROR,
					(errcode(ERRCODE_SYNTAX_ERROR),
					 errmsg("unterminated %s", opener == '/'   ? "comment"
											   : opener == '"' ? "quoted identifier"
															   : "string"),
					 mm_token_errposition(span.end)));
	}
	return span;
}

Span
mm_span_fragment(const char *text, Syntax syntax)
{
	Span span = mm_span(text, syntax);

	if (span.first == span.end)
		mm_expected("a value", span.end);
	foreach_token(token, span) if (mm_token_is(token, ";"))
		mm_expected("no further statement", token);
	mm_span_require_balanced(span);
	mm_span_refuse_macros(span);
	return span;
}

int
mm_span_length(Span span)
{
	return (int) (span.end - span.first);
}

Span
mm_span_unwrap(Span span)
{
	if (span.first->closer > 0 && mm_token_skip(span.first) == span.end)
		return (Span){span.first + 1, span.end - 1};
	return span;
}

static List *
append_span(List *spans, const Token *first, const Token *end)
{
	Span *span;

	if (first >= end)
		return spans;
	span = palloc(sizeof(Span));
	*span = (Span){first, end};
	return lappend(spans, span);
}

List *
mm_span_statements(Span span)
{
	const Token *first = span.first;
	List *statements = NIL;

	foreach_token(token, span)
	{
		if (mm_token_is(token, ";"))
		{
			statements = append_span(statements, first, token);
			first = token + 1;
		}
	}
	return append_span(statements, first, span.end);
}

List *
mm_span_split(Span span)
{
	const Token *first = span.first;
	List *items = NIL;

	for (const Token *token = first; token < span.end; token = mm_token_skip(token))
	{
		if (mm_token_is(token, ","))
		{
			items = append_span(items, first, token);
			first = token + 1;
		}
	}
	return append_span(items, first, span.end);
}

List *
mm_span_items(Span span)
{
	if (mm_span_length(span) > 2 && mm_token_is(span.first, "array") &&
		mm_token_is(span.first + 1, "[") && mm_token_skip(span.first + 1) == span.end)
		span.first++;
	return mm_span_split(mm_span_unwrap(span));
}

char *
mm_span_source(Span span)
{
	if (span.first == span.end)
		return pstrdup("");
	return pnstrdup(span.first->start,
					span.end->start - span.end->gap - span.first->start);
}

/* Reading a file would lose a carriage return, so such a string is spelled anew. */
static bool
is_respelled(const Token *token)
{
	return token->kind == TOKEN_STRING && memchr(token->start, '\r', token->length);
}

static char *
spelling(const Token *token)
{
	return is_respelled(token) ? mm_spell_string(mm_token_value(token), token->syntax)
							   : mm_token_text(token);
}

char *
mm_span_sql(Span span)
{
	StringInfoData out;

	initStringInfo(&out);
	foreach_token(token, span)
	{
		bool apart = token > span.first && token->gap > 0 && !mm_token_opens(token - 1) &&
					 !mm_token_closes(token);
		bool would_join = token->gap == 0 && token->start > token->source &&
						  token[-1].kind != TOKEN_SYMBOL && is_respelled(token);

		if (apart || would_join)
			appendStringInfoChar(&out, ' ');
		appendStringInfoString(&out, spelling(token));
	}
	return mm_finish_string(&out);
}

char *
mm_span_normal(Span span)
{
	bool in_path = false; /* Snowflake's column:Field.Field, where case counts */
	StringInfoData out;

	initStringInfo(&out);
	foreach_token(token, span)
	{
		bool is_step = token > span.first &&
					   (mm_token_is(token - 1, ":") || mm_token_is(token - 1, "."));

		if (mm_token_is(token, ":") || mm_token_is(token, "]"))
			in_path = token->syntax == SYNTAX_SNOWFLAKE;
		else if (!is_step && !mm_token_is(token, "."))
			in_path = false;

		if (token > span.first)
			appendStringInfoChar(&out, ' ');
		if (token->kind == TOKEN_WORD && !in_path)
			appendStringInfoString(&out, mm_token_name(token));
		else
			appendStringInfoString(&out,
								   mm_token_is(token, "!=") ? "<>" : spelling(token));
	}
	return mm_finish_string(&out);
}

char *
mm_span_scalar(Span span)
{
	if (span.first == span.end || span.first->kind == TOKEN_SYMBOL)
		mm_expected("a string, a word or a number", span.first);
	if (mm_span_length(span) > 1)
		mm_expected("a comma", span.first + 1);
	return mm_token_value(span.first);
}

bool
mm_span_boolean(Span span)
{
	bool value;

	if (!parse_bool(mm_span_scalar(span), &value))
		mm_expected("true or false", span.first);
	return value;
}

void
mm_span_require_balanced(Span span)
{
	for (const Token *token = span.first; token < span.end; token = mm_token_skip(token))
	{
		bool unclosed = mm_token_opens(token) &&
						(token->closer == 0 || mm_token_skip(token) > span.end);

		if (unclosed || mm_token_closes(token))
			ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
							errmsg("unmatched \"%c\"", *token->start),
							mm_token_errposition(token)));
	}
}

void
mm_span_refuse_jinja(Span span)
{
	static const char *const markers[] = {"jinja_query_begin", "jinja_statement_begin",
										  "jinja_end", NULL};

	foreach_token(token, span)
	{
		if (mm_token_is_any(token, markers) ||
			(mm_token_is(token, "{") && strspn(token->start + 1, "{%#") > 0))
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("Jinja is not supported"),
							errhint("Render the template first, and name tables and "
									"models directly." USE_SQLMESH_HINT),
							mm_token_errposition(token)));
	}
}

void
mm_span_refuse_macros(Span span)
{
	mm_span_refuse_jinja(span);
	foreach_token(token, span)
	{
		if (token->kind == TOKEN_MACRO ||
			(token->kind == TOKEN_QUOTED && strstr(mm_token_text(token), "@{")))
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("macro %s is not supported", mm_token_text(token)),
				 errhint(
					 "Write out the SQL that it stands for. A managed "
					 "model needs no filter on dates to be incremental." USE_SQLMESH_HINT),
				 mm_token_errposition(token)));
	}
}

void
mm_expected(const char *what, const Token *found)
{
	int shown = pg_mbcliplen(found->start, found->length, SHOWN_BYTES);

	ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
					found->kind == TOKEN_END ? errmsg("expected %s, found nothing", what)
											 : errmsg("expected %s, found \"%.*s\"", what,
													  shown, found->start),
					mm_token_errposition(found)));
}
