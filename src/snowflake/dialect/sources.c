/*
 * sources.c
 *		Where a target has the sources that models read.
 *
 * Snowflake looks for a bare name beside the view or dynamic table that reads it,
 * where no source can be.  So every source is sent with all the parts that we know.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "common/lists.h"
#include "model/settings.h"
#include "snowflake/dialect/sources.h"

/* That of a schema has no table on either side. */
typedef struct SourceEntry
{
	RemoteName here;
	RemoteName there;
} SourceEntry;

static char *
name_part(const Token *token)
{
	return token->kind == TOKEN_QUOTED ? mm_token_value(token)
									   : asc_toupper(token->start, token->length);
}

RemoteName
mm_source_read_name(Span name)
{
	int length = mm_span_length(name);

	return (RemoteName){length >= 5 ? name_part(name.end - 5) : NULL,
						length >= 3 ? name_part(name.end - 3) : NULL,
						name_part(name.end - 1)};
}

/* Moves past a dotted name of at most so many parts, if one comes next. */
static bool
read_side(const Token **token, int parts, RemoteName *name)
{
	Span span = {*token, *token + 1};

	if (!mm_token_is_identifier(span.first))
		return false;
	while (--parts > 0 && mm_token_is(span.end, ".") &&
		   mm_token_is_identifier(span.end + 1))
		span.end += 2;
	*name = mm_source_read_name(span);
	*token = span.end;
	return true;
}

/* NULL unless it has the form "schema = [database.]schema" or "schema.table =
 * [database.]schema.table". */
static SourceEntry *
read_entry(const Token **token)
{
	SourceEntry *entry = palloc(sizeof(SourceEntry));
	RemoteName here, there;

	if (!read_side(token, 2, &here) || !mm_token_is((*token)++, "=") ||
		!read_side(token, here.schema ? 3 : 2, &there) || (here.schema && !there.schema))
		return NULL;
	if (here.schema != NULL)
		*entry = (SourceEntry){
			{NULL, mm_snowflake_fold(here.schema), mm_snowflake_fold(here.table)}, there};
	else
		*entry = (SourceEntry){{NULL, mm_snowflake_fold(here.table)},
							   {there.schema, there.table}};
	return entry;
}

static const SourceEntry *
find_entry(const List *entries, const List *schemas, const char *table)
{
	foreach_item(char, schema, schemas)
	{
		foreach_item(SourceEntry, entry, entries)
		{
			if (strcmp(entry->here.schema, schema) == 0 &&
				strcmp(entry->here.table ? entry->here.table : "", table ? table : "") ==
					0)
				return entry;
		}
	}
	return NULL;
}

List *
mm_source_entries(const char *option)
{
	const Token *token = mm_tokenize(option, SYNTAX_SNOWFLAKE);
	List *entries = NIL;

	while (token->kind != TOKEN_END)
	{
		SourceEntry *entry = read_entry(&token);

		if (entry == NULL ||
			find_entry(entries, list_make1(entry->here.schema), entry->here.table) ||
			(token->kind != TOKEN_END && !mm_token_is(token++, ",")))
			return NIL;
		entries = lappend(entries, entry);
	}
	return entries;
}

static char *
either(char *first, char *second)
{
	return first ? first : second;
}

RemoteName
mm_source_locate(const SourceMap *map, const Model *model, RemoteName written)
{
	List *schemas = written.schema ? list_make1(written.schema) : NIL;
	char *database =
		either(map->database, model->catalog ? mm_snowflake_fold(model->catalog) : NULL);
	const SourceEntry *entry;
	RemoteName there;

	if (written.database != NULL)
		return written;
	foreach_item(char, schema, written.schema ? NIL : mm_model_path(model))
		schemas = lappend(schemas, mm_snowflake_fold(schema));
	entry = find_entry(map->entries, schemas, written.table);
	if (entry == NULL)
		entry = find_entry(map->entries, schemas, NULL);
	there = entry ? entry->there : (RemoteName){0};
	return (RemoteName){
		either(there.database, database),
		either(either(there.schema, written.schema), either(map->schema, "PUBLIC")),
		either(there.table, written.table)};
}
