/*
 * parse.h
 *		Queries as the server's grammar sees them.
 */
#ifndef MM_PARSE_H
#define MM_PARSE_H

#include "nodes/parsenodes.h"

#include "model/model.h"
#include "model/text/span.h"

/* The only statement of a text, or NULL if it has several or a syntax error. */
extern Node *mm_try_parse(const char *sql, Syntax syntax);

/* Refuses anything but one read-only SELECT. */
extern SelectStmt *mm_parse_select(const char *sql, Syntax syntax);

/* The same, as far as can be told without a grammar if the syntax is Snowflake's. */
extern void mm_check_select(const char *sql, Syntax syntax);

/* Turns a comma at the end of a list, which SQLMesh allows, into a space. */
extern void mm_blank_trailing_commas(char *sql, Syntax syntax);

/* The tokens of a query, without semicolons. */
extern Span mm_query_span(const char *sql, Syntax syntax);

extern Syntax mm_model_syntax(const Model *model);

/* Has the server read strings so, until the innermost identity is restored. */
extern void mm_use_syntax(Syntax syntax);

#endif
