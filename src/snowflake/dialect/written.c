/*
 * written.c
 *		Text that goes to Snowflake untranslated.
 *
 * Even so it must fall into the same tokens there: a backslash that is plain
 * text in PostgreSQL's string would otherwise swallow the closing quote.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "common/lists.h"
#include "model/name.h"
#include "model/parse.h"
#include "query/rewrite.h"
#include "snowflake/dialect/written.h"

static bool
is_ascii_text(const char *text)
{
	while (*text && !IS_HIGHBIT_SET(*text))
		text++;
	return *text == '\0';
}

static char *
respell_token(const Token *token)
{
	char *text = mm_token_text(token);

	if (token->kind == TOKEN_STRING &&
		(strchr("$EeUu", text[0]) || strpbrk(text, "\\\r\n")))
		return mm_snowflake_literal(mm_token_value(token));
	if (token->kind == TOKEN_QUOTED ||
		(token->kind == TOKEN_WORD && !is_ascii_text(text)))
		return mm_snowflake_quote(mm_snowflake_fold(mm_token_name(token)));
	return text;
}

char *
mm_snowflake_respell(const Model *model, const char *text)
{
	StringInfoData out;

	if (mm_model_is_snowflake(model))
		return pstrdup(text);
	initStringInfo(&out);
	for (const Token *token = mm_tokenize(text, mm_model_syntax(model));
		 token->kind != TOKEN_END; token++)
	{
		if (token->kind == TOKEN_SYMBOL &&
			(strstr(pnstrdup(token->start, token->length + 1), "//") ||
			 token->start[0] == '$'))
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("cannot send \"%s\" to Snowflake in model \"%s\"",
								   mm_token_text(token), model->name),
							errdetail("It could start a comment or a string there."),
							mm_token_errposition(token)));
		if (mm_token_comments(token) != NIL)
			appendStringInfoChar(&out, ' ');
		else
			appendBinaryStringInfo(&out, token->start - token->gap, token->gap);
		appendStringInfoString(&out, respell_token(token));
	}
	return out.data;
}

const RemoteParent *
mm_snowflake_find_parent(const List *parents, const char *name)
{
	foreach_item(RemoteParent, parent, parents)
	{
		if (name != NULL && strcmp(parent->model->name, name) == 0)
			return parent;
	}
	return NULL;
}

char *
mm_snowflake_parent_source(const RemoteParent *parent)
{
	const Model *model = parent->model;
	RemoteName name = {model->catalog ? mm_snowflake_fold(model->catalog) : NULL,
					   mm_snowflake_fold(model->schema), mm_snowflake_fold(model->table)};

	if (model->kind == KIND_VIEW)
		return psprintf("(%s)", parent->query->text);
	return mm_snowflake_quote_name(parent->name ? parent->name : &name);
}

static bool
folds_alike(const char *a, const char *b)
{
	return strcmp(mm_snowflake_fold(a), mm_snowflake_fold(b)) == 0;
}

/* A source that is written with its database needs nothing added. */
static const char *
replace_parent(const char *catalog, const char *text, void *parents)
{
	ModelName name = mm_name_parse(text);

	foreach_item(RemoteParent, parent, parents)
	{
		if (folds_alike(parent->model->schema, name.schema) &&
			folds_alike(parent->model->table, name.table) &&
			(catalog == NULL || parent->model->kind != KIND_EXTERNAL))
			return mm_snowflake_parent_source(parent);
	}
	return NULL;
}

char *
mm_snowflake_as_written(const Model *model, List *parents)
{
	Model respelled = *model;

	respelled.query =
		mm_snowflake_respell(model, mm_model_rewrite_query(model, NULL, NULL));
	return mm_model_rewrite_query(&respelled, replace_parent, parents);
}
