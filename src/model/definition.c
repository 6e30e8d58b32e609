/*
 * definition.c
 *		A row of managed.models, field by field, to and from tuples and JSON.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "common/lists.h"
#include "model/definition.h"

const FieldInfo mm_fields[FIELD_COUNT] = {
	[FIELD_NAME] = {"name", SHAPE_TEXT, USE_HEADER},
	[FIELD_KIND] = {"kind", SHAPE_TEXT, USE_HEADER},
	[FIELD_DIALECT] = {"dialect", SHAPE_TEXT, USE_HEADER},
	[FIELD_ENABLED] = {"enabled", SHAPE_BOOLEAN, USE_HEADER},
	[FIELD_DESCRIPTION] = {"description", SHAPE_TEXT, USE_HEADER},
	[FIELD_OWNER] = {"owner", SHAPE_TEXT, USE_HEADER},
	[FIELD_PROJECT] = {"project", SHAPE_TEXT, USE_HEADER},
	[FIELD_TAGS] = {"tags", SHAPE_LABELS, USE_HEADER},
	[FIELD_STAMP] = {"stamp", SHAPE_TEXT, USE_HEADER},
	[FIELD_CRON] = {"cron", SHAPE_TEXT, USE_HEADER},
	[FIELD_CRON_TZ] = {"cron_tz", SHAPE_TEXT, USE_HEADER},
	[FIELD_DEPENDS_ON] = {"depends_on", SHAPE_SQL, USE_HEADER},
	[FIELD_COLUMNS] = {"columns", SHAPE_SQL, USE_HEADER},
	[FIELD_COLUMN_DESCRIPTIONS] = {"column_descriptions", SHAPE_MAP, USE_HEADER},
	[FIELD_GRAIN] = {"grain", SHAPE_NAMES, USE_HEADER},
	[FIELD_GRAINS] = {"grains", SHAPE_SQL, USE_HEADER},
	[FIELD_REFERENCES] = {"references", SHAPE_SQL, USE_HEADER},
	[FIELD_CLUSTERED_BY] = {"clustered_by", SHAPE_SQL, USE_HEADER},
	[FIELD_TABLE_FORMAT] = {"table_format", SHAPE_TEXT, USE_HEADER},
	[FIELD_PHYSICAL_PROPERTIES] = {"physical_properties", SHAPE_MAP, USE_HEADER},
	[FIELD_GRANTS] = {"grants", SHAPE_MAP, USE_HEADER},
	[FIELD_GRANTS_TARGET_LAYER] = {"grants_target_layer", SHAPE_TEXT, USE_HEADER},
	[FIELD_AUDITS] = {"audits", SHAPE_SQL, USE_HEADER},
	[FIELD_START] = {"start", SHAPE_TEXT, USE_INERT},
	[FIELD_END] = {"end", SHAPE_TEXT, USE_INERT},
	[FIELD_INTERVAL_UNIT] = {"interval_unit", SHAPE_TEXT, USE_INERT},
	[FIELD_RETENTION] = {"retention", SHAPE_TEXT, USE_INERT},
	[FIELD_ALLOW_PARTIALS] = {"allow_partials", SHAPE_BOOLEAN, USE_INERT},
	[FIELD_OPTIMIZE_QUERY] = {"optimize_query", SHAPE_BOOLEAN, USE_INERT},
	[FIELD_FORMATTING] = {"formatting", SHAPE_BOOLEAN, USE_INERT},
	[FIELD_IGNORED_RULES] = {"ignored_rules", SHAPE_LABELS, USE_INERT},
	[FIELD_CATALOG] = {"catalog", SHAPE_TEXT, USE_BODY},
	[FIELD_QUERY] = {"query", SHAPE_TEXT, USE_BODY},
	[FIELD_AUDIT_DEFINITIONS] = {"audit_definitions", SHAPE_SQL, USE_BODY},
	[FIELD_WRITTEN_PROPERTIES] = {"written_properties", SHAPE_SQL, USE_DERIVED},
	[FIELD_COLUMN_COMMENTS] = {"column_comments", SHAPE_MAP, USE_DERIVED},
	[FIELD_FROZEN_WHERE] = {"frozen_where", SHAPE_TEXT, USE_DERIVED},
	[FIELD_ROLE] = {"role", SHAPE_TEXT, USE_SESSION},
	[FIELD_SETTINGS] = {"settings", SHAPE_MAP, USE_SESSION},
};

void
mm_field_set_text(Field *field, const char *text)
{
	field->present = text != NULL;
	field->text = text ? pstrdup(text) : NULL;
}

void
mm_field_set_items(Field *field, List *items)
{
	field->present = true;
	field->items = items;
}

Entry *
mm_entry(const char *key, enum jbvType type, const char *text)
{
	Entry *entry = palloc0(sizeof(Entry));

	entry->key = pstrdup(key);
	entry->type = type;
	entry->text = text ? pstrdup(text) : NULL;
	return entry;
}

Entry *
mm_entry_find(const List *entries, const char *key)
{
	CHECK_FOR_INTERRUPTS();
	foreach_item(Entry, entry, entries)
		if (strcmp(entry->key, key) == 0)
			return entry;
	return NULL;
}

char *
mm_entries_json(const List *entries)
{
	StringInfoData out;

	initStringInfo(&out);
	foreach_item(Entry, entry, entries)
	{
		appendStringInfoString(&out, item_index(entry) > 0 ? ", " : "");
		escape_json(&out, entry->key);
		appendStringInfoString(&out, ": ");
		if (entry->type == jbvString)
			escape_json(&out, entry->text);
		else if (entry->type != jbvArray)
			appendStringInfoString(&out, entry->text);
		else
		{
			appendStringInfoChar(&out, '[');
			foreach_item(char, item, entry->items)
			{
				appendStringInfoString(&out, item_index(item) > 0 ? ", " : "");
				escape_json(&out, item);
			}
			appendStringInfoChar(&out, ']');
		}
	}
	return psprintf("{%s}", out.data);
}

static char *
json_scalar(const JsonbValue *value, const char *field)
{
	switch (value->type)
	{
		case jbvString:
			return pnstrdup(value->val.string.val, value->val.string.len);
		case jbvNumeric:
			return DatumGetCString(
				DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
		case jbvBool:
			return pstrdup(value->val.boolean ? "true" : "false");
		default:
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("%s can hold only strings, numbers, booleans and "
								   "arrays of them",
								   field)));
	}
}

static List *
json_array(JsonbContainer *array, const char *field)
{
	List *items = NIL;

	for (uint32 i = 0; i < JsonContainerSize(array); i++)
		items =
			lappend(items, json_scalar(getIthJsonbValueFromContainer(array, i), field));
	return items;
}

/* A member that is null is no member. */
static List *
json_entries(JsonbContainer *object, const char *field)
{
	JsonbIterator *iterator = JsonbIteratorInit(object);
	List *entries = NIL;
	JsonbValue value;

	if (JsonbIteratorNext(&iterator, &value, true) != WJB_BEGIN_OBJECT)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s must be a JSON object", field)));
	while (JsonbIteratorNext(&iterator, &value, true) == WJB_KEY)
	{
		Entry *entry = mm_entry(json_scalar(&value, field), jbvArray, NULL);

		JsonbIteratorNext(&iterator, &value, true);
		if (value.type == jbvNull)
			continue;
		if (value.type == jbvBinary && JsonContainerIsArray(value.val.binary.data))
			entry->items = json_array(value.val.binary.data, field);
		else
		{
			entry->type = value.type;
			entry->text = json_scalar(&value, field);
		}
		entries = lappend(entries, entry);
	}
	return entries;
}

