/*
 * token.c
 *		Cutting a model file, or a part of one, into tokens.
 *
 * Each skip_ function takes the first byte of something and returns the byte
 * after it, or NULL if it never ends.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "parser/scansup.h"

#include "model/text/token.h"

#define SPACES " \t\n\r\f\v"
#define OPERATOR_CHARS "~!@#^&|`?+-*/%<>="

static bool
is_one_of(char c, const char *set)
{
	return c != '\0' && strchr(set, c) != NULL;
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool
is_letter(char c)
{
	return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
		   IS_HIGHBIT_SET(c);
}

static const char *
skip_word(const char *p)
{
	while (is_letter(*p) || is_digit(*p) || *p == '$')
		p++;
	return p;
}

static bool
starts_comment(const char *p, Syntax syntax)
{
	return strncmp(p, "--", 2) == 0 || strncmp(p, "/*", 2) == 0 ||
		   (syntax == SYNTAX_SNOWFLAKE && strncmp(p, "//", 2) == 0);
}

static const char *
skip_comment(const char *p, Syntax syntax)
{
	int depth = 1;

	if (p[1] != '*')
		return p + strcspn(p, "\r\n");
	for (p += 2; *p != '\0'; p++)
	{
		if (p[0] == '/' && p[1] == '*' && syntax != SYNTAX_SNOWFLAKE)
		{
			depth++;
			p++;
		}
		else if (p[0] == '*' && p[1] == '/')
		{
			if (--depth == 0)
				return p + 2;
			p++;
		}
	}
	return NULL;
}

/* Stops at a comment that never ends. */
static const char *
skip_gap(const char *p, Syntax syntax)
{
	for (;;)
	{
		const char *end;

		p += strspn(p, SPACES);
		end = starts_comment(p, syntax) ? skip_comment(p, syntax) : NULL;
		if (end == NULL)
			return p;
		p = end;
	}
}

/* In PostgreSQL a string goes on at a quote on a later line; returns that quote. */
static const char *
continuation(const char *after, Syntax syntax)
{
	const char *p = after;

	for (p += strspn(p, SPACES); strncmp(p, "--", 2) == 0; p += strspn(p, SPACES))
		p = skip_comment(p, syntax);
	if (*p != '\'' || syntax == SYNTAX_SNOWFLAKE)
		return NULL;
	return memchr(after, '\n', p - after) || memchr(after, '\r', p - after) ? p : NULL;
}

/* Copies what stands between the quotes to "body", if that is given. */
static const char *
skip_quoted(const char *p, bool escapes, Syntax syntax, char *body)
{
	char quote = *p;

	for (p++; *p != '\0'; p++)
	{
		if ((escapes && p[0] == '\\' && p[1] != '\0') || (p[0] == quote && p[1] == quote))
			p++;
		else if (p[0] == quote)
		{
			const char *more = quote == '\'' ? continuation(p + 1, syntax) : NULL;

			if (more == NULL)
				return p + 1;
			p = more;
			continue;
		}
		if (body != NULL)
			*body++ = *p;
	}
	return NULL;
}

/* The length of $tag$, or zero. */
static int
dollar_tag_length(const char *p)
{
	int length = 1;

	if (*p != '$')
		return 0;
	while (is_letter(p[length]) || (length > 1 && is_digit(p[length])))
		length++;
	return p[length] == '$' ? length + 1 : 0;
}

static const char *
skip_dollar_quoted(const char *p)
{
	int length = dollar_tag_length(p);
	const char *end = strstr(p + length, pnstrdup(p, length));

	return end ? end + length : NULL;
}

static const char *
skip_number(const char *p)
{
	p += strspn(p, "0123456789_");
	if (*p == '.')
		p += 1 + strspn(p + 1, "0123456789_");
	if (is_one_of(p[0], "eE") && is_one_of(p[1], "+-") && is_digit(p[2]))
		p += 2;
	return skip_word(p);
}

static bool
starts_macro(const char *p)
{
	return p[0] == '@' && (is_letter(p[1]) || p[1] == '{');
}

static const char *
skip_macro(const char *p)
{
	if (p[1] != '{')
		return skip_word(p + 1);
	p = skip_word(p + 2);
	return *p == '}' ? p + 1 : p;
}

/*
 * As in the server, a sign at the end belongs to what follows unless the
 * operator is an unusual one.  So does the "@" of a macro, except in the likes
 * of <@ and @@.
 */
static const char *
skip_operator(const char *start, Syntax syntax)
{
	const char *p = start + 1;
	bool unusual = is_one_of(*start, "~!@#^&|`?%");

	while (is_one_of(*p, OPERATOR_CHARS) && !starts_comment(p, syntax) &&
		   p - start < NAMEDATALEN && (!starts_macro(p) || is_one_of(p[-1], "<@^?")))
		unusual |= is_one_of(*p++, "~!@#^&|`?%");
	while (!unusual && p - start > 1 && is_one_of(p[-1], "+-"))
		p--;
	return p;
}

static const char *
skip_token(const char *p, Syntax syntax, TokenKind *kind)
{
	*kind = TOKEN_STRING;
	if (*p == '\'')
		return skip_quoted(p, syntax != SYNTAX_POSTGRES, syntax, NULL);
	if (is_one_of(p[0], "eE") && p[1] == '\'')
		return skip_quoted(p + 1, true, syntax, NULL);
	if (dollar_tag_length(p) > 0)
		return skip_dollar_quoted(p);

	*kind = TOKEN_QUOTED;
	if (*p == '"')
		return skip_quoted(p, false, syntax, NULL);
	*kind = TOKEN_NUMBER;
	if (is_digit(p[0]) || (p[0] == '.' && is_digit(p[1])))
		return skip_number(p);
	*kind = TOKEN_MACRO;
	if (starts_macro(p))
		return skip_macro(p);

	*kind = TOKEN_SYMBOL;
	if (starts_comment(p, syntax))
		return NULL;
	if (is_one_of(p[0], "bBxX") && p[1] == '\'')
		return skip_quoted(p + 1, false, syntax, NULL);
	if (is_one_of(p[0], "uU") && p[1] == '&' && is_one_of(p[2], "'\""))
		return skip_quoted(p + 2, false, syntax, NULL);
	if (is_one_of(*p, OPERATOR_CHARS))
		return skip_operator(p, syntax);
	if (p[0] == ':' && is_one_of(p[1], ":="))
		return p + 2;
	if (!is_letter(*p))
		return p + 1;

	*kind = TOKEN_WORD;
	return skip_word(p);
}

static void
match_brackets(Token *tokens)
{
	List *open = NIL;

	for (Token *token = tokens; token->kind != TOKEN_END; token++)
	{
		Token *opener = open ? llast(open) : NULL;

		if (mm_token_opens(token))
			open = lappend(open, token);
		else if (mm_token_closes(token) && opener != NULL &&
				 (*opener->start == '(') == (*token->start == ')'))
		{
			opener->closer = (int) (token - opener);
			open = list_delete_last(open);
		}
	}
}

Token *
mm_tokenize(const char *text, Syntax syntax)
{
	size_t capacity = 8;
	Token *tokens = palloc(sizeof(Token) * capacity);
	const char *end = text;

	for (size_t count = 0;; count++)
	{
		const char *start = skip_gap(end, syntax);
		Token token = {TOKEN_END, syntax, text, start, .gap = (int) (start - end)};

		CHECK_FOR_INTERRUPTS();
		end = *start == '\0' ? start : skip_token(start, syntax, &token.kind);
		if (end == NULL)
		{
			token.kind = TOKEN_UNTERMINATED;
			end = start + strlen(start);
		}
		token.length = (int) (end - start);
		if (count == capacity)
		{
			capacity *= 2;
			tokens = repalloc(tokens, sizeof(Token) * capacity);
		}
		tokens[count] = token;
		if (token.kind == TOKEN_END)
			break;
	}
	match_brackets(tokens);
	return tokens;
}

bool
mm_token_is(const Token *token, const char *text)
{
	return (token->kind == TOKEN_WORD || token->kind == TOKEN_SYMBOL) &&
		   pg_strncasecmp(token->start, text, token->length) == 0 &&
		   text[token->length] == '\0';
}

/* "texts" finishes with NULL. */
bool
mm_token_is_any(const Token *token, const char *const *texts)
{
	for (; *texts != NULL; texts++)
		if (mm_token_is(token, *texts))
			return true;
	return false;
}

bool
mm_token_is_identifier(const Token *token)
{
	return token->kind == TOKEN_WORD ||
		   (token->kind == TOKEN_QUOTED && token->length > 2);
}

bool
mm_token_opens(const Token *token)
{
	return token->kind == TOKEN_SYMBOL && is_one_of(*token->start, "([");
}

bool
mm_token_closes(const Token *token)
{
	return token->kind == TOKEN_SYMBOL && is_one_of(*token->start, ")]");
}

const Token *
mm_token_skip(const Token *token)
{
	return token + token->closer + 1;
}

char *
mm_token_text(const Token *token)
{
	return pnstrdup(token->start, token->length);
}

/* The server knows what the escapes mean. */
static char *
unescape(const char *quoted)
{
	RawStmt *raw =
		linitial(raw_parser(psprintf("SELECT E%s", quoted), RAW_PARSE_DEFAULT));
	ResTarget *target = linitial(castNode(SelectStmt, raw->stmt)->targetList);

	return strVal(&castNode(A_Const, target->val)->val);
}

char *
mm_token_value(const Token *token)
{
	const char *p = token->start;
	int tag = dollar_tag_length(p);
	bool prefixed = is_letter(*p);
	char *body;

	if (token->kind != TOKEN_STRING && token->kind != TOKEN_QUOTED)
		return mm_token_text(token);
	if (tag > 0)
		return pnstrdup(p + tag, token->length - 2 * tag);
	if (token->kind == TOKEN_STRING && (prefixed || token->syntax != SYNTAX_POSTGRES))
		return unescape(mm_token_text(token) + prefixed);

	body = palloc0(token->length);
	skip_quoted(p, false, token->syntax, body);
	return body;
}

char *
mm_token_name(const Token *token)
{
	if (token->kind == TOKEN_WORD)
		return downcase_identifier(token->start, token->length, false, false);
	return mm_token_value(token);
}

/* Without outer spaces, and the same whatever the line endings. */
static char *
comment_text(const char *start, const char *end)
{
	char *text = palloc0(end - start + 1);

	while (start < end && is_one_of(*start, SPACES))
		start++;
	while (start < end && is_one_of(end[-1], SPACES))
		end--;
	for (char *out = text; start < end; start++)
		if (*start != '\r' || start[1] != '\n')
			*out++ = *start == '\r' ? '\n' : *start;
	return text;
}

List *
mm_token_comments(const Token *token)
{
	const char *p = token->start - token->gap;
	bool same_line = p > token->source;
	List *comments = NIL;

	while (p < token->start)
	{
		if (starts_comment(p, token->syntax))
		{
			const char *end = skip_comment(p, token->syntax);
			Comment *comment = palloc(sizeof(Comment));

			comment->text = comment_text(p + 2, p[1] == '*' ? end - 2 : end);
			comment->trailing = same_line;
			comments = lappend(comments, comment);
			p = end;
		}
		else
			same_line &= !is_one_of(*p++, "\r\n");
	}
	return comments;
}

int
mm_token_errposition(const Token *token)
{
	if (token == NULL)
		return 0;
	internalerrquery(token->source);
	return internalerrposition(
		pg_mbstrlen_with_len(token->source, (int) (token->start - token->source)) + 1);
}

/* A file's carriage returns do not survive reading, so they need an escape. */
char *
mm_spell_string(const char *value, Syntax syntax)
{
	bool prefixed = syntax == SYNTAX_POSTGRES && strchr(value, '\r') != NULL;
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, prefixed ? "E'" : "'");
	for (const char *p = value; *p != '\0'; p++)
	{
		if (*p == '\'' || (*p == '\\' && (prefixed || syntax != SYNTAX_POSTGRES)))
			appendStringInfoChar(&out, *p);
		if (*p == '\r')
			appendStringInfoString(&out, "\\r");
		else
			appendStringInfoChar(&out, *p);
	}
	appendStringInfoChar(&out, '\'');
	return mm_finish_string(&out);
}

char *
mm_finish_string(StringInfo buffer)
{
	char *text = pstrdup(buffer->data);

	pfree(buffer->data);
	return text;
}
