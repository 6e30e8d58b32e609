/*
 * reader.c
 *		Reading a model file:
 *
 *		MODEL (key value, ...); query; AUDIT (key value, ...); query; ...
 *
 * This only finds the fields.  Whether they make sense is for check.c, and
 * pieces of SQL are handed on as written so that its errors can be placed.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "parser/parser.h"

#include "common/lists.h"
#include "define/reader.h"
#include "model/audits.h"
#include "model/name.h"
#include "model/parse.h"
#include "model/properties.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define SPACES " \t\n\r\f\v"

typedef struct RefusedKey
{
	const char *key;
	const char *hint;
} RefusedKey;

static const RefusedKey refused_keys[] = {
	{"blueprints", "Call create_model once for each entry."},
	{"default_catalog", "Write the catalog as the first part of the name."},
	{"gateway", "Choose where to deploy with the argument \"target\" of apply."},
	{"partitioned_by", "Use clustered_by."},
	{"physical_version", "Leave it out; change stamp to force a new version."},
	{"role", "A model runs as whoever first defined it; update managed.models to change "
			 "that."},
	{"session_properties", "Settings are taken from the session that defines the query; "
						   "a warehouse goes in physical_properties."},
	{"signals", "Leave it out: a MANAGED model refreshes when its sources change."},
	{"storage_format", "Leave it out; for Iceberg on Snowflake use table_format."},
	{"virtual_properties", "Leave it out: the views take no properties."},
};

char *
mm_file_text(const char *contents)
{
	bool has_line_feeds = strchr(contents, '\n') != NULL;
	StringInfoData text;

	mm_definition_limit_size(strlen(contents));
	while (strncmp(contents, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		contents += strlen(BYTE_ORDER_MARK);

	initStringInfo(&text);
	for (const char *p = contents; *p != '\0'; p++)
	{
		if (*p == '\r' && !has_line_feeds)
			appendStringInfoChar(&text, '\n');
		else if (*p != '\r' || p[1] != '\n')
			appendStringInfoChar(&text, *p);
	}
	return text.data;
}

/* The first semicolon, or the end. */
static const Token *
header_end(const Token *token)
{
	while (token->kind != TOKEN_END && !mm_token_is(token, ";"))
		token++;
	return token;
}

static bool
declares_snowflake(const char *text, Syntax syntax)
{
	const Token *tokens = mm_tokenize(text, syntax);
	Span header = {tokens, header_end(tokens)};

	foreach_token(token,
				  header) if (mm_token_is(token, "dialect") && token + 1 < header.end &&
							  pg_strcasecmp(mm_token_value(token + 1), "snowflake") ==
								  0) return true;
	return false;
}

/* The key "dialect" decides how the strings before it are read, so try both ways. */
static Span
header_span(const char *text)
{
	bool is_snowflake = declares_snowflake(text, SYNTAX_POSTGRES) ||
						declares_snowflake(text, SYNTAX_SNOWFLAKE);
	Syntax syntax = is_snowflake ? SYNTAX_SNOWFLAKE : SYNTAX_POSTGRES;
	const Token *end = header_end(mm_tokenize(text, syntax));
	Span header = mm_span(pnstrdup(text, end->start + end->length - text), syntax);

	header.end = header_end(header.first);
	return header;
}

static void
check_header_shape(Span header)
{
	const Token *open = header.first + 1;

	mm_span_refuse_macros((Span){header.first, Min(open + 1, header.end)});
	if (!mm_token_is(header.first, "model"))
		ereport(ERROR,
				(errcode(ERRCODE_SYNTAX_ERROR),
				 errmsg("a model file must start with a MODEL header"),
				 mm_token_is(header.first, "audit")
					 ? errhint("Put the AUDIT after the query of the model that uses it.")
					 : errhint("Write MODEL (name schema.table, kind ...); before the "
							   "query."),
				 mm_token_errposition(header.first)));
	if (!mm_token_is(open, "("))
		mm_expected("\"(\" after MODEL", open);
	if (open->closer > 0 && mm_token_skip(open) < header.end)
		mm_expected("a semicolon after the header", mm_token_skip(open));
	mm_definition_limit_depth(header, 0);
	mm_span_require_balanced(header);
	mm_span_refuse_macros(header);
}