Definition *
mm_definition_from_jsonb(Jsonb *row)
{
	Definition *definition = palloc0(sizeof(Definition));

	for (FieldId id = 0; id < FIELD_COUNT; id++)
	{
		const char *name = mm_fields[id].name;
		Field *field = &definition->fields[id];
		JsonbValue value;

		if (!getKeyJsonValueFromContainer(&row->root, name, (int) strlen(name), &value) ||
			value.type == jbvNull)
			continue;
		field->present = true;
		if (value.type != jbvBinary)
			field->text = json_scalar(&value, name);
		else if (mm_fields[id].shape == SHAPE_MAP)
			field->items = json_entries(value.val.binary.data, name);
		else
			field->items = json_array(value.val.binary.data, name);
	}
	return definition;
}

static int
field_attribute(TupleDesc desc, FieldId id)
{
	int number = SPI_fnumber(desc, mm_fields[id].name);

	if (number <= 0)
		elog(ERROR, "the table of models has no column \"%s\"", mm_fields[id].name);
	return number;
}

static List *
array_items(ArrayType *array, const char *field)
{
	List *items = NIL;
	Datum *elements;
	int count;

	if (array_contains_nulls(array))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("%s cannot contain nulls", field)));
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL, &count);
	for (int i = 0; i < count; i++)
		items = lappend(items, TextDatumGetCString(elements[i]));
	return items;
}

