/*
 * settings.c
 *		The settings that are kept with a model because they can change its result.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/varlena.h"

#include "common/lists.h"
#include "model/definition.h"
#include "model/name.h"
#include "model/settings.h"

/* Any role may set each of these. */
static const char *const pinned_names[] = {
	"search_path",
	"TimeZone",
	"timezone_abbreviations",
	"DateStyle",
	"IntervalStyle",
	"extra_float_digits",
	"bytea_output",
	"lc_monetary",
	"lc_numeric",
	"lc_time",
	"default_text_search_config",
	"gin_fuzzy_search_limit",
	"xmlbinary",
	"xmloption",
	"array_nulls",
	"quote_all_identifiers",
	"standard_conforming_strings",
	"transform_null_equals",
};

List *
mm_path_schemas(const char *search_path)
{
	List *schemas = NIL;
	List *names;

	if (!SplitIdentifierString(pstrdup(search_path), ',', &names))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid search_path \"%s\"", search_path)));
	foreach_item(char, name, names)
		if (name[0] != '\0' && strncmp(name, "pg_temp", strlen("pg_temp")) != 0)
			schemas = lappend(schemas, name);
	return schemas;
}

List *
mm_model_path(const Model *model)
{
	List *schemas = NIL;

	foreach_item(DefElem, setting, model->settings)
		if (strcmp(setting->defname, "search_path") == 0)
			foreach_item(char, name, mm_path_schemas(strVal(setting->arg)))
				schemas =
					lappend(schemas, strcmp(name, "$user") == 0 ? model->role : name);
	return schemas;
}

/* One spelling for each value that the extension reads itself. */
static const char *
normal_value(const char *name, const char *value)
{
	StringInfoData path;
	bool on;

	if (strcmp(name, "standard_conforming_strings") == 0 && parse_bool(value, &on))
		return on ? "on" : "off";
	if (strcmp(name, "search_path") != 0)
		return value;

	initStringInfo(&path);
	foreach_item(char, schema, mm_path_schemas(value))
		appendStringInfo(&path, "%s%s", path.len > 0 ? ", " : "", mm_name_quote(schema));
	return path.data;
}

static void
pin_given(const List *pinned, const Entry *given)
{
	foreach_item(Entry, entry, pinned)
	{
		if (pg_strcasecmp(entry->key, given->key) == 0 && given->text != NULL)
		{
			entry->text = given->text;
			return;
		}
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("setting \"%s\" cannot be kept with a model", given->key),
					errhint("Set settings to NULL to take the session's.")));
}

/*
 * The values are not tried here: during a restore, a text search configuration
 * or a locale may be missing, which must not cost the definition.
 */
List *
mm_settings_pin(const List *given)
{
	List *pinned = NIL;

	for (int i = 0; i < lengthof(pinned_names); i++)
		pinned =
			lappend(pinned, mm_entry(pinned_names[i], jbvString,
									 GetConfigOption(pinned_names[i], false, false)));
	foreach_item(Entry, entry, given)
		pin_given(pinned, entry);
	foreach_item(Entry, entry, pinned)
		entry->text = pstrdup(normal_value(entry->key, entry->text));
	return pinned;
}
