/*
 * functions.c
 *		The SQL functions that define, drop and export models.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "catalog/models.h"
#include "common/call.h"
#include "define/submit.h"
#include "model/fingerprint.h"
#include "model/properties.h"

PG_FUNCTION_INFO_V1(mm_create_model_from_file);
PG_FUNCTION_INFO_V1(mm_create_model);
PG_FUNCTION_INFO_V1(mm_drop_model);
PG_FUNCTION_INFO_V1(mm_export_model);

Datum
mm_create_model_from_file(PG_FUNCTION_ARGS)
{
	Submission submission = {.contents = mm_required_text(fcinfo, 0, "definition")};

	PG_RETURN_TEXT_P(cstring_to_text(mm_submit(&submission)));
}

static void
add_property(Definition *definition, const char *key, const char *value,
			 const char *by_default)
{
	if (value != NULL && (by_default == NULL || pg_strcasecmp(value, by_default) != 0))
		mm_properties_add(definition, key, value);
}

Datum
mm_create_model(PG_FUNCTION_ARGS)
{
	Definition *definition = palloc0(sizeof(Definition));
	Submission submission = {.definition = definition};

	mm_field_set_text(&definition->fields[FIELD_NAME],
					  mm_required_text(fcinfo, 0, "name"));
	mm_field_set_text(&definition->fields[FIELD_KIND], mm_model_kind_name(KIND_MANAGED));
	mm_field_set_text(&definition->fields[FIELD_QUERY], mm_optional_text(fcinfo, 1));
	add_property(definition, "target_lag", mm_optional_text(fcinfo, 2), NULL);
	add_property(definition, "refresh_mode", mm_optional_text(fcinfo, 3), "AUTO");
	add_property(definition, "initialize", mm_optional_text(fcinfo, 4), "ON_CREATE");
	PG_RETURN_TEXT_P(cstring_to_text(mm_submit(&submission)));
}

Datum
mm_drop_model(PG_FUNCTION_ARGS)
{
	char *name = mm_model_canonical_name(mm_required_text(fcinfo, 0, "name"));
	bool if_exists = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1);

	if (if_exists && mm_catalog_model(name) == NULL)
		ereport(NOTICE, (errmsg("model \"%s\" does not exist, skipping", name)));
	else
	{
		mm_model_require_role(mm_catalog_require_model(name));
		mm_catalog_delete_model(name);
	}
	PG_RETURN_VOID();
}

Datum
mm_export_model(PG_FUNCTION_ARGS)
{
	const Model *model = mm_catalog_require_model(mm_required_text(fcinfo, 0, "model"));

	PG_RETURN_TEXT_P(cstring_to_text(mm_model_export(model)));
}
