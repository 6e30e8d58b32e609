/*
 * check.c
 *		The checks that every definition passes, however it arrives.
 *
 * They need no table to exist: names and types are left to the plan.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "utils/formatting.h"

#include "common/lists.h"
#include "define/check.h"
#include "define/comments.h"
#include "model/audits.h"
#include "model/name.h"
#include "model/parse.h"
#include "model/properties.h"
#include "model/text/cron.h"

typedef struct FieldCheck
{
	FieldId field;
	void (*check)(Definition *definition, Field *field);
} FieldCheck;

typedef struct RefusedKind
{
	const char *prefix;
	const char *hint;
} RefusedKind;

static const RefusedKind refused_kinds[] = {
	{"INCREMENTAL", "Use kind MANAGED with a target_lag, and leave out the filter on "
					"dates: it is maintained incrementally."},
	{"SCD_TYPE_2", "Use kind MANAGED with data_retention_time_in_days, and read its "
				   "history with managed.at and managed.changes."},
	{"SEED", "Load the file into a table with COPY, and read that table."},
	{"EMBEDDED", "Use kind VIEW: the models that read it inline it."},
	{"CUSTOM", "Use kind MANAGED, VIEW or FULL."},
	{"DBT_CUSTOM", "Use kind MANAGED, VIEW or FULL."},
};

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void
require(const Field *field, const char *what)
{
	if (!field->present)
		ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
						errmsg("a model needs a %s", what)));
}

static void
check_name(Definition *definition, Field *field)
{
	ModelName name;

	require(field, "name");
	name = mm_name_parse(field->text);
	field->text = mm_name_text(name.schema, name.table);
	if (name.catalog != NULL)
		mm_field_set_text(&definition->fields[FIELD_CATALOG], name.catalog);

	name = mm_name_parse(field->text);
	if (IsReservedName(name.schema) || strcmp(name.schema, "information_schema") == 0 ||
		strcmp(name.schema, API_SCHEMA) == 0 ||
		strcmp(name.schema, INTERNAL_SCHEMA) == 0 ||
		strcmp(name.schema, DATA_SCHEMA) == 0)
		ereport(ERROR, (errcode(ERRCODE_RESERVED_NAME),
						errmsg("schema \"%s\" cannot hold models", name.schema),
						errhint("Write the name with a schema of your own.")));
}

static void
check_catalog(Definition *definition, Field *field)
{
	if (field->present)
		mm_name_parse(mm_name_quote(field->text));
}

static void
check_kind(Definition *definition, Field *field)
{
	List *kinds = NIL;
	const char *nearest;

	require(field, "kind");
	field->text = asc_toupper(field->text, strlen(field->text));
	for (ModelKind kind = 0; kind < MODEL_KINDS; kind++)
	{
		if (strcmp(field->text, mm_model_kind_name(kind)) == 0)
			return;
		kinds = lappend(kinds, pstrdup(mm_model_kind_name(kind)));
	}
	for (int i = 0; i < lengthof(refused_kinds); i++)
		if (starts_with(field->text, refused_kinds[i].prefix))
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("kind %s is not supported", field->text),
							errhint("%s" USE_SQLMESH_HINT, refused_kinds[i].hint)));
	nearest = mm_nearest_name(field->text, kinds);
	ereport(ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("unknown kind \"%s\"", field->text),
			 nearest ? errhint("Perhaps you meant %s.", nearest)
					 : errhint("The kinds are MANAGED, VIEW, FULL and EXTERNAL.")));
}

/* Folds the value, which must be one of the two; "second" may be NULL. */
static void
require_choice(Field *field, const char *key, const char *first, const char *second)
{
	if (!field->present)
		return;
	field->text = asc_tolower(field->text, strlen(field->text));
	if (strcmp(field->text, first) != 0 && (!second || strcmp(field->text, second) != 0))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("%s \"%s\" is not supported", key, field->text),
						errhint("Write %s%s%s, or leave the key out.", first,
								second ? " or " : "", second ? second : "")));
}

static void
check_dialect(Definition *definition, Field *field)
{
	require_choice(field, "dialect", "postgres", "snowflake");
}

static void
check_table_format(Definition *definition, Field *field)
{
	require_choice(field, "table_format", "iceberg", NULL);
}

static void
check_grants_target_layer(Definition *definition, Field *field)
{
	require_choice(field, "grants_target_layer", "virtual", NULL);
}

static void
check_cron(Definition *definition, Field *field)
{
	if (field->present)
		mm_cron_next(field->text, "UTC", 0);
}

static void
check_cron_tz(Definition *definition, Field *field)
{
	if (field->present)
		mm_cron_next("@daily", field->text, 0);
}