/* FIELD_COUNT if the token is no header key. */
static FieldId
find_key(const Token *key)
{
	FieldId id = 0;

	if (mm_token_is(key, "table_properties"))
		return FIELD_PHYSICAL_PROPERTIES;
	while (id < FIELD_COUNT &&
		   (!mm_is_header_key(&mm_fields[id]) || !mm_token_is(key, mm_fields[id].name)))
		id++;
	return id;
}

static void
refuse_key(const Token *key)
{
	char *name = mm_token_name(key);
	List *keys = NIL;
	const char *nearest;

	if (key->kind != TOKEN_WORD)
		mm_expected("a header key", key);
	for (int i = 0; i < lengthof(refused_keys); i++)
		if (strcmp(name, refused_keys[i].key) == 0)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("header key \"%s\" is not supported", name),
					 errhint("%s", refused_keys[i].hint), mm_token_errposition(key)));

	for (FieldId id = 0; id < FIELD_COUNT; id++)
		if (mm_is_header_key(&mm_fields[id]))
			keys = lappend(keys, pstrdup(mm_fields[id].name));
	nearest = mm_nearest_name(name, keys);
	ereport(
		ERROR,
		(errcode(ERRCODE_SYNTAX_ERROR), errmsg("unknown header key \"%s\"", name),
		 mm_property_is_known(name)
			 ? errhint("It is a property: write physical_properties (%s = ...).", name)
		 : nearest ? errhint("Perhaps you meant \"%s\".", nearest)
				   : 0,
		 mm_token_errposition(key)));
}

/* A missing comma would otherwise make the next key part of this value. */
static void
check_value_shape(const Token *key, Span value)
{
	if (mm_token_is(value.first, "=") || mm_token_is(value.first, ":=") ||
		mm_token_is(value.first, ":"))
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("unexpected \"%s\" after header key \"%s\"",
							   mm_token_text(value.first), mm_token_name(key)),
						errhint("Only a space goes between a key and its value."),
						mm_token_errposition(value.first)));
	if (value.first == value.end)
		mm_expected(psprintf("a value for \"%s\"", mm_token_name(key)), value.first);
	for (const Token *token = mm_token_skip(value.first); token < value.end;
		 token = mm_token_skip(token))
		if (mm_token_opens(value.first) ||
			(find_key(token) != FIELD_COUNT && !mm_token_is(token - 1, ".") &&
			 !mm_token_is(token - 1, "as")))
			mm_expected("a comma", token);
}

/* The options of kinds that are refused anyway are not looked at. */
static char *
read_kind(Span value)
{
	static const char *const plain_kinds[] = {"managed", "view", "full", "external",
											  NULL};
	Span options = {value.first + 1, value.end};

	if (!mm_token_is(options.first, "(") || mm_token_skip(options.first) != value.end)
		return mm_span_scalar(value);
	foreach_item(Span, option, mm_span_items(options))
		if (mm_token_is_any(value.first, plain_kinds) &&
			strcmp(mm_span_normal(*option), "materialized false") != 0)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("option \"%s\" of kind %s is not supported",
							mm_token_text(option->first), mm_token_text(value.first)),
					 errhint("Kinds take no options. For a materialized view, use "
							 "kind MANAGED or FULL." USE_SQLMESH_HINT),
					 mm_token_errposition(option->first)));
	return mm_token_value(value.first);
}

static char *
read_name(Span span)
{
	mm_span_scalar(span);
	return mm_token_name(span.first);
}

