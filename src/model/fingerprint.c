/*
 * fingerprint.c
 *		A definition in the forms by which it is compared with another.
 *
 * Each text has a line for each fact, with the value in JSON's quotes so that
 * no value can pass for two.  A default counts the same as no value.
 */
#include "postgres.h"

#include "utils/json.h"

#include "common/lists.h"
#include "model/definition.h"
#include "model/fingerprint.h"
#include "model/parse.h"
#include "model/properties.h"

static void
add_fact(List **facts, const char *key, const char *value)
{
	StringInfoData fact;

	if (value == NULL)
		return;
	initStringInfo(&fact);
	appendStringInfo(&fact, "%s ", key);
	escape_json(&fact, value);
	*facts = lappend(*facts, mm_finish_string(&fact));
}

static void
add_number(List **facts, const char *key, int64 value)
{
	add_fact(facts, key, psprintf(INT64_FORMAT, value));
}

static void
add_pairs(List **facts, const char *key, const List *pairs)
{
	foreach_item(DefElem, pair, pairs)
		add_fact(facts, key, psprintf("%s=%s", pair->defname, strVal(pair->arg)));
}

/* The order of labels does not count; that of names and of SQL does. */
static void
add_field(List **facts, const Model *model, FieldId id)
{
	const Field *field = &model->definition->fields[id];
	const FieldInfo *info = &mm_fields[id];
	Syntax syntax = mm_definition_header_syntax(model->definition);

	add_fact(facts, info->name, field->text);
	foreach_item(char, item, field->items)
		add_fact(facts,
				 info->shape == SHAPE_LABELS
					 ? info->name
					 : psprintf("%s %d", info->name, item_index(item)),
				 info->shape == SHAPE_SQL ? mm_span_normal(mm_span(item, syntax)) : item);
}

static int
compare_facts(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static char *
facts_text(List *facts)
{
	StringInfoData text;

	initStringInfo(&text);
	list_sort(facts, compare_facts);
	foreach_item(char, fact, facts)
		appendStringInfo(&text, "%s\n", fact);
	return text.data;
}

char *
mm_model_tokens(const Model *model)
{
	if (model->query == NULL)
		return pstrdup("");
	return mm_span_normal(mm_query_span(model->query, mm_model_syntax(model)));
}

char *
mm_model_data_text(const Model *model)
{
	List *facts = NIL;

	add_fact(&facts, "kind", mm_model_kind_name(model->kind));
	add_fact(&facts, "dialect", model->dialect);
	add_fact(&facts, "role", model->role);
	add_number(&facts, "refresh_mode", model->refresh_mode);
	add_pairs(&facts, "setting", model->settings);
	add_field(&facts, model, FIELD_CATALOG);
	add_field(&facts, model, FIELD_STAMP);
	add_field(&facts, model, FIELD_COLUMNS);
	add_field(&facts, model, FIELD_TABLE_FORMAT);
	return facts_text(facts);
}

static void
add_properties(List **facts, const Model *model)
{
	add_number(facts, "target_lag", model->target_lag);
	add_number(facts, "initialize", model->initialize_on_schedule);
	add_number(facts, "retention_days", model->retention_days);
	add_number(facts, "max_extension_days", model->max_extension_days);
	add_fact(facts, "audit_refreshes", model->audit_refreshes ? "true" : NULL);
	add_fact(facts, "freezes", model->frozen_where ? "true" : NULL);
	foreach_item(char, index, model->indexes)
		add_fact(facts, "index", mm_span_normal(mm_span(index, SYNTAX_POSTGRES)));

	foreach_item(Property, property, model->properties)
	{
		const char *value = property->value;

		if (mm_property_is_known(property->key) &&
			strcmp(property->key, "warehouse") != 0)
			continue;
		if (property->form == PROPERTY_WORD)
			value = mm_span_normal(mm_span(value, SYNTAX_POSTGRES));
		add_fact(facts, psprintf("property %s %d", property->key, property->form), value);
	}
}

char *
mm_model_metadata_text(const Model *model)
{
	static const FieldId plain_fields[] = {FIELD_DESCRIPTION, FIELD_OWNER,
										   FIELD_PROJECT,	  FIELD_TAGS,
										   FIELD_GRAIN,		  FIELD_GRAINS,
										   FIELD_REFERENCES,  FIELD_CLUSTERED_BY,
										   FIELD_AUDITS,	  FIELD_AUDIT_DEFINITIONS};
	List *facts = NIL;

	for (int i = 0; i < lengthof(plain_fields); i++)
		add_field(&facts, model, plain_fields[i]);
	for (FieldId id = 0; id < FIELD_COUNT; id++)
		if (mm_fields[id].use == USE_INERT)
			add_field(&facts, model, id);

	add_fact(&facts, "cron", model->cron);
	add_fact(&facts, "cron_tz", model->cron_tz);
	add_pairs(&facts, "column_description", model->column_descriptions);
	add_number(&facts, "manages_grants", model->manages_grants);
	foreach_item(char, grantee, model->grantees)
		add_fact(&facts, "grantee", grantee);
	foreach_item(char, name, model->depends_on)
		add_fact(&facts, "depends_on", name);
	add_properties(&facts, model);
	return facts_text(facts);
}
