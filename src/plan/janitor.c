/*
 * janitor.c
 *		Expiry: first environments, then the snapshots that nothing points at.
 *
 * Each thing goes in a subtransaction of its own, so that one that cannot go is
 * reported and holds up nothing else.  A dry run does the same work and rolls it
 * back, which is the only way to be right about what depends on what.
 *
 * Its locks last until the caller commits, so it touches only what is the caller's.
 * The worker's is a superuser's, and does the rest.
 */
#include "postgres.h"

#include <limits.h>

#include "miscadmin.h"
#include "utils/guc.h"

#include "catalog/environments.h"
#include "catalog/pointers.h"
#include "catalog/sharing.h"
#include "common/attempt.h"
#include "common/lists.h"
#include "common/locks.h"
#include "common/membership.h"
#include "common/names.h"
#include "plan/planner.h"

#define WEEK (7 * SECS_PER_DAY)

/*
 * Each snapshot dropped holds some locks until commit, so the worker drops only so
 * many at a time.
 */
#define WORKER_SNAPSHOTS 100

typedef struct Janitor
{
	Target target;
	bool ignore_ttl;
	const char *model; /* if set, only its snapshots are dropped */
	int allowance;	   /* of snapshots to drop */
	List *sweepings;

	/* What is being dropped */
	const char *environment;
	const ModelSnapshot *snapshot;
	const char *detail;
} Janitor;

static int environment_ttl;
static int snapshot_ttl;

void
mm_janitor_init(void)
{
	DefineCustomIntVariable(
		"managed_models.environment_ttl",
		"Sets how long an environment other than prod outlives its last deployment.",
		NULL, &environment_ttl, WEEK, 0, INT_MAX, PGC_SUSET, GUC_UNIT_S, NULL, NULL,
		NULL);
	DefineCustomIntVariable(
		"managed_models.snapshot_ttl",
		"Sets how long a snapshot is kept once no environment points at it.", NULL,
		&snapshot_ttl, WEEK, 0, INT_MAX, PGC_SUSET, GUC_UNIT_S, NULL, NULL, NULL);
}

int64
mm_environment_ttl(void)
{
	return environment_ttl * USECS_PER_SEC;
}

int64
mm_snapshot_ttl(void)
{
	return snapshot_ttl * USECS_PER_SEC;
}

/* One that several roles have deployed to is not for any one of them to end. */
static bool
is_callers(Target target, const char *environment)
{
	foreach_item(char, role, mm_catalog_deployers(target.name, environment))
		if (!mm_acts_for(role))
			return false;
	return true;
}

/* Otherwise it takes the roles of all its models.  Returns one that the caller lacks. */
static const Model *
foreign_model(Target target, const char *environment)
{
	if (is_callers(target, environment))
		return NULL;
	foreach_item(ModelSnapshot, snapshot,
				 mm_catalog_pointed_snapshots(target.name, environment))
		if (!mm_acts_for(snapshot->model->role))
			return snapshot->model;
	return NULL;
}

void
mm_invalidate(Target target, const char *environment)
{
	const Model *foreign;

	if (strcmp(environment, PROD) == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot invalidate environment \"%s\"", PROD)));
	(void) mm_catalog_require_environment(target.name, environment);
	foreign = foreign_model(target, environment);
	if (foreign != NULL)
		mm_model_require_role(foreign);
	mm_catalog_invalidate_environment(target.name, environment);
}

static void
drop_environment(void *arg)
{
	Janitor *janitor = arg;

	mm_deploy(mm_plan_expire(janitor->target, janitor->environment));
}

static void
drop_snapshot(void *arg)
{
	Janitor *janitor = arg;
	const ModelSnapshot *snapshot = janitor->snapshot;
	const char *target = janitor->target.name;

	if (mm_catalog_version_is_known(target, snapshot))
		janitor->detail = "its version is left to another snapshot";
	else if (mm_has_relation(snapshot))
	{
		char *reader = mm_catalog_version_reader(target, snapshot);

		if (reader != NULL)
			ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
							errmsg("a snapshot of model \"%s\" still reads it", reader)));
		janitor->target.methods->drop_version(target, snapshot);
	}
	mm_catalog_delete_snapshot(snapshot->id);
}

