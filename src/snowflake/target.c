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
#include "model/audits.h"
#include "plan/planner.h"
#include "refresh/refresh.h"
#include "snowflake/deploy.h"
#include "snowflake/reload.h"
#include "snowflake/sender.h"
#include "snowflake/target.h"
#include "snowflake/wanted.h"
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

static ModelSnapshot *
stored_snapshot(int id)
{
	List *found = mm_catalog_snapshots(list_make1_int(id));

	return found ? linitial(found) : NULL;
}

/* What the environment has of a model for which the catalog says "recorded". */
static ModelSnapshot *
actual_snapshot(const DeploymentPlan *plan, const Ledger *ledger,
				const List *wanted_tables, ModelSnapshot *recorded)
{
	OutboxEntry pointer = mm_remote_pointer(ledger->account, plan->environment, recorded);
	const RemoteObject *view = mm_ledger_find(ledger, pointer.object);
	const RemoteObject *table = mm_ledger_find(ledger, linitial(pointer.reads));
	const WantedTable *wanted = mm_wanted_table(wanted_tables, linitial(pointer.reads));

	if (plan->is_new)
		return table ? recorded : NULL;
	if (view == NULL)
		return NULL;
	if (table == NULL || strcmp(view->creation->statement, pointer.statement) != 0)
		return stored_snapshot(view->snapshot_id);
	if (wanted != NULL && table->snapshot_id != wanted->snapshot_id &&
		mm_snowflake_alter(&wanted->table, table->model) != NIL)
		return stored_snapshot(table->snapshot_id);
	return recorded;
}

/* Views whose removal was cancelled are in the catalog no longer. */
static void
add_leftovers(DeploymentPlan *plan, const Ledger *ledger)
{
	foreach_item(RemoteObject, view, mm_ledger_views(ledger, plan->environment))
	{
		bool known = false;
		Step *removal;

		foreach_item(Step, step, plan->steps)
			known |= strcmp(step->name, view->model->name) == 0;
		if (known)
			continue;
		removal = palloc(sizeof(Step));
		*removal = (Step){view->model->name, stored_snapshot(view->snapshot_id)};
		if (removal->old != NULL)
			plan->steps = lappend(plan->steps, removal);
	}
}

static void
survey(DeploymentPlan *plan)
{
	const Ledger *ledger = ledger_of(plan->target.name);
	const List *wanted_tables = mm_wanted_tables(ledger->account);

	foreach_item(Step, step, plan->steps)
	{
		if (!mm_has_relation(step->new))
			continue;
		if (!mm_ledger_find(ledger, mm_remote_table_name(ledger->account, step->new)))
			step->built = false;
		if (mm_has_relation(step->old))
			step->old = actual_snapshot(plan, ledger, wanted_tables, step->old);
	}
	if (!plan->is_new)
		add_leftovers(plan, ledger);
}

static Lineup *
lineup_of(const DeploymentPlan *plan, const Account *account)
{
	List *snapshots = NIL;

	foreach_item(Step, step, plan->steps)
	{
		if (step->new != NULL)
			snapshots = lappend(snapshots, step->new);
	}
	return mm_lineup(account, snapshots);
}

/*
 * Snowflake compares a lag with the nearest ones upstream, looking through views and
 * DOWNSTREAM tables.  Any other table ends that search.
 */
static bool
ends_lag_chain(const Member *member)
{
	return mm_member_has_rows(member) &&
		   member->table.model->target_lag != LAG_DOWNSTREAM;
}

static void
check_lag(const Member *member)
{
	List *upstream = NIL;

	foreach_item(Member, parent, mm_member_upstream(member, ends_lag_chain))
	{
		if (parent->table.model->kind == KIND_MANAGED)
			upstream = lappend(upstream, parent->snapshot->model);
	}
	mm_snowflake_check_lag(member->table.model, upstream);
}

/* Writing a statement is the check that it can be written. */
static void
check_step(Step *step, const Ledger *ledger, const Lineup *lineup, Member *member)
{
	const RemoteObject *table = mm_ledger_find(ledger, member->name);

	if (table != NULL)
		(void) mm_snowflake_alter(&member->table, table->model);
	else
		(void) mm_snowflake_create(&member->table, mm_lineup_query(lineup, member));

	if (mm_model_audits(member->table.model) != NIL)
		step->remarks = lappend(step->remarks, "its audits are not run on Snowflake");
	if (member->table.model->manages_grants)
		step->remarks = lappend(step->remarks, "its grants are not sent to Snowflake");
}

/* Names that differ here can be the same once Snowflake has folded them. */
static void
check_view_names(const Ledger *ledger, const char *environment, const Lineup *lineup)
{
	NameMap *taken = mm_name_map();

	foreach_item(Member, member, lineup->members)
	{
		const char *name =
			mm_remote_pointer(ledger->account, environment, member->snapshot).object;
		const RemoteObject *view = mm_ledger_find(ledger, name);
		const Model *rival = mm_name_map_get(taken, name);
		bool is_elsewhere = view != NULL && mm_object_is_view(view) &&
							strcmp(view->creation->environment, environment) != 0;

		if (rival != NULL || is_elsewhere)
			ereport(ERROR,
					(errcode(ERRCODE_DUPLICATE_TABLE),
					 errmsg("cannot give model \"%s\" the name %s on Snowflake",
							member->table.model->name, name),
					 errdetail("It is that of model \"%s\" in environment \"%s\".",
							   rival ? rival->name : view->model->name,
							   rival ? environment : view->creation->environment)));
		mm_name_map_put(taken, name, member->snapshot->model);
	}
}

static void
check(DeploymentPlan *plan)
{
	const Ledger *ledger = ledger_of(plan->target.name);
	Lineup *lineup = lineup_of(plan, ledger->account);

	check_view_names(ledger, plan->environment, lineup);
	foreach_item(Step, step, plan->steps)
	{
		Member *member = mm_lineup_member(lineup, step->name);

		if (member == NULL)
			continue;
		check_lag(member);
		if (step->action != STEP_NONE)
			check_step(step, ledger, lineup, member);
	}
	plan->target_state = lineup;
}

static void
announce(const Ledger *ledger)
{
	if (ledger->previous == 0)
		return;
	mm_sender_warn_if_paused(ledger->account->target);
	mm_worker_wake_at_commit();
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

	if (plan->operation == OPERATION_EXPIRE && views != NIL)
		send_as_creator_if_needed(ledger, llast(views));
	mm_remote_deploy(ledger, plan->environment, plan->target_state,
					 shifted_tables(ledger->account, plan->shifts));
	announce(ledger);
}

static void
adjust(const char *target, List *shifts, List *resumed)
{
	Ledger *ledger = ledger_of(target);
	List *names = NIL;

	foreach_item(ModelSnapshot, snapshot, resumed)
		names = lappend(names, mm_remote_table_name(ledger->account, snapshot));
	mm_remote_adjust(ledger, shifted_tables(ledger->account, shifts), names);
	announce(ledger);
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
		announce(ledger);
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
	announce(ledger);
	return names;
}

static List *
refresh(const char *target, const char *model, const char *environment)
{
	Ledger *ledger = ledger_of(target);
	List *models = mm_remote_refresh(ledger, model, environment);

	announce(ledger);
	return models;
}

void
mm_snowflake_init(void)
{
	static const TargetMethods methods = {
		.open = open_target,
		.survey = survey,
		.check = check,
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
