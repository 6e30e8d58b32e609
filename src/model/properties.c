/*
 * properties.c
 *		Physical properties: how they are written, and what they mean.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/timestamp.h"

#include "common/lists.h"
#include "model/index.h"
#include "model/parse.h"
#include "model/properties.h"
#include "model/text/blame.h"

#define MIN_LAG (USECS_PER_SEC / 10)
#define MAX_DAYS 36500
#define DEFAULT_EXTENSION_DAYS 14

typedef struct WrittenProperty
{
	Property property;
	List *items; /* the value taken as a list, for "indexes" */
	Span span;	 /* of NULLs if it comes from JSON */
} WrittenProperty;

typedef struct KnownProperty
{
	const char *key;
	void (*apply)(const WrittenProperty *written, Model *model);
	bool for_full; /* it means something for a FULL model too */
	bool is_local; /* it is not sent to Snowflake */
} KnownProperty;

static void
refuse_value(const WrittenProperty *written, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid value for %s: \"%s\"", written->property.key,
					written->property.value),
			 errhint("%s", hint),
			 mm_token_errposition(written->span.end ? written->span.end - 1 : NULL)));
}

static bool
value_is(const WrittenProperty *written, const char *value)
{
	return pg_strcasecmp(written->property.value, value) == 0;
}