/* Replaces each item, or each part of it between commas, by what "check" makes of it. */
static void
check_items(const Definition *definition, Field *field, char *(*check)(Span item))
{
	Syntax syntax = mm_definition_header_syntax(definition);
	List *items = NIL;

	foreach_item(char, text, field->items)
	{
		Span span = mm_span_fragment(text, syntax);

		mm_definition_limit_depth(span, 1);
		foreach_item(Span, item, mm_span_split(span))
			items = lappend(items, check(*item));
	}
	field->items = items;
}

/* People put quotes around the names in lists. */
static Span
unquoted(Span item)
{
	if (mm_span_length(item) == 1 && item.first->kind == TOKEN_STRING)
		return mm_span_fragment(mm_token_value(item.first), item.first->syntax);
	return item;
}

static char *
check_dependency(Span item)
{
	ModelName name = mm_name_read(unquoted(item));

	return mm_name_text(name.schema, name.table);
}

static void
check_depends_on(Definition *definition, Field *field)
{
	check_items(definition, field, check_dependency);
}

static char *
check_column(Span item)
{
	Span type = {item.first + 1, item.end};
	Syntax syntax = item.first->syntax;

	if (!mm_token_is_identifier(item.first))
		mm_expected("the name of a column", item.first);
	if (type.first == type.end ||
		(syntax != SYNTAX_SNOWFLAKE &&
		 !mm_try_parse(psprintf("SELECT CAST(NULL AS %s)", mm_span_sql(type)), syntax)))
		mm_expected("a type", type.first);
	return mm_span_sql(item);
}

static void
check_columns(Definition *definition, Field *field)
{
	List *seen = NIL;

	check_items(definition, field, check_column);
	mm_definition_limit_items(field->items, "columns");
	foreach_item(char, text, field->items)
	{
		char *name = mm_token_name(mm_tokenize(text, SYNTAX_POSTGRES));

		if (mm_entry_find(seen, name))
			ereport(ERROR, (errcode(ERRCODE_DUPLICATE_COLUMN),
							errmsg("column \"%s\" is declared more than once", name)));
		seen = lappend(seen, mm_entry(name, jbvString, NULL));
	}
}

static void
check_column_descriptions(Definition *definition, Field *field)
{
	foreach_item(Entry, entry, field->items)
	{
		if (entry->type == jbvArray)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("description of column \"%s\" must be a string",
								   entry->key)));
		entry->type = jbvString;
	}
}

static void
check_grain(Definition *definition, Field *field)
{
	foreach_item(char, column, field->items)
		if (column[0] == '\0')
			ereport(ERROR, (errcode(ERRCODE_INVALID_NAME),
							errmsg("a column of the grain needs a name")));
}

static char *
check_key(Span item)
{
	foreach_item(Span, column, mm_span_items(item))
		mm_span_scalar(*column);
	return mm_span_sql(item);
}

static void
check_grains(Definition *definition, Field *field)
{
	if (field->present && definition->fields[FIELD_GRAIN].present)
		ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
						errmsg("a model cannot have both grain and grains"),
						errhint("List every key in grains.")));
	check_items(definition, field, check_key);
}

static void
check_references(Definition *definition, Field *field)
{
	check_items(definition, field, mm_span_sql);
}

static char *
check_cluster_key(Span item)
{
	char *key = mm_span_sql(unquoted(item));
	Syntax syntax = item.first->syntax;

	if (syntax != SYNTAX_SNOWFLAKE &&
		!mm_try_parse(psprintf("SELECT array_agg(1 ORDER BY %s)", key), syntax))
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("invalid expression \"%s\" in clustered_by", key),
						mm_token_errposition(item.first)));
	return key;
}

static void
check_clustered_by(Definition *definition, Field *field)
{
	check_items(definition, field, check_cluster_key);
}

static void
check_properties(Definition *definition, Field *field)
{
	mm_properties_check(definition);
}

/* Leaves at most one entry, "select", with an array. */
static void
check_grants(Definition *definition, Field *field)
{
	Entry *readers = mm_entry("select", jbvArray, NULL);

	foreach_item(Entry, entry, field->items)
	{
		if (pg_strcasecmp(entry->key, readers->key) != 0)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("privilege \"%s\" cannot be granted on a model", entry->key),
					 errhint("A model can only be read: grant select.")));
		readers->items =
			list_concat(readers->items,
						entry->type == jbvArray ? entry->items : list_make1(entry->text));
	}
	field->items = readers->items ? list_make1(readers) : NIL;
}

