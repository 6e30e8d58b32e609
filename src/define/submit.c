/*
 * submit.c
 *		Defining a model on behalf of a SQL function.
 *
 * The row is written as the caller, so the trigger on managed.models has the
 * last word.  The same checks run here first only because here an error can be
 * placed in the file.
 */
#include "postgres.h"

#include "catalog/models.h"
#include "define/check.h"
#include "define/reader.h"
#include "define/submit.h"
#include "model/audits.h"
#include "model/settings.h"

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
	if (submission->replaced != NULL)
		mm_model_require_role(submission->replaced);
}

char *
mm_submit(Submission *submission)
{
	mm_blame(&submission->blame, check_submission, submission);
	mm_catalog_save_model(submission->definition);
	return submission->definition->fields[FIELD_NAME].text;
}