static const Interval *
read_interval(const WrittenProperty *written)
{
	MemoryContext context = CurrentMemoryContext;
	volatile Datum interval = 0;

	PG_TRY();
	{
		interval =
			DirectFunctionCall3(interval_in, CStringGetDatum(written->property.value),
								ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		FlushErrorState();
		refuse_value(written, "Write an interval such as '5 minutes', or DOWNSTREAM.");
	}
	PG_END_TRY();
	return DatumGetIntervalP(interval);
}

static void
apply_target_lag(const WrittenProperty *written, Model *model)
{
	const Interval *lag;
	int64 days;

	model->target_lag = LAG_DOWNSTREAM;
	if (value_is(written, "downstream"))
		return;
	lag = read_interval(written);
	days = (int64) lag->month * DAYS_PER_MONTH + lag->day;
	if (days > MAX_DAYS || lag->time > MAX_DAYS * USECS_PER_DAY)
		refuse_value(written, "The longest lag is 100 years.");
	if (days < 0 || lag->time < 0 || days * USECS_PER_DAY + lag->time < MIN_LAG)
		refuse_value(written, "The shortest lag is 100 ms.");
	model->target_lag = days * USECS_PER_DAY + lag->time;
}

static void
apply_refresh_mode(const WrittenProperty *written, Model *model)
{
	if (value_is(written, "incremental"))
		model->refresh_mode = REFRESH_MODE_INCREMENTAL;
	else if (value_is(written, "full"))
		model->refresh_mode = REFRESH_MODE_FULL;
	else if (!value_is(written, "auto") && !value_is(written, "adaptive"))
		refuse_value(written, "Write AUTO, INCREMENTAL or FULL.");
}

static void
apply_initialize(const WrittenProperty *written, Model *model)
{
	model->initialize_on_schedule = value_is(written, "on_schedule");
	if (!model->initialize_on_schedule && !value_is(written, "on_create"))
		refuse_value(written, "Write ON_CREATE or ON_SCHEDULE.");
}

static int
read_days(const WrittenProperty *written)
{
	char *end;
	long days = strtol(written->property.value, &end, 10);

	if (end == written->property.value || *end != '\0' || days < 0 || days > MAX_DAYS)
		refuse_value(written, "Write a whole number of days, from 0 to 36500.");
	return (int) days;
}

static void
apply_retention(const WrittenProperty *written, Model *model)
{
	model->retention_days = read_days(written);
}

static void
apply_max_extension(const WrittenProperty *written, Model *model)
{
	model->max_extension_days = read_days(written);
}

static void
apply_warehouse(const WrittenProperty *written, Model *model)
{
	if (written->property.value[0] == '\0')
		refuse_value(written,
					 "Write the name of a warehouse, or leave the property out.");
}

static void
apply_indexes(const WrittenProperty *written, Model *model)
{
	model->indexes = written->items;
}

static void
apply_audit_refreshes(const WrittenProperty *written, Model *model)
{
	if (!parse_bool(written->property.value, &model->audit_refreshes))
		refuse_value(written, "Write true or false.");
}

static const KnownProperty known_properties[] = {
	{"target_lag", apply_target_lag},
	{"refresh_mode", apply_refresh_mode},
	{"initialize", apply_initialize},
	{"data_retention_time_in_days", apply_retention, true},
	{"max_data_extension_time_in_days", apply_max_extension},
	{"warehouse", apply_warehouse, true},
	{"indexes", apply_indexes, true, true},
	{"audit_refreshes", apply_audit_refreshes, true, true},
};

static const KnownProperty *
known_property(const char *key)
{
	for (int i = 0; i < lengthof(known_properties); i++)
		if (strcmp(known_properties[i].key, key) == 0)
			return &known_properties[i];
	return NULL;
}

bool
mm_property_is_known(const char *key)
{
	return known_property(key) != NULL;
}

static bool
has_effect(const KnownProperty *known, ModelKind kind)
{
	return kind == KIND_MANAGED || (kind == KIND_FULL && known->for_full);
}

static char *
normal_key(const char *written, const Token *token)
{
	char *key = asc_tolower(written, strlen(written));

	if (key[0] < 'a' || key[0] > 'z' || strlen(key) >= NAMEDATALEN ||
		strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_ ") != strlen(key))
		ereport(ERROR, (errcode(ERRCODE_INVALID_NAME),
						errmsg("invalid property name \"%s\"", written),
						errhint("Use letters, digits and underscores."),
						mm_token_errposition(token)));
	return strcmp(key, "lag") == 0 ? "target_lag" : key;
}

/* One that JSON spells the same. */
static bool
is_plain_number(const char *text)
{
	size_t digits = strspn(text, "0123456789");
	size_t decimals = text[digits] == '.' ? strspn(text + digits + 1, "0123456789") : 0;

	return digits > 0 && (text[0] != '0' || digits == 1) &&
		   strlen(text) == digits + (decimals > 0 ? decimals + 1 : 0);
}

static void
read_value(WrittenProperty *written, Span value)
{
	Property *property = &written->property;
	const Token *token = value.first;

	if (value.first == value.end)
		mm_expected("a value", token);
	for (const Token *next = token; next < value.end; next = mm_token_skip(next))
		if (mm_token_is(next, "="))
			mm_expected("a comma between two properties", next - 1);

	property->form = PROPERTY_EXPRESSION;
	property->value = mm_span_sql(value);
	if (mm_span_length(value) > 1)
		return;
	property->value = mm_token_value(token);
	if (mm_token_is(token, "true") || mm_token_is(token, "false"))
	{
		property->form = PROPERTY_BOOLEAN;
		property->value = mm_token_name(token);
	}
	else if (token->kind == TOKEN_WORD)
		property->form = PROPERTY_WORD;
	else if (token->kind == TOKEN_QUOTED)
		property->form = PROPERTY_QUOTED;
	else if (token->kind == TOKEN_STRING)
		property->form = PROPERTY_STRING;
	else if (is_plain_number(property->value))
		property->form = PROPERTY_NUMBER;
}

/*
 * A clause has no "=", as in frozen where (x < 1).  Its key is its first word, or its
 * first two if the second token is a word too.
 */
static void
read_clause(WrittenProperty *written, Span span)
{
	const Token *rest = span.first + 1;
	char *key = normal_key(mm_token_value(span.first), span.first);

	if (span.first->kind != TOKEN_WORD || mm_property_is_known(key))
		mm_expected("\"=\"", rest);
	if (rest < span.end && rest->kind == TOKEN_WORD)
		key = normal_key(mm_span_sql((Span){span.first, ++rest}), span.first);
	written->property =
		(Property){key, mm_span_sql((Span){rest, span.end}), PROPERTY_CLAUSE};
}

static WrittenProperty *
read_property(Span span)
{
	WrittenProperty *written = palloc0(sizeof(WrittenProperty));
	Span value = {span.first + 2, span.end};

	written->span = span;
	if (mm_span_length(span) < 2 ||
		!(mm_token_is(span.first + 1, "=") || mm_token_is(span.first + 1, ":=")))
	{
		read_clause(written, span);
		return written;
	}
	written->property.key = normal_key(mm_token_value(span.first), span.first);
	read_value(written, value);
	if (strcmp(written->property.key, "indexes") == 0)
		foreach_item(Span, item, mm_span_items(value))
			written->items =
				lappend(written->items,
						mm_span_length(*item) == 1 && item->first->kind == TOKEN_STRING
							? mm_token_value(item->first)
							: mm_span_sql(mm_span_unwrap(*item)));
	return written;
}

static char *
spell_list(const List *items, Syntax syntax)
{
	StringInfoData out;

	initStringInfo(&out);
	foreach_item(char, item, items)
		appendStringInfo(&out, "%s%s", out.len > 0 ? ", " : "",
						 mm_spell_string(item, syntax));
	return psprintf("(%s)", out.data);
}

static WrittenProperty *
property_from_entry(const Entry *entry, Syntax syntax)
{
	char *key = normal_key(entry->key, NULL);
	char *value = entry->type == jbvArray	 ? spell_list(entry->items, syntax)
				  : entry->type == jbvString ? mm_spell_string(entry->text, syntax)
											 : entry->text;
	WrittenProperty *written =
		read_property(mm_span(psprintf("'%s' = %s", key, value), syntax));

	written->span = (Span){NULL, NULL};
	return written;
}

static Entry *
property_entry(const WrittenProperty *written)
{
	const Property *property = &written->property;
	Entry *entry = mm_entry(property->key, jbvString, property->value);

	if (strcmp(property->key, "indexes") == 0)
	{
		entry->type = jbvArray;
		entry->items = written->items;
	}
	else if (property->form == PROPERTY_NUMBER)
		entry->type = jbvNumeric;
	else if (property->form == PROPERTY_BOOLEAN)
		entry->type = jbvBool;
	return entry;
}

static char *
spell_property(const WrittenProperty *written, Syntax syntax)
{
	const Property *property = &written->property;
	const char *key = property->key;
	const char *value = property->value;

	if (property->form == PROPERTY_CLAUSE)
		return psprintf("%s%s%s", key, value[0] ? " " : "", value);
	if (strchr(key, ' ') != NULL)
		key = mm_spell_string(key, syntax);
	if (strcmp(key, "indexes") == 0)
		value = spell_list(written->items, syntax);
	else if (property->form == PROPERTY_STRING)
		value = mm_spell_string(value, syntax);
	else if (property->form == PROPERTY_QUOTED)
		value = mm_token_text(written->span.end - 1);
	return psprintf("%s = %s", key, value);
}

static int
find_property(const List *properties, const char *key)
{
	mm_definition_limit_items(properties, "properties");
	foreach_item(WrittenProperty, written, properties)
		if (strcmp(written->property.key, key) == 0)
			return item_index(written);
	return -1;
}

/* Where a key is repeated the last value wins, as in SQLMesh. */
static List *
put_property(List *properties, WrittenProperty *written)
{
	int index = find_property(properties, written->property.key);

	if (index < 0)
		return lappend(properties, written);
	lfirst(list_nth_cell(properties, index)) = written;
	return properties;
}

static void
append_property(Definition *definition, const WrittenProperty *written, char *spelling)
{
	Field *values = &definition->fields[FIELD_PHYSICAL_PROPERTIES];
	Field *spellings = &definition->fields[FIELD_WRITTEN_PROPERTIES];

	mm_field_set_items(values, lappend(values->items, property_entry(written)));
	mm_field_set_items(spellings, lappend(spellings->items, spelling));
}

static void
clear_properties(Definition *definition)
{
	definition->fields[FIELD_PHYSICAL_PROPERTIES].items = NIL;
	definition->fields[FIELD_WRITTEN_PROPERTIES] = (Field){0};
}

void
mm_properties_read(Definition *definition, Span list)
{
	List *properties = NIL;

	foreach_item(Span, item, mm_span_items(list))
		properties = put_property(properties, read_property(*item));

	clear_properties(definition);
	foreach_item(WrittenProperty, written, properties)
		if (written->property.form != PROPERTY_WORD ||
			!(value_is(written, "null") || value_is(written, "none")))
			append_property(definition, written, mm_span_source(written->span));
}

void
mm_properties_add(Definition *definition, const char *key, const char *value)
{
	WrittenProperty *written =
		property_from_entry(mm_entry(key, jbvString, value), SYNTAX_POSTGRES);

	append_property(definition, written, spell_property(written, SYNTAX_POSTGRES));
}

static List *
written_properties(const Definition *definition)
{
	Syntax syntax = mm_definition_header_syntax(definition);
	List *properties = NIL;

	foreach_item(char, text, definition->fields[FIELD_WRITTEN_PROPERTIES].items)
		foreach_item(Span, item, mm_span_split(mm_span_fragment(text, syntax)))
			properties = put_property(properties, read_property(*item));
	return properties;
}

static bool
same_value(const WrittenProperty *a, const WrittenProperty *b)
{
	return strcmp(mm_entries_json(list_make1(property_entry(a))),
				  mm_entries_json(list_make1(property_entry(b)))) == 0;
}

/* A property keeps its place while it has a value, and its spelling with that value. */
static List *
reconciled_properties(const Definition *definition)
{
	Syntax syntax = mm_definition_header_syntax(definition);
	List *values = NIL;
	List *properties = NIL;

	foreach_item(Entry, entry, definition->fields[FIELD_PHYSICAL_PROPERTIES].items)
	{
		WrittenProperty *value = property_from_entry(entry, syntax);

		if (find_property(values, value->property.key) >= 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("property %s is given twice", value->property.key)));
		values = lappend(values, value);
	}
	foreach_item(WrittenProperty, written, written_properties(definition))
	{
		int index = find_property(values, written->property.key);
		WrittenProperty *value;

		if (index < 0)
			continue;
		value = list_nth(values, index);
		properties = lappend(properties, same_value(written, value) ? written : value);
		values = list_delete_nth_cell(values, index);
	}
	return list_concat(properties, values);
}

static void
refuse_near_miss(const WrittenProperty *written)
{
	List *keys = list_make1("clustered_by");
	const char *nearest;

	for (int i = 0; i < lengthof(known_properties); i++)
		keys = lappend(keys, unconstify(char *, known_properties[i].key));
	nearest = mm_nearest_name(written->property.key, keys);
	if (nearest != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("unknown property \"%s\"", written->property.key),
						errhint("Perhaps you meant the %s \"%s\".",
								mm_property_is_known(nearest) ? "property" : "header key",
								nearest),
						mm_token_errposition(written->span.first)));
}