/* A column's description, or with "of_roles" the grantees of a privilege. */
static Entry *
read_entry(Span item, bool of_roles)
{
	Span value = {item.first + 2, item.end};
	Entry *entry;

	if (mm_span_length(item) < 2 || !mm_token_is(item.first + 1, "="))
		mm_expected("\"=\"", item.first + 1);
	if (!of_roles)
		return mm_entry(mm_token_name(item.first), jbvString, mm_span_scalar(value));
	entry = mm_entry(mm_token_name(item.first), jbvArray, NULL);
	foreach_item(Span, role, mm_span_items(value))
		entry->items = lappend(entry->items, read_name(*role));
	return entry;
}

static List *
read_items(FieldId id, Span value)
{
	List *items = NIL;

	if (mm_fields[id].shape == SHAPE_NAMES)
		value = mm_span_unwrap(value);
	foreach_item(Span, item, mm_span_items(value))
	{
		if (mm_fields[id].shape == SHAPE_LABELS)
			items = lappend(items, mm_span_scalar(*item));
		else if (mm_fields[id].shape == SHAPE_NAMES)
			items = lappend(items, read_name(*item));
		else if (mm_fields[id].shape == SHAPE_MAP)
			items = lappend(items, read_entry(*item, id == FIELD_GRANTS));
		else
			items = lappend(items, mm_span_source(*item));
	}
	return items;
}

static void
read_value(Definition *definition, FieldId id, Span value)
{
	Field *field = &definition->fields[id];

	if (id == FIELD_NAME)
	{
		mm_name_read(value);
		mm_field_set_text(field, mm_span_sql(value));
	}
	else if (id == FIELD_KIND)
		mm_field_set_text(field, read_kind(value));
	else if (id == FIELD_PHYSICAL_PROPERTIES)
		mm_properties_read(definition, value);
	else if (mm_fields[id].shape == SHAPE_TEXT)
		mm_field_set_text(field, mm_span_scalar(value));
	else if (mm_fields[id].shape == SHAPE_BOOLEAN)
		mm_field_set_text(field, mm_span_boolean(value) ? "true" : "false");
	else
		mm_field_set_items(field, read_items(id, value));
}

/* Where a key is repeated the last value wins, as in SQLMesh. */
static void
read_pairs(Definition *definition, Span header, Blame *blame)
{
	const Token *properties_key = NULL;

	foreach_item(Span, pair, mm_span_items((Span){header.first + 1, header.end}))
	{
		const Token *key = pair->first;
		Span value = {key + 1, pair->end};
		FieldId id = find_key(key);

		if (id == FIELD_COUNT)
			refuse_key(key);
		check_value_shape(key, value);
		if (id == FIELD_PHYSICAL_PROPERTIES)
		{
			if (properties_key != NULL &&
				!mm_token_is(key, mm_token_text(properties_key)))
				ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
								errmsg("a model cannot have both physical_properties and "
									   "table_properties"),
								mm_token_errposition(key)));
			properties_key = key;
		}
		blame->anchor = (int) (value.first->start - value.first->source);
		definition->fields[id].offset = blame->anchor;
		read_value(definition, id, value);
		blame->model = definition->fields[FIELD_NAME].text;
	}
}

static char *
leading_comments(Span header)
{
	StringInfoData text;

	initStringInfo(&text);
	foreach_item(
		Comment, comment,
		list_concat(mm_token_comments(header.first), mm_token_comments(header.first + 1)))
		appendStringInfo(&text, "%s%s", text.len > 0 ? "\n" : "", comment->text);
	while (text.len > 0 && text.data[text.len - 1] == '\n')
		text.data[--text.len] = '\0';
	return text.len > 0 ? text.data : NULL;
}

/* The text with the comments around it, but no outer spaces. */
static char *
with_comments(Span span, const char **start)
{
	const char *end = span.end->start;

	*start = span.first->start - span.first->gap;
	*start += strspn(*start, SPACES);
	while (strchr(SPACES, end[-1]) != NULL)
		end--;
	return pnstrdup(*start, end - *start);
}

static bool
is_query(Span statement)
{
	static const char *const openers[] = {"select", "with", "values", "table", "(", NULL};

	return mm_token_is_any(statement.first, openers);
}

