/*
 * functions.c
 *		The SQL functions that define, drop and export models.
 *
 * They write to managed.models as the caller, so its trigger has the last word.
 * They run the same checks first only because they can place errors better.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"

#include "catalog/models.h"
#include "model/check.h"
#include "model/fingerprint.h"
#include "model/properties.h"
#include "model/reader.h"
#include "model/settings.h"

typedef struct Submission
{
	const char *contents; /* of a model file; or else */
	Definition *definition;
	Blame blame;
} Submission;

PG_FUNCTION_INFO_V1(mm_create_model_from_file);
PG_FUNCTION_INFO_V1(mm_create_model);
PG_FUNCTION_INFO_V1(mm_drop_model);
PG_FUNCTION_INFO_V1(mm_export_model);

static char *
optional_text(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(number));
}

static char *
required_text(FunctionCallInfo fcinfo, int number, const char *name)
{
	if (PG_ARGISNULL(number))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("argument \"%s\" must not be null", name)));
	return optional_text(fcinfo, number);
}

static void
check_submission(void *arg)
{
	Submission *submission = arg;

	if (submission->contents != NULL)
		submission->definition =
			mm_definition_read(mm_file_text(submission->contents), &submission->blame);
	mm_field_set_items(&submission->definition->fields[FIELD_SETTINGS],
					   mm_settings_pin(NIL));
	mm_definition_check(submission->definition, &submission->blame);
}

/* Returns the model's name. */
static char *
submit(Submission *submission)
{
	char *name;
	const Model *existing;

	mm_blame(&submission->blame, check_submission, submission);
	name = submission->definition->fields[FIELD_NAME].text;
	existing = mm_catalog_model(name);
	if (existing != NULL)
		mm_model_require_role(existing);
	mm_catalog_save_model(submission->definition);
	return name;
}

Datum
mm_create_model_from_file(PG_FUNCTION_ARGS)
{
	Submission submission = {.contents = required_text(fcinfo, 0, "definition")};

	PG_RETURN_TEXT_P(cstring_to_text(submit(&submission)));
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

	mm_field_set_text(&definition->fields[FIELD_NAME], required_text(fcinfo, 0, "name"));
	mm_field_set_text(&definition->fields[FIELD_KIND], mm_model_kind_name(KIND_MANAGED));
	mm_field_set_text(&definition->fields[FIELD_QUERY], optional_text(fcinfo, 1));
	add_property(definition, "target_lag", optional_text(fcinfo, 2), NULL);
	add_property(definition, "refresh_mode", optional_text(fcinfo, 3), "AUTO");
	add_property(definition, "initialize", optional_text(fcinfo, 4), "ON_CREATE");
	PG_RETURN_TEXT_P(cstring_to_text(submit(&submission)));
}

Datum
mm_drop_model(PG_FUNCTION_ARGS)
{
	char *name = mm_model_canonical_name(required_text(fcinfo, 0, "name"));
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
	const Model *model = mm_catalog_require_model(required_text(fcinfo, 0, "model"));

	PG_RETURN_TEXT_P(cstring_to_text(mm_model_export(model)));
}
