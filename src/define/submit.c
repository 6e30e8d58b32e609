/*
 * submit.c
 *		Defining a model on behalf of a SQL function.
 *
 * The row is written as the caller, so the trigger on managed.models has the
 * last word.  The same checks run here first only because here an error can be
 * placed in the file.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/models.h"
#include "define/check.h"
#include "define/reader.h"
#include "define/submit.h"
#include "model/audits.h"
#include "model/fingerprint.h"
#include "model/properties.h"
#include "model/settings.h"

/* eu.shop.orders and us.shop.orders are one model here, and two tables on Snowflake. */
static void
check_same_catalog(const Model *replaced, const char *catalog)
{
	if (catalog != NULL && replaced->catalog != NULL &&
		strcmp(catalog, replaced->catalog) != 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_DUPLICATE_OBJECT),
			 errmsg("model \"%s\" is already defined in database \"%s\"", replaced->name,
					replaced->catalog),
			 errdetail("Two models cannot differ only in their database."),
			 errhint(
				 "Rename one. To move the model, update its catalog in managed.models first.")));
}

static void
check_submission(void *arg)
{
	Submission *submission = arg;
	Definition *definition = submission->definition;

	if (submission->contents != NULL)
		definition =
			mm_definition_read(mm_file_text(submission->contents), &submission->blame);
	submission->definition = definition;
	mm_audits_adopt(definition, submission->shared_audits);
	mm_field_set_items(&definition->fields[FIELD_SETTINGS], mm_settings_pin(NIL));
	mm_definition_check(definition, &submission->blame);

	submission->blame.model = NULL;
	submission->replaced = mm_catalog_model(definition->fields[FIELD_NAME].text);
	if (submission->replaced == NULL)
		return;
	mm_model_require_role(submission->replaced);
	check_same_catalog(submission->replaced, definition->fields[FIELD_CATALOG].text);
}

void
mm_submission_check(Submission *submission)
{
	mm_blame(&submission->blame, check_submission, submission);
}

/* As in the table, a model keeps its role, and a repeated query keeps its settings. */
Model *
mm_submission_model(const Submission *submission)
{
	Definition definition = *submission->definition;
	const Model *replaced = submission->replaced;
	Model *model;

	if (replaced != NULL)
		definition.fields[FIELD_ROLE] = replaced->definition->fields[FIELD_ROLE];
	else if (!definition.fields[FIELD_ROLE].present)
		mm_field_set_text(&definition.fields[FIELD_ROLE],
						  GetUserNameFromId(GetUserId(), false));
	model = mm_catalog_model_of(&definition);
	if (replaced == NULL ||
		strcmp(mm_model_tokens(model), mm_model_tokens(replaced)) != 0)
		return model;
	definition.fields[FIELD_SETTINGS] = replaced->definition->fields[FIELD_SETTINGS];
	return mm_catalog_model_of(&definition);
}

char *
mm_submit(Submission *submission)
{
	mm_submission_check(submission);
	mm_catalog_save_model(submission->definition);
	return submission->definition->fields[FIELD_NAME].text;
}

static void
add_property(Definition *definition, const char *key, const char *value,
			 const char *by_default)
{
	if (value != NULL && (by_default == NULL || pg_strcasecmp(value, by_default) != 0))
		mm_properties_add(definition, key, value);
}

Definition *
mm_managed_definition(const char *name, const char *query, const char *target_lag,
					  const char *refresh_mode, const char *initialize)
{
	Definition *definition = palloc0(sizeof(Definition));

	mm_field_set_text(&definition->fields[FIELD_NAME], name);
	mm_field_set_text(&definition->fields[FIELD_KIND], mm_model_kind_name(KIND_MANAGED));
	mm_field_set_text(&definition->fields[FIELD_QUERY], query);
	add_property(definition, "target_lag", target_lag, NULL);
	add_property(definition, "refresh_mode", refresh_mode, "AUTO");
	add_property(definition, "initialize", initialize, "ON_CREATE");
	return definition;
}
