/*
 * token.h
 *		Cutting a model file, or a part of one, into tokens.
 *
 * The server's scanner will not do: it forgets comments, and knows neither
 * macros nor Snowflake's strings.
 */
#ifndef MM_TOKEN_H
#define MM_TOKEN_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef enum Syntax
{
	SYNTAX_POSTGRES,
	SYNTAX_POSTGRES_ESCAPES, /* standard_conforming_strings is off */
	SYNTAX_SNOWFLAKE
} Syntax;

typedef enum TokenKind
{
	TOKEN_WORD,
	TOKEN_QUOTED, /* "an identifier" */
	TOKEN_STRING,
	TOKEN_NUMBER,
	TOKEN_MACRO,		/* @name or @{name} */
	TOKEN_SYMBOL,		/* anything else */
	TOKEN_UNTERMINATED, /* a string, identifier or comment that runs to the end */
	TOKEN_END
} TokenKind;

/* Tokens come in arrays that finish with a TOKEN_END. */
typedef struct Token
{
	TokenKind kind;
	Syntax syntax;
	const char *source; /* the whole text */
	const char *start;
	int length;
	int gap;	/* bytes of space and comments before it */
	int closer; /* for an opening bracket, how many tokens on its partner is, or zero */
} Token;

typedef struct Comment
{
	char *text;	   /* trimmed, without its markers */
	bool trailing; /* it starts on the line where the previous token ends */
} Comment;

/* Never raises an error over the text. */
extern Token *mm_tokenize(const char *text, Syntax syntax);

/* Whether it is this symbol, or this word in any case. */
extern bool mm_token_is(const Token *token, const char *text);
extern bool mm_token_is_any(const Token *token, const char *const *texts);
extern bool mm_token_is_identifier(const Token *token);
extern bool mm_token_opens(const Token *token);
extern bool mm_token_closes(const Token *token);

/* The next token that is not inside this one's brackets. */
extern const Token *mm_token_skip(const Token *token);

extern char *mm_token_text(const Token *token);		/* as written */
extern char *mm_token_value(const Token *token);	/* without quotes and escapes */
extern char *mm_token_name(const Token *token);		/* the same, but a word is folded */
extern List *mm_token_comments(const Token *token); /* the Comments before it */

/* For ereport: points at the token, if there is one. */
extern int mm_token_errposition(const Token *token);

/* A string constant that is read back as "value", even from a file. */
extern char *mm_spell_string(const char *value, Syntax syntax);

/* Frees the buffer, which is far larger than most tokens, and returns its text. */
extern char *mm_finish_string(StringInfo buffer);

#endif
