/*
 * functions.c
 *		The SQL functions of the lifecycle.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "catalog/pointers.h"
#include "common/call.h"
#include "common/lists.h"
#include "common/names.h"
#include "define/folder.h"
#include "define/submit.h"
#include "plan/adoption.h"
#include "plan/category.h"
#include "plan/diff.h"
#include "plan/planner.h"

PG_FUNCTION_INFO_V1(mm_sql_plan);
PG_FUNCTION_INFO_V1(mm_sql_apply);
PG_FUNCTION_INFO_V1(mm_sql_deploy_file);
PG_FUNCTION_INFO_V1(mm_sql_deploy);
PG_FUNCTION_INFO_V1(mm_sql_adopt);
PG_FUNCTION_INFO_V1(mm_sql_promote);
PG_FUNCTION_INFO_V1(mm_sql_rollback);
PG_FUNCTION_INFO_V1(mm_sql_invalidate);
PG_FUNCTION_INFO_V1(mm_sql_janitor);
PG_FUNCTION_INFO_V1(mm_sql_suspend);
PG_FUNCTION_INFO_V1(mm_sql_resume);
PG_FUNCTION_INFO_V1(mm_sql_environment_ttl);
PG_FUNCTION_INFO_V1(mm_sql_snapshot_ttl);

static const char *const action_names[] = {
	[STEP_BUILD] = "build", [STEP_PREVIEW] = "preview", [STEP_REUSE] = "reuse",
	[STEP_ALTER] = "alter", [STEP_DROP] = "drop",
};

static bool
required_bool(FunctionCallInfo fcinfo, int number, const char *name)
{
	mm_require_argument(fcinfo, number, name);
	return PG_GETARG_BOOL(number);
}

static char *
environment_argument(FunctionCallInfo fcinfo, int number, const char *name)
{
	return mm_environment_name(mm_required_text(fcinfo, number, name));
}

static Target
target_argument(FunctionCallInfo fcinfo, int number)
{
	return mm_target_open(mm_optional_text(fcinfo, number));
}

static List *
patterns_argument(FunctionCallInfo fcinfo, int number)
{
	List *patterns = NIL;
	Datum *elements;
	bool *nulls;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(number), TEXTOID, -1, false, TYPALIGN_INT,
					  &elements, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
							errmsg("argument \"select_models\" must not contain nulls")));
		patterns = lappend(patterns, TextDatumGetCString(elements[i]));
	}
	return patterns;
}

static void
return_step(FunctionCallInfo fcinfo, const DeploymentPlan *plan, const Step *step)
{
	List *reasons = lcons((char *) step->reason, list_copy(step->remarks));

	mm_return_row(
		fcinfo, mm_arg_text(step->name), mm_arg_text(mm_change_name(step->change)),
		mm_arg_text(action_names[step->action]),
		mm_arg_text((step->new ? step->new : step->old)->version),
		mm_arg_text(step->refresh_mode), mm_arg_text(mm_names_join(reasons, "; ")),
		mm_arg_text(mm_snapshot_diff(step->old, step->new)), mm_arg_text(plan->id));
}

static Datum
return_plan(FunctionCallInfo fcinfo, const DeploymentPlan *plan)
{
	InitMaterializedSRF(fcinfo, 0);
	foreach_item(Step, step, plan->steps)
	{
		CHECK_FOR_INTERRUPTS();
		if (step->action != STEP_NONE)
			return_step(fcinfo, plan, step);
	}
	return (Datum) 0;
}

static Datum
deploy_and_return(FunctionCallInfo fcinfo, DeploymentPlan *plan)
{
	mm_deploy(plan);
	return return_plan(fcinfo, plan);
}

static DeploymentPlan *
plan_from_arguments(FunctionCallInfo fcinfo, const char *archive, bool locked)
{
	char *environment = environment_argument(fcinfo, 0, "environment");
	Target target = target_argument(fcinfo, 3);
	ApplyOptions options = {.forward_only = required_bool(fcinfo, 1, "forward_only"),
							.selects = !PG_ARGISNULL(2),
							.patterns =
								PG_ARGISNULL(2) ? NIL : patterns_argument(fcinfo, 2),
							.archived = archive ? mm_folder_models(archive) : NIL};

	return locked ? mm_plan_apply(target, environment, &options)
				  : mm_plan_unlocked(target, environment, &options);
}

Datum
mm_sql_plan(PG_FUNCTION_ARGS)
{
	return return_plan(fcinfo,
					   plan_from_arguments(fcinfo, mm_optional_text(fcinfo, 4), false));
}

Datum
mm_sql_apply(PG_FUNCTION_ARGS)
{
	char *reviewed = mm_optional_text(fcinfo, 4);
	DeploymentPlan *plan;

	mm_begin_deployment("managed.apply()");
	plan = plan_from_arguments(fcinfo, mm_optional_text(fcinfo, 5), true);
	if (reviewed != NULL && strcmp(reviewed, plan->id) != 0)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("plan \"%s\" is no longer the current plan", reviewed),
						errdetail("A definition or the environment has changed since."),
						errhint("Review managed.plan() again, and pass its plan_id.")));
	plan->discards_frozen = mm_optional_bool(fcinfo, 6);
	return deploy_and_return(fcinfo, plan);
}

static Datum
deploy_submission(FunctionCallInfo fcinfo, Submission *submission)
{
	ApplyOptions options = {0};

	mm_begin_deployment("managed.deploy()");
	options.alone = mm_submit(submission);
	return deploy_and_return(fcinfo, mm_plan_apply(mm_target_open(NULL), PROD, &options));
}

Datum
mm_sql_deploy_file(PG_FUNCTION_ARGS)
{
	Submission submission = {.contents = mm_required_text(fcinfo, 0, "definition")};

	return deploy_submission(fcinfo, &submission);
}

Datum
mm_sql_deploy(PG_FUNCTION_ARGS)
{
	Submission submission = {.definition = mm_managed_definition(
								 mm_required_text(fcinfo, 0, "name"),
								 mm_optional_text(fcinfo, 1), mm_optional_text(fcinfo, 2),
								 mm_optional_text(fcinfo, 3),
								 mm_optional_text(fcinfo, 4))};

	return deploy_submission(fcinfo, &submission);
}

Datum
mm_sql_adopt(PG_FUNCTION_ARGS)
{
	char *target_lag = mm_required_text(fcinfo, 1, "target_lag");
	ApplyOptions options = {.adopted = PG_GETARG_OID(0)};
	DeploymentPlan *plan;
	DeploymentPlan *deferred;

	mm_require_argument(fcinfo, 0, "relation");
	mm_begin_deployment("managed.adopt()");
	options.alone = mm_adoption_define(options.adopted, target_lag);
	plan = mm_plan_apply(mm_target_open(NULL), PROD, &options);
	mm_deploy(plan);

	/* Other roles' models that read it follow, now that its view has their grants. */
	options.adopted = InvalidOid;
	deferred = mm_plan_apply(plan->target, PROD, &options);
	mm_deploy(deferred);
	plan->steps = list_concat(plan->steps, deferred->steps);
	return return_plan(fcinfo, plan);
}

