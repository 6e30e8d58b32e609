/*
 * deployed.c
 *		Finding the deployed model that a user asks about.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"

#include "audit/deployed.h"
#include "catalog/pointers.h"
#include "common/call.h"
#include "common/lists.h"
#include "store/pointer.h"

PG_FUNCTION_INFO_V1(mm_deployed_view);

const ModelSnapshot *
mm_snapshot_named(const List *snapshots, const char *name)
{
	foreach_item(ModelSnapshot, snapshot, snapshots)
		if (strcmp(snapshot->model->name, name) == 0)
			return snapshot;
	return NULL;
}

const ModelSnapshot *
mm_require_deployed(const List *snapshots, const char *model, const char *environment)
{
	char *name = mm_model_canonical_name(model);
	const ModelSnapshot *snapshot = mm_snapshot_named(snapshots, name);

	if (snapshot == NULL)
		mm_report_not_deployed(LOCAL_TARGET, name, environment);
	return snapshot;
}

/* A model's view in an environment, its grain there, and both names as status has them.
 */
Datum
mm_deployed_view(PG_FUNCTION_ARGS)
{
	char *name = mm_required_text(fcinfo, 0, "model");
	char *environment = mm_environment_name(mm_required_text(fcinfo, 1, "environment"));
	const Model *model =
		mm_require_deployed(mm_catalog_pointed_snapshots(LOCAL_TARGET, environment), name,
							environment)
			->model;
	Oid view = mm_pointer_hold(model, environment);
	Datum values[] = {ObjectIdGetDatum(view), mm_arg_texts(model->grain).value,
					  mm_arg_text(model->name).value, mm_arg_text(environment).value};
	bool nulls[] = {false, model->grain == NIL, false, false};
	TupleDesc desc;

	if (!OidIsValid(view))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("model \"%s\" has no view in environment \"%s\"",
							   model->name, environment),
						model->kind == KIND_EXTERNAL
							? errdetail("An EXTERNAL model is the same table everywhere.")
							: errhint("managed.apply() creates it again.")));
	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), values, nulls));
}
