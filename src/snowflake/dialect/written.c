/*
 * written.c
 *		Text that goes to Snowflake untranslated.
 *
 * Even so it must fall into the same tokens there: a backslash that is plain
 * text in PostgreSQL's string would otherwise swallow the closing quote.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "common/names.h"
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

static bool
folds_alike(const char *a, const char *b)
{
	return strcmp(mm_snowflake_fold(a), mm_snowflake_fold(b)) == 0;
}

/* A model that names no database is in the target's there, and in this one here. */
bool
mm_snowflake_is_database_of(const Model *model, const char *catalog, const SourceMap *map)
{
	if (catalog == NULL || model->catalog != NULL)
		return catalog == NULL || folds_alike(catalog, model->catalog);
	return map == NULL || map->database == NULL ||
		   strcmp(mm_snowflake_fold(catalog), map->database) == 0 ||
		   folds_alike(catalog, get_database_name(MyDatabaseId));
}

static RemoteName
place(Placer *placer, RemoteName written)
{
	RemoteName name = mm_source_locate(placer->map, placer->model, written);

	placer->sources = lappend(placer->sources, mm_snowflake_quote_name(&name));
	return name;
}

RemoteName
mm_snowflake_place_source(Placer *placer, const char *catalog, const char *schema,
						  const char *table)
{
	return place(placer,
				 (RemoteName){catalog ? mm_snowflake_fold(catalog) : NULL,
							  mm_snowflake_fold(schema), mm_snowflake_fold(table)});
}

char *
mm_snowflake_place_parent(Placer *placer, const RemoteParent *parent)
{
	const Model *model = parent->model;
	RemoteName source;

	if (parent->name != NULL)
		return mm_snowflake_quote_name(parent->name);
	if (model->kind != KIND_EXTERNAL)
		return psprintf("(%s)", parent->query->text);
	source =
		mm_snowflake_place_source(placer, model->catalog, model->schema, model->table);
	return mm_snowflake_quote_name(&source);
}

/* A source that is written with its database needs nothing added. */
static const char *
replace_parent(const char *catalog, const char *text, void *arg)
{
	Placer *placer = arg;
	ModelName name = mm_name_parse(text);

	foreach_item(RemoteParent, parent, placer->parents)
	{
		if (folds_alike(parent->model->schema, name.schema) &&
			folds_alike(parent->model->table, name.table) &&
			(catalog == NULL || parent->model->kind != KIND_EXTERNAL) &&
			mm_snowflake_is_database_of(parent->model, catalog, placer->map))
			return mm_snowflake_place_parent(placer, parent);
	}
	return NULL;
}

/* The schema in which this database has a table that is named without one, or NULL. */
static char *
local_schema(const char *table)
{
	char *lower = asc_tolower(table, strlen(table));
	Oid relid = RelnameGetRelid(folds_alike(lower, table) ? lower : table);

	return OidIsValid(relid)
			   ? mm_snowflake_fold(get_namespace_name(get_rel_namespace(relid)))
			   : NULL;
}

static const char *
replace_source(Span span, bool *renamed, void *arg)
{
	Placer *placer = arg;
	RemoteName written = mm_source_read_name(span);
	RemoteName name;

	if (written.schema == NULL && !mm_model_is_snowflake(placer->model))
		written.schema = local_schema(written.table);
	if (written.schema == NULL && mm_token_is(span.first, "dual"))
		return NULL;
	name = place(placer, written);
	*renamed = strcmp(name.table, written.table) != 0;
	return mm_snowflake_quote_name(&name);
}

char *
mm_snowflake_as_written(Placer *placer)
{
	const Model *model = placer->model;
	char *text = mm_snowflake_respell(model, mm_model_rewrite_query(model, NULL, NULL));

	return mm_rewrite_relations(model, text, mm_model_syntax(model),
								placer->map ? replace_parent : NULL,
								placer->map ? replace_source : NULL, placer);
}

static const char *
complete_name(Span span, bool *renamed, void *arg)
{
	const RemoteName *home = arg;
	RemoteName name = mm_source_read_name(span);

	name.database = name.database ? name.database : home->database;
	name.schema = name.schema ? name.schema : home->schema;
	*renamed = false;
	return mm_snowflake_quote_name(&name);
}

char *
mm_snowflake_comparable(const Model *model, const char *query, const RemoteName *home)
{
	return mm_span_normal(
		mm_span(mm_rewrite_relations(model, query, SYNTAX_SNOWFLAKE, NULL, complete_name,
									 unconstify(RemoteName *, home)),
				SYNTAX_SNOWFLAKE));
}