Datum
mm_sql_promote(PG_FUNCTION_ARGS)
{
	char *source = environment_argument(fcinfo, 0, "source");
	char *destination = environment_argument(fcinfo, 1, "destination");
	DeploymentPlan *plan;

	mm_begin_deployment("managed.promote()");
	plan = mm_plan_promote(target_argument(fcinfo, 2), source, destination,
						   mm_optional_bool(fcinfo, 3));
	plan->discards_frozen = mm_optional_bool(fcinfo, 4);
	return deploy_and_return(fcinfo, plan);
}

Datum
mm_sql_rollback(PG_FUNCTION_ARGS)
{
	char *environment = environment_argument(fcinfo, 0, "environment");
	int64 deployment = PG_ARGISNULL(1) ? 0 : PG_GETARG_INT64(1);
	DeploymentPlan *plan;

	mm_begin_deployment("managed.rollback()");
	plan = mm_plan_rollback(target_argument(fcinfo, 2), environment,
							PG_ARGISNULL(1) ? NULL : &deployment);
	plan->discards_frozen = mm_optional_bool(fcinfo, 3);
	return deploy_and_return(fcinfo, plan);
}

Datum
mm_sql_invalidate(PG_FUNCTION_ARGS)
{
	char *environment = environment_argument(fcinfo, 0, "environment");

	mm_begin_deployment("managed.invalidate()");
	mm_invalidate(target_argument(fcinfo, 1), environment);
	PG_RETURN_VOID();
}

Datum
mm_sql_janitor(PG_FUNCTION_ARGS)
{
	bool dry_run = required_bool(fcinfo, 0, "dry_run");
	bool ignore_ttl = required_bool(fcinfo, 1, "ignore_ttl");
	const char *model = mm_optional_text(fcinfo, 3);
	const char *dropped = dry_run ? "would drop" : "dropped";

	mm_begin_deployment("managed.janitor()");
	InitMaterializedSRF(fcinfo, 0);
	foreach_item(Sweeping, sweeping,
				 mm_janitor(target_argument(fcinfo, 2), dry_run, ignore_ttl,
							model ? mm_model_canonical_name(model) : NULL))
		mm_return_row(fcinfo, mm_arg_text(sweeping->type), mm_arg_text(sweeping->name),
					  mm_arg_text(sweeping->version),
					  mm_arg_text(sweeping->dropped ? dropped : "skipped"),
					  mm_arg_text(sweeping->detail));
	return (Datum) 0;
}

static Datum
set_suspended(FunctionCallInfo fcinfo, const char *function, bool suspended)
{
	char *model = mm_required_text(fcinfo, 0, "model");
	char *environment = environment_argument(fcinfo, 1, "environment");

	mm_begin_deployment(function);
	mm_set_suspended(target_argument(fcinfo, 2), environment,
					 mm_model_canonical_name(model), suspended);
	PG_RETURN_VOID();
}

Datum
mm_sql_suspend(PG_FUNCTION_ARGS)
{
	return set_suspended(fcinfo, "managed.suspend()", true);
}

Datum
mm_sql_resume(PG_FUNCTION_ARGS)
{
	return set_suspended(fcinfo, "managed.resume()", false);
}

/* Unlike current_setting(), a call of these loads the library that defines the setting.
 */
Datum
mm_sql_environment_ttl(PG_FUNCTION_ARGS)
{
	return mm_arg_interval(mm_environment_ttl()).value;
}

Datum
mm_sql_snapshot_ttl(PG_FUNCTION_ARGS)
{
	return mm_arg_interval(mm_snapshot_ttl()).value;
}