/* The columns are not known yet, so only the syntax can be checked. */
static void
check_indexes(const List *indexes)
{
	ListCell *cell;

	foreach(cell, indexes)
	{
		lfirst(cell) = mm_span_sql(mm_span_fragment(lfirst(cell), SYNTAX_POSTGRES));
		(void) mm_index_parse(lfirst(cell));
	}
}

/* The second is Snowflake's earlier name for it. */
static bool
is_frozen_clause(const char *key)
{
	return strcmp(key, "frozen where") == 0 || strcmp(key, "immutable where") == 0;
}

static void
derive_frozen_where(Definition *definition, const List *properties)
{
	Field *field = &definition->fields[FIELD_FROZEN_WHERE];
	Syntax syntax = mm_definition_header_syntax(definition);

	mm_field_set_text(field, NULL);
	if (mm_model_kind_from_name(definition->fields[FIELD_KIND].text) != KIND_MANAGED)
		return;
	foreach_item(WrittenProperty, written, properties)
	{
		if (!is_frozen_clause(written->property.key))
			continue;
		if (field->present)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("frozen where and immutable where are the same clause"),
					 errhint("Write only one of them.")));
		mm_field_set_text(field,
						  mm_span_sql(mm_span_fragment(written->property.value, syntax)));
	}
}