static void
check_query(Definition *definition, Field *field)
{
	Syntax syntax = mm_definition_query_syntax(definition);
	Field *comments = &definition->fields[FIELD_COLUMN_COMMENTS];

	*comments = (Field){0};
	if (mm_model_kind_from_name(definition->fields[FIELD_KIND].text) == KIND_EXTERNAL)
	{
		if (field->present)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					 errmsg("an EXTERNAL model cannot have a query"),
					 errhint("It declares a table that is loaded by other means.")));
		return;
	}
	require(field, "query");
	mm_blank_trailing_commas(field->text, syntax);
	mm_check_select(field->text, syntax);
	comments->items = mm_column_comments(mm_query_span(field->text, syntax));
	comments->present = comments->items != NIL;
}

static void
check_audit_definitions(Definition *definition, Field *field)
{
	mm_audit_definitions_check(definition);
}

static void
check_audits(Definition *definition, Field *field)
{
	check_items(definition, field, mm_span_source);
	mm_audit_calls_check(definition);
	check_items(definition, field, mm_span_sql);
}

/* Each check may rely on those before it. */
static const FieldCheck checks[] = {
	{FIELD_NAME, check_name},
	{FIELD_CATALOG, check_catalog},
	{FIELD_KIND, check_kind},
	{FIELD_DIALECT, check_dialect},
	{FIELD_CRON, check_cron},
	{FIELD_CRON_TZ, check_cron_tz},
	{FIELD_DEPENDS_ON, check_depends_on},
	{FIELD_COLUMNS, check_columns},
	{FIELD_COLUMN_DESCRIPTIONS, check_column_descriptions},
	{FIELD_GRAIN, check_grain},
	{FIELD_GRAINS, check_grains},
	{FIELD_REFERENCES, check_references},
	{FIELD_CLUSTERED_BY, check_clustered_by},
	{FIELD_TABLE_FORMAT, check_table_format},
	{FIELD_GRANTS, check_grants},
	{FIELD_GRANTS_TARGET_LAYER, check_grants_target_layer},
	{FIELD_PHYSICAL_PROPERTIES, check_properties},
	{FIELD_QUERY, check_query},
	{FIELD_AUDIT_DEFINITIONS, check_audit_definitions},
	{FIELD_AUDITS, check_audits},
};

static size_t
field_size(const Field *field, FieldShape shape)
{
	size_t size = field->text ? strlen(field->text) : 0;

	if (shape == SHAPE_MAP)
		return strlen(mm_entries_json(field->items));
	foreach_item(char, item, field->items)
		size += strlen(item) + 1;
	return size;
}

static void
limit_size(const Definition *definition)
{
	size_t size = 0;

	for (FieldId id = 0; id < FIELD_COUNT; id++)
		if (definition->fields[id].present &&
			(mm_is_header_key(&mm_fields[id]) || mm_fields[id].use == USE_BODY))
			size += field_size(&definition->fields[id], mm_fields[id].shape);
	mm_definition_limit_size(size);
}

void
mm_definition_check(Definition *definition, Blame *blame)
{
	blame->anchor = -1;
	limit_size(definition);
	for (int i = 0; i < lengthof(checks); i++)
	{
		Field *field = &definition->fields[checks[i].field];

		if (definition->file != NULL)
			blame->anchor = field->offset;
		else
			blame->text = checks[i].field == FIELD_QUERY ? field->text : NULL;
		checks[i].check(definition, field);
		blame->model = definition->fields[FIELD_NAME].text;
	}
	blame->text = NULL;
}

/* Whether a key that the model has does anything for its kind. */
static bool
has_effect(FieldId id, ModelKind kind)
{
	switch (id)
	{
		case FIELD_CRON:
		case FIELD_CRON_TZ:
			return kind == KIND_FULL;
		case FIELD_CLUSTERED_BY:
		case FIELD_TABLE_FORMAT:
			return kind == KIND_MANAGED || kind == KIND_FULL;
		case FIELD_GRANTS:
			return kind != KIND_EXTERNAL;
		default:
			return mm_fields[id].use != USE_INERT;
	}
}

void
mm_definition_advise(const Definition *definition)
{
	const char *kind = definition->fields[FIELD_KIND].text;

	for (FieldId id = 0; id < FIELD_COUNT; id++)
		if (definition->fields[id].present &&
			!has_effect(id, mm_model_kind_from_name(kind)))
			ereport(
				NOTICE,
				(errmsg("header key \"%s\" is kept, but has no effect on %s model \"%s\"",
						mm_fields[id].name, kind, definition->fields[FIELD_NAME].text)));
	mm_properties_advise(definition);
}
