/*
 * export.c
 *		Writing a definition out as a model file, from which it is read back the same.
 */
#include "postgres.h"

#include "common/string.h"

#include "common/lists.h"
#include "model/definition.h"
#include "model/fingerprint.h"
#include "model/name.h"
#include "model/parse.h"

/* A longer list gets a line for each item. */
#define MAX_INLINE_LIST 60

static char *
spell_list(const List *items, const char *open, const char *close)
{
	size_t length = 0;
	bool is_inline;
	StringInfoData out;

	foreach_item(char, item, items)
		length += strlen(item) + strlen(", ");
	is_inline = length <= MAX_INLINE_LIST;

	initStringInfo(&out);
	foreach_item(char, item, items)
		appendStringInfo(&out, "%s%s%s", out.len > 0 ? "," : "",
						 !is_inline	   ? "\n    "
						 : out.len > 0 ? " "
									   : "",
						 item);
	return psprintf("%s%s%s%s", open, out.data, is_inline ? "" : "\n  ", close);
}

/* Without quotes if it is a single word. */
static char *
spell_label(const char *label, Syntax syntax)
{
	const Token *token = mm_tokenize(label, syntax);

	if (token->kind == TOKEN_WORD && token->length == (int) strlen(label) &&
		pg_is_ascii(label))
		return pstrdup(label);
	return mm_spell_string(label, syntax);
}

static char *
spell_entry(const Entry *entry, Syntax syntax)
{
	List *items = NIL;

	if (entry->type != jbvArray)
		return psprintf("%s = %s",
						mm_name_quote(entry->key) == entry->key
							? entry->key
							: mm_spell_string(entry->key, syntax),
						mm_spell_string(entry->text, syntax));
	foreach_item(char, item, entry->items)
		items = lappend(items, mm_spell_string(item, syntax));
	return psprintf("%s = %s", mm_spell_string(entry->key, syntax),
					spell_list(items, "[", "]"));
}

static char *
spell_item(FieldShape shape, void *item, Syntax syntax)
{
	switch (shape)
	{
		case SHAPE_LABELS:
			return spell_label(item, syntax);
		case SHAPE_NAMES:
			return pstrdup(mm_name_quote(item));
		case SHAPE_MAP:
			return spell_entry(item, syntax);
		default:
			return item;
	}
}

static char *
spell_value(const Definition *definition, FieldId id)
{
	const Field *field = &definition->fields[id];
	const char *catalog = definition->fields[FIELD_CATALOG].text;
	Syntax syntax = mm_definition_header_syntax(definition);
	List *items = NIL;

	if (id == FIELD_NAME)
		return catalog ? psprintf("%s.%s", mm_name_quote(catalog), field->text)
					   : field->text;
	if (id == FIELD_PHYSICAL_PROPERTIES)
		return spell_list(definition->fields[FIELD_WRITTEN_PROPERTIES].items, "(", ")");
	if (id == FIELD_DESCRIPTION)
		return mm_spell_string(field->text, syntax);
	if (field->text != NULL)
		return spell_label(field->text, syntax);

	foreach_item(void, item, field->items)
		items = lappend(items, spell_item(mm_fields[id].shape, item, syntax));
	return spell_list(items, "(", ")");
}

/* The space and comments before a token, as they will be read back. */
static void
append_gap(StringInfo out, const Token *token, bool is_first)
{
	const char *p = token->start - token->gap;

	for (p += is_first ? strspn(p, " \t\r\n") : 0; p < token->start; p++)
		if (*p != '\r' || p[1] != '\n')
			appendStringInfoChar(out, *p == '\r' ? '\n' : *p);
}

/* With its comments, and one semicolon at the end. */
static void
append_statements(StringInfo out, const char *sql, Syntax syntax)
{
	Span span = mm_span(sql, syntax);

	while (mm_token_is(span.end - 1, ";"))
		span.end--;

	appendStringInfoChar(out, '\n');
	foreach_token(token, span)
	{
		append_gap(out, token, token == span.first);
		appendStringInfoString(out, mm_span_sql((Span){token, token + 1}));
	}
	if (mm_token_comments(span.end) != NIL)
	{
		append_gap(out, span.end, false);
		while (strchr(" \t\n", out->data[out->len - 1]) != NULL)
			out->len--;
		appendStringInfoChar(out, '\n');
	}
	appendStringInfoString(out, ";\n");
}

char *
mm_model_export(const Model *model)
{
	const Definition *definition = model->definition;
	const char *separator = "";
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoString(&out, "MODEL (");
	for (FieldId id = 0; id < FIELD_COUNT; id++)
	{
		if (!definition->fields[id].present || !mm_is_header_key(&mm_fields[id]))
			continue;
		appendStringInfo(&out, "%s\n  %s %s", separator, mm_fields[id].name,
						 spell_value(definition, id));
		separator = ",";
	}
	appendStringInfoString(&out, "\n);\n");

	if (model->query != NULL)
		append_statements(&out, model->query, mm_model_syntax(model));
	foreach_item(char, audit, definition->fields[FIELD_AUDIT_DEFINITIONS].items)
		append_statements(&out, audit, mm_definition_header_syntax(definition));
	return out.data;
}
