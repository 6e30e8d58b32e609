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

Datum
mm_create_model(PG_FUNCTION_ARGS)
{
	Submission submission = {.definition = mm_managed_definition(
								 mm_required_text(fcinfo, 0, "name"),
								 mm_optional_text(fcinfo, 1), mm_optional_text(fcinfo, 2),
								 mm_optional_text(fcinfo, 3),
								 mm_optional_text(fcinfo, 4))};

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