/* Without work, it records something that has gone already. */
static void
sweep(Janitor *janitor, void (*work)(void *arg), Sweeping what)
{
	Sweeping *sweeping = palloc(sizeof(Sweeping));
	ErrorData *error;

	CHECK_FOR_INTERRUPTS();
	janitor->detail = NULL;
	error = work ? mm_attempt(work, janitor) : NULL;
	*sweeping = what;
	sweeping->dropped = error == NULL;
	sweeping->detail = janitor->detail;
	if (error != NULL)
		sweeping->detail = error->detail
							   ? psprintf("%s: %s", error->message, error->detail)
							   : error->message;
	if (error != NULL && error->sqlerrcode == ERRCODE_OUT_OF_MEMORY)
	{
		sweeping->detail = "the lock table is full; call the janitor again for the rest";
		janitor->allowance = 0;
	}
	janitor->allowance -= sweeping->dropped;
	janitor->sweepings = lappend(janitor->sweepings, sweeping);
}

static void
sweep_environments(Janitor *janitor)
{
	foreach_item(
		char, name,
		mm_catalog_expired_environments(janitor->target.name, mm_environment_ttl()))
	{
		janitor->environment = name;
		if (foreign_model(janitor->target, name) == NULL)
			sweep(janitor, drop_environment,
				  (Sweeping){.type = "environment", .name = name});
	}
}

static List *
expired_snapshots(const Janitor *janitor)
{
	List *expired = NIL;

	foreach_item(ModelSnapshot, snapshot,
				 mm_catalog_released_snapshots(
					 janitor->target.name, janitor->ignore_ttl ? 0 : mm_snapshot_ttl()))
		if (mm_acts_for(snapshot->model->role))
			expired = lappend(expired, snapshot);
	return expired;
}

static void
sweep_snapshots(Janitor *janitor)
{
	List *expired = expired_snapshots(janitor);

	for (int i = list_length(expired) - 1; i >= 0 && janitor->allowance > 0; i--)
	{
		janitor->snapshot = list_nth(expired, i);
		if (janitor->model != NULL &&
			strcmp(janitor->model, janitor->snapshot->model->name) != 0)
			continue;
		sweep(janitor, drop_snapshot,
			  (Sweeping){.type = "snapshot",
						 .name = janitor->snapshot->model->name,
						 .version = janitor->snapshot->version});
	}
}

static void
sweep_all(Janitor *janitor, bool dry_run)
{
	if (janitor->model == NULL)
		sweep_environments(janitor);
	sweep_snapshots(janitor);
	if (janitor->target.methods->tidy == NULL)
		return;
	foreach_item(char, source, janitor->target.methods->tidy(dry_run))
		sweep(janitor, NULL, (Sweeping){.type = "capture", .name = source});
}

static void
sweep_on_request(Janitor *janitor, bool dry_run)
{
	const Target *target = &janitor->target;

	sweep_all(janitor, dry_run);
	if (target->methods->drop_leftovers == NULL)
		return;
	foreach_item(char, name, target->methods->drop_leftovers(target->name))
		sweep(janitor, NULL, (Sweeping){.type = "leftover", .name = name});
}

static void
rehearse(void *arg)
{
	Janitor *janitor = arg;

	sweep_on_request(janitor, true);
	ereport(ERROR, (errcode(ERRCODE_TRANSACTION_ROLLBACK), errmsg_internal("dry run")));
}

List *
mm_janitor(Target target, bool dry_run, bool ignore_ttl, const char *model)
{
	Janitor janitor = {
		.target = target, .ignore_ttl = ignore_ttl, .model = model, .allowance = INT_MAX};

	if (dry_run)
	{
		ErrorData *error = mm_attempt(rehearse, &janitor);

		if (error->sqlerrcode != ERRCODE_TRANSACTION_ROLLBACK)
			ReThrowError(error);
	}
	else
		sweep_on_request(&janitor, false);

	/* A call that has changed nothing holds up no deployment. */
	if (dry_run || janitor.sweepings == NIL)
		mm_unlock(LOCK_DEPLOYMENT, 0, ExclusiveLock);
	return janitor.sweepings;
}

static void
log_sweepings(List *sweepings)
{
	foreach_item(Sweeping, sweeping, sweepings)
		ereport(sweeping->dropped ? LOG : DEBUG1,
				(errmsg("janitor %s %s \"%s\"", sweeping->dropped ? "dropped" : "skipped",
						sweeping->type, sweeping->name),
				 sweeping->detail ? errdetail_internal("%s", sweeping->detail) : 0));
}

bool
mm_janitor_run_if_idle(void)
{
	List *targets;

	if (!mm_try_lock(LOCK_DEPLOYMENT, 0, ExclusiveLock))
		return false;
	targets = mm_catalog_targets();
	if (!mm_names_contain(targets, LOCAL_TARGET))
		targets = lappend(targets, LOCAL_TARGET);
	foreach_item(char, name, targets)
	{
		Janitor janitor = {.target = mm_target(name), .allowance = WORKER_SNAPSHOTS};

		sweep_all(&janitor, false);
		log_sweepings(janitor.sweepings);
	}
	return true;
}
