/*
 * target.c
 *		The places that a plan can be carried out in.
 */
#include "postgres.h"

#include "plan/local/local.h"
#include "plan/planner.h"
#include "store/swap.h"

static const TargetMethods local_methods = {
	.survey = mm_local_survey,
	.check = mm_local_check,
	.deploy = mm_local_deploy,
	.adjust = mm_local_adjust,
	.drop_version = mm_local_drop_version,
	.tidy = mm_local_tidy,
};

static const TargetMethods *remote_methods;

void
mm_plan_init(void)
{
	mm_swap_init();
	mm_janitor_init();
	mm_local_init();
}

void
mm_plan_register_remote(const TargetMethods *methods)
{
	remote_methods = methods;
}

Target
mm_target(const char *name)
{
	bool is_local = strcmp(name, LOCAL_TARGET) == 0;

	if (!is_local && remote_methods == NULL)
		elog(ERROR, "no methods are registered for target \"%s\"", name);
	return (Target){name, is_local ? &local_methods : remote_methods};
}

Target
mm_target_open(const char *name)
{
	Target target;

	if (name != NULL && strcmp(name, LOCAL_TARGET) == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_NAME),
						errmsg("the name of a target must not be empty"),
						errhint("Leave it out, or pass NULL, for this database.")));
	target = mm_target(name ? name : LOCAL_TARGET);
	if (target.methods->open != NULL)
		target.methods->open(target.name);
	return target;
}