static void
refuse_statement(Span statement, bool after_query)
{
	const Token *first = statement.first;

	mm_span_refuse_macros((Span){first, first + 1});
	if (is_query(statement) || mm_token_is(first, "model"))
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("a model file can hold only one model, with one query"),
						mm_token_errposition(first)));
	ereport(
		ERROR,
		(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		 errmsg("%s-statement %s is not supported", after_query ? "post" : "pre",
				mm_token_text(first)),
		 errdetail("A model is one read-only SELECT."),
		 errhint("Declare indexes with the property indexes, and privileges with the "
				 "key grants. Run anything else before or after apply." USE_SQLMESH_HINT),
		 mm_token_errposition(first)));
}

/* Takes the AUDITs, and returns the other statements. */
static List *
read_audits(Field *audits, List *statements, int offset)
{
	List *others = NIL;

	audits->offset = offset;
	for (int i = 0; i < list_length(statements); i++)
	{
		Span *statement = list_nth(statements, i);
		Span audit = *statement;

		if (!mm_token_is(audit.first, "audit"))
		{
			others = lappend(others, statement);
			continue;
		}
		if (i + 1 < list_length(statements))
			audit.end = ((Span *) list_nth(statements, ++i))->end;
		mm_field_set_items(audits, lappend(audits->items, mm_span_source(audit)));
	}
	return others;
}

/*
 * If there is only one statement, it is taken for the query even if it is a DELETE,
 * say, so that the checks can say what is wrong with it.
 */
static void
read_body(Definition *definition, char *body, Syntax syntax)
{
	Field *query = &definition->fields[FIELD_QUERY];
	List *statements;

	query->offset = (int) (body - definition->file);
	mm_blank_trailing_commas(body, syntax);
	mm_span_refuse_jinja(mm_span(body, syntax));
	statements = read_audits(&definition->fields[FIELD_AUDIT_DEFINITIONS],
							 mm_span_statements(mm_span(body, syntax)), query->offset);
	foreach_item(Span, statement, statements)
	{
		const char *start;

		if (query->present || (list_length(statements) > 1 && !is_query(*statement)))
			refuse_statement(*statement, query->present);
		mm_field_set_text(query, with_comments(*statement, &start));
		query->offset = (int) (start - definition->file);
	}
}

Definition *
mm_definition_read(char *text, Blame *blame)
{
	Definition *definition = palloc0(sizeof(Definition));
	Span header;
	Syntax syntax;

	definition->file = blame->text = text;
	blame->anchor = 0;
	header = header_span(text);
	check_header_shape(header);

	for (FieldId id = 0; id < FIELD_COUNT; id++)
		definition->fields[id].offset =
			(int) (header.first->start - header.first->source);
	mm_field_set_text(&definition->fields[FIELD_KIND], mm_model_kind_name(KIND_VIEW));
	mm_field_set_text(&definition->fields[FIELD_DESCRIPTION], leading_comments(header));
	read_pairs(definition, header, blame);

	syntax = mm_definition_header_syntax(definition);
	if (syntax == SYNTAX_POSTGRES && !standard_conforming_strings)
		syntax = SYNTAX_POSTGRES_ESCAPES;
	blame->anchor = (int) strlen(header.first->source);
	read_body(definition, text + blame->anchor, syntax);
	return definition;
}

List *
mm_audit_file_read(char *text, Blame *blame)
{
	Definition definition = {0};
	Field *audits = &definition.fields[FIELD_AUDIT_DEFINITIONS];
	List *others;

	if (!mm_token_is(mm_tokenize(text, SYNTAX_POSTGRES), "audit"))
		return NIL;
	blame->text = text;
	mm_blank_trailing_commas(text, SYNTAX_POSTGRES);
	others = read_audits(audits, mm_span_statements(mm_span(text, SYNTAX_POSTGRES)), 0);
	if (others != NIL)
		mm_expected("another AUDIT", ((Span *) linitial(others))->first);
	mm_audit_definitions_check(&definition);
	return audits->items;
}
