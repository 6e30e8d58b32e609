/*
 * name.c
 *		The names of models.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "common/lists.h"
#include "model/model.h"
#include "model/name.h"
#include "model/settings.h"

static void
refuse_name(const char *text, const Token *token)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_NAME), errmsg("invalid model name \"%s\"", text),
			 errhint("Write identifiers, not a string: sales.orders or sales.\"Paid "
					 "Orders\"."),
			 mm_token_errposition(token)));
}

/* Cutting a long name short, as the server does, could make two models one. */
static char *
read_part(const Token *token, Span span)
{
	char *part;

	if (token >= span.end || !mm_token_is_identifier(token))
		refuse_name(mm_span_source(span), token);
	part = mm_token_name(token);
	if (strlen(part) >= NAMEDATALEN)
		ereport(ERROR,
				(errcode(ERRCODE_NAME_TOO_LONG),
				 errmsg("name \"%s\" is longer than %d bytes", part, NAMEDATALEN - 1),
				 mm_token_errposition(token)));
	return part;
}

ModelName
mm_name_read(Span span)
{
	ModelName name = {.table = read_part(span.first, span)};

	for (const Token *token = span.first + 1; token < span.end; token += 2)
	{
		if (!mm_token_is(token, ".") || name.catalog != NULL)
			mm_expected("the end of the name", token);
		name = (ModelName){name.schema, name.table, read_part(token + 1, span)};
	}
	return name;
}

ModelName
mm_name_parse(const char *text)
{
	Span span = mm_span(text, SYNTAX_POSTGRES);

	if (mm_token_comments(span.end) != NIL)
		refuse_name(text, span.first);
	return mm_name_read(span);
}

/* A schema that is named need not exist yet: deploying creates it. */
static char *
default_schema(const char *table)
{
	foreach_item(char, schema, mm_path_schemas(namespace_search_path))
	{
		bool personal = strcmp(schema, "$user") == 0;

		if (personal)
			schema = GetUserNameFromId(GetUserId(), false);
		if (!personal || OidIsValid(get_namespace_oid(schema, true)))
			return schema;
	}
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_SCHEMA),
					errmsg("no schema has been selected for \"%s\"", table),
					errhint("Write the name as schema.table, or set search_path.")));
}

char *
mm_name_text(const char *schema, const char *table)
{
	return psprintf("%s.%s", mm_name_quote(schema ? schema : default_schema(table)),
					mm_name_quote(table));
}

const char *
mm_name_quote(const char *identifier)
{
	bool quote_all = quote_all_identifiers;
	const char *quoted;

	quote_all_identifiers = false;
	quoted = quote_identifier(identifier);
	quote_all_identifiers = quote_all;
	return quoted;
}

char *
mm_model_canonical_name(const char *name)
{
	ModelName parts = mm_name_parse(name);

	return mm_name_text(parts.schema, parts.table);
}