void
mm_properties_check(Definition *definition)
{
	Syntax syntax = mm_definition_header_syntax(definition);
	List *properties = reconciled_properties(definition);
	Model scratch = {0};

	clear_properties(definition);
	foreach_item(WrittenProperty, written, properties)
	{
		const KnownProperty *known = known_property(written->property.key);

		if (known != NULL)
			known->apply(written, &scratch);
		else
			refuse_near_miss(written);
		check_indexes(written->items);
		append_property(definition, written, spell_property(written, syntax));
	}
	derive_frozen_where(definition, properties);
	if (scratch.target_lag == 0 &&
		mm_model_kind_from_name(definition->fields[FIELD_KIND].text) == KIND_MANAGED)
		ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
						errmsg("a MANAGED model needs the property target_lag"),
						errhint("Add physical_properties (target_lag = '5 minutes').")));
}

void
mm_properties_advise(const Definition *definition)
{
	const char *name = definition->fields[FIELD_NAME].text;
	const char *kind = definition->fields[FIELD_KIND].text;

	foreach_item(Entry, entry, definition->fields[FIELD_PHYSICAL_PROPERTIES].items)
	{
		const KnownProperty *known = known_property(entry->key);

		if (is_frozen_clause(entry->key) &&
			definition->fields[FIELD_FROZEN_WHERE].present)
			continue;
		if (known == NULL)
			ereport(NOTICE, (errmsg("unknown property \"%s\" of model \"%s\" is kept for "
									"Snowflake",
									entry->key, name)));
		else if (!has_effect(known, mm_model_kind_from_name(kind)))
			ereport(NOTICE, (errmsg("property %s has no effect on %s model \"%s\"",
									entry->key, kind, name),
							 errhint("Add \"kind MANAGED\" for a table that refreshes "
									 "itself.")));
	}
}

void
mm_properties_apply(const Definition *definition, Model *model)
{
	model->max_extension_days = DEFAULT_EXTENSION_DAYS;
	foreach_item(WrittenProperty, written, written_properties(definition))
	{
		const KnownProperty *known = known_property(written->property.key);

		if (known != NULL && has_effect(known, model->kind))
			known->apply(written, model);
		if (known == NULL || !known->is_local)
			model->properties = lappend(model->properties, &written->property);
	}
}
