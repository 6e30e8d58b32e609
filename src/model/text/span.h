/*
 * span.h
 *		Runs of tokens: statements, lists and their items.
 */
#ifndef MM_SPAN_H
#define MM_SPAN_H

#include "common/compat.h"
#include "model/text/token.h"

typedef struct Span
{
	const Token *first;
	const Token *end; /* the token after the last, which always exists */
} Span;

#define foreach_token(token, span)                                                       \
	for (const Token *token = (span).first; token < (span).end; token++)

/* All of a text.  Refuses a string or a comment that never ends. */
extern Span mm_span(const char *text, Syntax syntax);

/* The same for a piece of SQL that is to be put inside a statement. */
extern Span mm_span_fragment(const char *text, Syntax syntax);

extern int mm_span_length(Span span);

/* What a pair of brackets holds, if the span is just that; otherwise the span. */
extern Span mm_span_unwrap(Span span);

/* The Spans between semicolons, empty ones left out. */
extern List *mm_span_statements(Span span);

/* The Spans between commas outside brackets.  A comma may come first or last. */
extern List *mm_span_split(Span span);

/* The same for a list, written as x, (x, y) or [x, y]. */
extern List *mm_span_items(Span span);

extern char *mm_span_source(Span span); /* as written */
extern char *mm_span_sql(Span span);	/* on one line, without comments */
extern char *mm_span_normal(Span span); /* without letter case or layout either */

/* The value of a lone string, word or number; refuses anything else. */
extern char *mm_span_scalar(Span span);
extern bool mm_span_boolean(Span span);

extern void mm_span_require_balanced(Span span);
extern void mm_span_refuse_jinja(Span span);
extern void mm_span_refuse_macros(Span span); /* and Jinja */

/* Raises "expected ..., found ...". */
pg_noreturn extern void mm_expected(const char *what, const Token *found);

/* Ends the hint wherever something of SQLMesh's is refused. */
#define USE_SQLMESH_HINT                                                                 \
	" Or have SQLMesh itself run the project, with kind MANAGED: see docs/clients.md."

#endif