Definition *
mm_definition_from_tuple(HeapTuple tuple, TupleDesc desc)
{
	Definition *definition = palloc0(sizeof(Definition));

	for (FieldId id = 0; id < FIELD_COUNT; id++)
	{
		int number = field_attribute(desc, id);
		Oid type = SPI_gettypeid(desc, number);
		Field *field = &definition->fields[id];
		bool isnull;
		Datum value = heap_getattr(tuple, number, desc, &isnull);

		if (isnull)
			continue;
		field->present = true;
		if (type == BOOLOID)
			field->text = pstrdup(DatumGetBool(value) ? "true" : "false");
		else if (type == JSONBOID)
			field->items = json_entries(&DatumGetJsonbP(value)->root, mm_fields[id].name);
		else if (type == TEXTARRAYOID)
			field->items = array_items(DatumGetArrayTypeP(value), mm_fields[id].name);
		else
			field->text = SPI_getvalue(tuple, desc, number);
	}
	return definition;
}

static Datum
field_datum(const Field *field, Oid type)
{
	ArrayBuildState *array;

	switch (type)
	{
		case BOOLOID:
			return BoolGetDatum(strcmp(field->text, "true") == 0);
		case NAMEOID:
			return DirectFunctionCall1(namein, CStringGetDatum(field->text));
		case JSONBOID:
			return DirectFunctionCall1(jsonb_in,
									   CStringGetDatum(mm_entries_json(field->items)));
		case TEXTARRAYOID:
			array = initArrayResult(TEXTOID, CurrentMemoryContext, false);
			foreach_item(char, item, field->items)
				accumArrayResult(array, CStringGetTextDatum(item), false, TEXTOID,
								 CurrentMemoryContext);
			return makeArrayResult(array, CurrentMemoryContext);
		default:
			return CStringGetTextDatum(field->text);
	}
}

HeapTuple
mm_definition_to_tuple(const Definition *definition, TupleDesc desc)
{
	Datum *values = palloc0(sizeof(Datum) * desc->natts);
	bool *nulls = memset(palloc(desc->natts), true, desc->natts);

	for (FieldId id = 0; id < FIELD_COUNT; id++)
	{
		int number = field_attribute(desc, id);
		const Field *field = &definition->fields[id];

		nulls[number - 1] = !field->present;
		if (field->present)
			values[number - 1] = field_datum(field, SPI_gettypeid(desc, number));
	}
	return heap_form_tuple(desc, values, nulls);
}

Syntax
mm_definition_header_syntax(const Definition *definition)
{
	const char *dialect = definition->fields[FIELD_DIALECT].text;

	return dialect && pg_strcasecmp(dialect, "snowflake") == 0 ? SYNTAX_SNOWFLAKE
															   : SYNTAX_POSTGRES;
}

Syntax
mm_definition_query_syntax(const Definition *definition)
{
	Syntax syntax = mm_definition_header_syntax(definition);
	const Entry *standard = mm_entry_find(definition->fields[FIELD_SETTINGS].items,
										  "standard_conforming_strings");

	if (syntax == SYNTAX_POSTGRES && standard && strcmp(standard->text, "off") == 0)
		return SYNTAX_POSTGRES_ESCAPES;
	return syntax;
}

void
mm_definition_limit_size(size_t bytes)
{
	if (bytes > (size_t) MAX_DEFINITION_BYTES)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("definition is longer than the limit of 1 MB"),
						errdetail("It has %zu bytes.", bytes),
						errhint("Split the model, or move its data into a table.")));
}

void
mm_definition_limit_depth(Span span, int outer_levels)
{
	int depth = outer_levels;

	foreach_token(token, span)
	{
		depth += mm_token_opens(token) - mm_token_closes(token);
		if (depth > MAX_HEADER_DEPTH)
			ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
							errmsg("header exceeds the limit of %d levels of nesting",
								   MAX_HEADER_DEPTH),
							mm_token_errposition(token)));
	}
}

void
mm_definition_limit_items(const List *items, const char *what)
{
	if (list_length(items) > MAX_LIST_ITEMS)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("a model cannot have more than %d %s", MAX_LIST_ITEMS, what)));
}
