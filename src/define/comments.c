/*
 * comments.c
 *		The comments in a query that describe its columns.
 *
 * As in SQLMesh, a column's comment is the last one that stands above it, or
 * after it on the line where it ends.  This works on tokens, so that it serves
 * Snowflake's dialect too.
 */
#include "postgres.h"

#include "parser/parse_target.h"

#include "common/lists.h"
#include "define/comments.h"
#include "model/definition.h"
#include "model/parse.h"

/* The SELECT that names the result's columns, or NULL. */
static const Token *
first_select(Span query)
{
	const Token *token = query.first;

	while (token < query.end && !mm_token_is(token, "select"))
	{
		bool is_operand = mm_token_is(token, "(") &&
						  (token == query.first || mm_token_is(token - 1, "(") ||
						   mm_token_is(token - 1, ")"));

		token = is_operand ? token + 1 : mm_token_skip(token);
	}
	return token < query.end ? token : NULL;
}

static bool
ends_select_list(const Token *token)
{
	static const char *const enders[] = {
		"from",	 "where", "group", "having", "window",	  "qualify", "union", "except",
		"minus", "order", "limit", "offset", "intersect", "fetch",	 ")",	  NULL};
	static const char *const continuers[] = {"as", ".", ":", "distinct", "within", NULL};

	return mm_token_is_any(token, enders) && !mm_token_is_any(token - 1, continuers);
}

static Span
select_list(const Token *select, const Token *end)
{
	Span list = {select + 1};

	if (mm_token_is(list.first, "distinct") || mm_token_is(list.first, "all"))
		list.first++;
	if (mm_token_is(list.first, "on") && list.first + 1 < end)
		list.first = mm_token_skip(list.first + 1);
	list.end = list.first;
	while (list.end < end && !ends_select_list(list.end))
		list.end = mm_token_skip(list.end);
	return list;
}

/* NULL if it has none, like "*". */
static char *
column_name(Span item)
{
	Node *select =
		mm_try_parse(psprintf("SELECT %s", mm_span_sql(item)), item.first->syntax);
	const ResTarget *target;

	if (mm_token_is(item.end - 1, "*"))
		return NULL;
	if (select == NULL || list_length(castNode(SelectStmt, select)->targetList) != 1)
		return mm_token_is_identifier(item.end - 1) ? mm_token_name(item.end - 1) : NULL;
	target = linitial(castNode(SelectStmt, select)->targetList);
	return target->name ? target->name : FigureColname(target->val);
}

static const char *
last_comment(const Token *token, bool trailing, const char *so_far)
{
	foreach_item(Comment, comment, mm_token_comments(token))
		if (comment->trailing == trailing && comment->text[0] != '\0')
			so_far = comment->text;
	return so_far;
}

static bool
starts_line(const Token *token)
{
	return strpbrk(pnstrdup(token->start - token->gap, token->gap), "\r\n") != NULL;
}

/* The comma before or after a column may stand at either end of a line. */
static const char *
column_comment(Span item)
{
	const char *comment = NULL;

	if (mm_token_is(item.first - 1, ",") && !starts_line(item.first))
		comment = last_comment(item.first - 1, false, comment);
	comment = last_comment(item.first, false, comment);
	comment = last_comment(item.end, true, comment);
	if (mm_token_is(item.end, ","))
		comment = last_comment(item.end + 1, true, comment);
	return comment;
}

List *
mm_column_comments(Span query)
{
	const Token *select = first_select(query);
	List *entries = NIL;

	if (select == NULL)
		return NIL;
	foreach_item(Span, item, mm_span_split(select_list(select, query.end)))
	{
		const char *comment = column_comment(*item);
		const char *name = comment ? column_name(*item) : NULL;

		if (name != NULL)
			entries = lappend(entries, mm_entry(name, jbvString, comment));
	}
	return entries;
}
