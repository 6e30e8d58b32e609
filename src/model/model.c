/*
 * model.c
 *		A checked definition, in the form that the rest of the extension uses.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/guc.h"

#include "common/compat.h"
#include "common/lists.h"
#include "model/definition.h"
#include "model/name.h"
#include "model/properties.h"

static const char *const kind_names[] = {
	[KIND_MANAGED] = "MANAGED",
	[KIND_VIEW] = "VIEW",
	[KIND_FULL] = "FULL",
	[KIND_EXTERNAL] = "EXTERNAL",
};

ModelKind
mm_model_kind_from_name(const char *name)
{
	for (int kind = 0; kind < lengthof(kind_names); kind++)
		if (strcmp(name, kind_names[kind]) == 0)
			return (ModelKind) kind;
	elog(ERROR, "unrecognized model kind \"%s\"", name);
}

const char *
mm_model_kind_name(ModelKind kind)
{
	return kind_names[kind];
}

static DefElem *
pair(char *name, char *value)
{
	return makeDefElem(name, (Node *) makeString(value), -1);
}

static List *
entry_pairs(const Field *field)
{
	List *pairs = NIL;

	foreach_item(Entry, entry, field->items)
		pairs = lappend(pairs, pair(entry->key, entry->text));
	return pairs;
}

static List *
declared_columns(const Field *field, Syntax syntax)
{
	List *columns = NIL;

	foreach_item(char, text, field->items)
	{
		Span span = mm_span(text, syntax);

		columns = lappend(columns, pair(mm_token_name(span.first),
										mm_span_sql((Span){span.first + 1, span.end})));
	}
	return columns;
}

static List *
first_grain(const Field *fields, Syntax syntax)
{
	List *columns = NIL;

	if (fields[FIELD_GRAINS].items == NIL)
		return fields[FIELD_GRAIN].items;
	foreach_item(Span, item,
				 mm_span_items(mm_span(linitial(fields[FIELD_GRAINS].items), syntax)))
		columns = lappend(columns, mm_token_name(item->first));
	return columns;
}

static char *
text_or(const Field *field, char *otherwise)
{
	return field->present ? field->text : otherwise;
}

Model *
mm_model_from_jsonb(Jsonb *row)
{
	Definition *definition = mm_definition_from_jsonb(row);
	const Field *fields = definition->fields;
	Syntax syntax = mm_definition_header_syntax(definition);
	ModelName name = mm_name_parse(fields[FIELD_NAME].text);
	const Entry *readers = mm_entry_find(fields[FIELD_GRANTS].items, "select");
	Model *model = palloc0(sizeof(Model));

	model->name = fields[FIELD_NAME].text;
	model->catalog = fields[FIELD_CATALOG].text;
	model->schema = name.schema;
	model->table = name.table;
	model->kind = mm_model_kind_from_name(fields[FIELD_KIND].text);
	model->query = fields[FIELD_QUERY].text;
	model->role = fields[FIELD_ROLE].text;
	model->dialect = text_or(&fields[FIELD_DIALECT], "postgres");
	model->enabled = strcmp(text_or(&fields[FIELD_ENABLED], "true"), "true") == 0;
	model->settings = entry_pairs(&fields[FIELD_SETTINGS]);
	model->stamp = fields[FIELD_STAMP].text;

	mm_properties_apply(definition, model);
	model->frozen_where = fields[FIELD_FROZEN_WHERE].text;
	if (model->kind == KIND_MANAGED || model->kind == KIND_FULL)
		model->clustered_by = fields[FIELD_CLUSTERED_BY].items;
	model->table_format = fields[FIELD_TABLE_FORMAT].text;
	model->cron = text_or(&fields[FIELD_CRON], "@daily");
	model->cron_tz = text_or(&fields[FIELD_CRON_TZ], "UTC");

	model->manages_grants = fields[FIELD_GRANTS].present;
	model->grantees = readers ? readers->items : NIL;
	model->declared_columns = declared_columns(&fields[FIELD_COLUMNS], syntax);
	model->grain = first_grain(fields, syntax);

	model->description = fields[FIELD_DESCRIPTION].text;
	model->column_descriptions = entry_pairs(fields[FIELD_COLUMN_DESCRIPTIONS].present
												 ? &fields[FIELD_COLUMN_DESCRIPTIONS]
												 : &fields[FIELD_COLUMN_COMMENTS]);
	model->tags = fields[FIELD_TAGS].items;
	model->depends_on = fields[FIELD_DEPENDS_ON].items;
	model->row = row;
	model->definition = definition;
	return model;
}

char *
mm_frozen_where_of(Jsonb *row)
{
	const char *key = mm_fields[FIELD_FROZEN_WHERE].name;
	JsonbValue value;

	if (!getKeyJsonValueFromContainer(&row->root, key, (int) strlen(key), &value) ||
		value.type != jbvString)
		return "";
	return pnstrdup(value.val.string.val, value.val.string.len);
}

const Property *
mm_model_property(const Model *model, const char *key)
{
	foreach_item(Property, property, model->properties)
		if (strcmp(property->key, key) == 0)
			return property;
	return NULL;
}

bool
mm_model_is_snowflake(const Model *model)
{
	return strcmp(model->dialect, "snowflake") == 0;
}

static void
refuse_missing_role(const char *model, const char *role)
{
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("role \"%s\" of model \"%s\" does not exist", role, model),
					errhint("Give the model another role in managed.models.")));
}

/* Some settings are slow to set, so those that already stand are left alone. */
Identity
mm_become_model(const Model *model)
{
	Oid role = get_role_oid(model->role, true);
	List *settings = NIL;

	if (!OidIsValid(role))
		refuse_missing_role(model->name, model->role);
	foreach_item(DefElem, setting, model->settings)
		if (strcmp(setting->defname, "search_path") == 0 ||
			strcmp(GetConfigOption(setting->defname, false, false),
				   strVal(setting->arg)) != 0)
			settings = lappend(settings, setting);
	return mm_become_role(role, settings);
}

/* A model that has outlived its role is left to superusers. */
void
mm_require_role(const char *model, const char *role, bool missing_ok)
{
	Oid oid = get_role_oid(role, true);

	if (!OidIsValid(oid) && !(missing_ok && superuser()))
		refuse_missing_role(model, role);
	if (OidIsValid(oid) && !member_can_set_role(GetUserId(), oid))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for model \"%s\"", model),
						errdetail("Only members of its role \"%s\" may do this.", role)));
}

void
mm_model_require_role(const Model *model)
{
	mm_require_role(model->name, model->role, true);
}
