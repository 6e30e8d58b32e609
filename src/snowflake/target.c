/*
 * target.c
 *		Snowflake as a target: the methods that plans call.
 *
 * None of them uses the network.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/environments.h"
#include "common/lists.h"
#include "plan/planner.h"
#include "refresh/refresh.h"
#include "snowflake/deploy.h"
#include "snowflake/reload.h"
#include "snowflake/review.h"
#include "snowflake/sender.h"
#include "snowflake/target.h"
#include "worker/worker.h"

static Ledger *
ledger_of(const char *target)
{
	return mm_ledger_expected(mm_account(target, GetUserId()));
}

static void
open_target(const char *target)
{
	(void) mm_target_server(target, GetUserId());
}

/*
 * The janitor's caller may have no user mapping.  A DROP is then sent as the role
 * that created the object.
 */
static void
send_as_creator_if_needed(Ledger *ledger, const RemoteObject *object)
{
	Oid server = get_foreign_server_oid(ledger->account->target, false);

	if (MyBackendType == B_BG_WORKER ||
		!SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(GetUserId()),
							   ObjectIdGetDatum(server)))
		mm_ledger_start_sequence(ledger, object->creation->queued_by);
}

static List *
shifted_tables(const Account *account, const List *shifts)
{
	List *names = NIL;

	foreach_item(Shift, shift, shifts)
	{
		const ModelSnapshot *snapshot = shift->new ? shift->new : shift->old;

		if (mm_has_relation(snapshot))
			names = lappend(names, mm_remote_table_name(account, snapshot));
	}
	return names;
}

static void
deploy(DeploymentPlan *plan)
{
	Ledger *ledger = ledger_of(plan->target.name);
	const List *views = mm_ledger_views(ledger, plan->environment);
	const RemotePlan *remote = plan->target_state;

	mm_ledger_tag(ledger, plan->environment, plan->deployment);
	if (plan->operation == OPERATION_EXPIRE && views != NIL)
		send_as_creator_if_needed(ledger, llast(views));
	mm_remote_deploy(ledger, plan->environment, remote->lineup, remote->audits,
					 shifted_tables(ledger->account, plan->shifts));
	mm_sender_announce(ledger);
}

static void
adjust(const char *target, List *shifts, List *resumed)
{
	Ledger *ledger = ledger_of(target);
	List *names = NIL;

	foreach_item(ModelSnapshot, snapshot, resumed)
		names = lappend(names, mm_remote_table_name(ledger->account, snapshot));
	mm_remote_adjust(ledger, shifted_tables(ledger->account, shifts), names);
	mm_sender_announce(ledger);
}

/* A view stays where it was if the deployment that was to move it failed. */
static void
refuse_if_shown(const Ledger *ledger, const RemoteObject *table)
{
	foreach_item(RemoteObject, view, mm_ledger_readers(table))
	{
		const char *environment = view->creation->environment;

		if (!view->exists || !mm_object_is_view(view))
			continue;
		foreach_item(ModelSnapshot, pointed,
					 mm_catalog_pointed_snapshots(ledger->account->target, environment))
		{
			if (strcmp(pointed->model->name, view->model->name) == 0)
				ereport(ERROR,
						(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						 errmsg("cannot drop %s because view %s still reads it",
								table->name, view->name),
						 errhint("Finish deploying environment \"%s\".", environment)));
		}
	}
}

/* The janitor may call this many times. */
static void
drop_version(const char *target, const ModelSnapshot *snapshot)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "Snowflake ledger",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	const Account *account = mm_account(target, GetUserId());
	const char *name = mm_remote_table_name(account, snapshot);
	Ledger *ledger = mm_ledger_around(account, name);
	const RemoteObject *table = mm_ledger_find(ledger, name);

	if (table != NULL)
	{
		refuse_if_shown(ledger, table);
		send_as_creator_if_needed(ledger, table);
		mm_remote_drop(ledger, table);
		mm_sender_announce(ledger);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* The catalog forgets a thing when its DROP is queued, and the DROP can then fail. */
static bool
is_leftover(const char *target, const RemoteObject *object)
{
	ModelSnapshot any = {.version = unconstify(char *, object->creation->version)};

	if (mm_object_is_view(object))
		return mm_catalog_environment(target, object->creation->environment) == NULL;
	return !mm_catalog_version_is_known(target, &any) && mm_ledger_viewer(object) == NULL;
}

static List *
drop_leftovers(const char *target)
{
	Ledger *ledger = ledger_of(target);
	const char *caller = ledger->role;
	List *names = NIL;

	for (int i = list_length(ledger->objects) - 1; i >= 0; i--)
	{
		const RemoteObject *object = list_nth(ledger->objects, i);

		if (!object->exists || !is_leftover(target, object))
			continue;
		mm_ledger_start_sequence(ledger, caller);
		send_as_creator_if_needed(ledger, object);
		mm_remote_drop(ledger, object);
		names = lappend(names, pstrdup(object->name));
	}
	mm_sender_announce(ledger);
	return names;
}

static List *
refresh(const char *target, const char *model, const char *environment)
{
	Ledger *ledger = ledger_of(target);
	List *models = mm_remote_refresh(ledger, model, environment);

	mm_sender_announce(ledger);
	return models;
}

void
mm_snowflake_init(void)
{
	static const TargetMethods methods = {
		.open = open_target,
		.survey = mm_remote_survey,
		.check = mm_remote_check,
		.deploy = deploy,
		.adjust = adjust,
		.drop_version = drop_version,
		.drop_leftovers = drop_leftovers,
	};
	static const Sender sender = {.is_due = mm_sender_is_due, .send = mm_sender_run};

	mm_plan_register_remote(&methods);
	mm_worker_register_sender(&sender);
	mm_remote_refresh_hook = refresh;
}
