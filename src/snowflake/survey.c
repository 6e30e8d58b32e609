/*
 * survey.c
 *		Correcting a plan by what the target really has.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/lists.h"
#include "model/fingerprint.h"
#include "plan/graph.h"
#include "plan/planner.h"
#include "snowflake/deploy.h"
#include "snowflake/dialect/written.h"
#include "snowflake/grants.h"
#include "snowflake/review.h"
#include "snowflake/wanted.h"

/*
 * Whether its table was built from another query than it would be sent now: a source
 * has become known here, say, or has moved there.  A source that 0.1.0 named in part
 * was sought beside a view or a dynamic table, and otherwise in the statement's context.
 */
static bool
was_sent_otherwise(const Ledger *ledger, const Lineup *lineup, Member *member)
{
	const RemoteObject *table = mm_ledger_find(ledger, member->name);
	const Model *model = member->table.model;
	RemoteName home = *member->table.name;
	const char *sent, *now;

	if (table == NULL)
		return false;
	if (mm_member_has_rows(member) && !mm_member_is_dynamic(member))
		home = (RemoteName){ledger->account->database,
							ledger->account->schema ? ledger->account->schema : "PUBLIC"};
	sent = mm_snowflake_query_in(table->creation->statement)->text;
	now = mm_lineup_query(lineup, member)->text;
	return strcmp(sent, now) != 0 &&
		   strcmp(mm_snowflake_comparable(model, sent, &home),
				  mm_snowflake_comparable(model, now, &home)) != 0;
}

/* Whether a parent has been revised, and so the step now. */
static bool
follow_parents(Step *step)
{
	List *versions = NIL;

	foreach_item(Step, parent, step->parents)
		versions = lappend(versions, parent->new->version);
	if (strcmp(mm_names_join(versions, " "),
			   mm_names_join(step->new->parent_versions, " ")) == 0)
		return false;
	mm_graph_reparent(step->new, versions);
	return true;
}

/*
 * The old table stays for its views and for a rollback, so the new query gets another
 * version.  A model that was not selected comes with the definition that is deployed.
 */
static void
add_revised(const Ledger *ledger, Lineup *lineup, Step *step)
{
	bool revised = follow_parents(step);
	bool is_selected = step->old == NULL || step->old->model != step->new->model;
	Member *member = mm_lineup_add(lineup, step->new);

	while ((revised || is_selected) && was_sent_otherwise(ledger, lineup, member))
	{
		mm_graph_revise(step->new, member->query->text);
		member->table = mm_remote_table(ledger->account, step->new);
		member->name = mm_snowflake_quote_name(member->table.name);
		revised = true;
	}
	if (revised && mm_step_is_unchanged(step))
		step->new->id = step->old->id;
	step->built |= revised;
}

/* Promotions and rollbacks go to tables as they are. */
static Lineup *
line_up(const DeploymentPlan *plan, const Ledger *ledger)
{
	List *externals = NIL;
	Lineup *lineup;

	foreach_item(Step, step, plan->steps)
	{
		if (step->new != NULL && !mm_has_relation(step->new))
			externals = lappend(externals, step->new);
	}
	lineup = mm_lineup(ledger->account, externals);
	foreach_item(Step, step, plan->steps)
	{
		CHECK_FOR_INTERRUPTS();
		if (mm_has_relation(step->new) && plan->operation == OPERATION_APPLY)
			add_revised(ledger, lineup, step);
		else if (mm_has_relation(step->new))
			(void) mm_lineup_add(lineup, step->new);
	}
	return lineup;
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

static bool
differs_only_as_sent(const ModelSnapshot *old, const ModelSnapshot *new)
{
	return strcmp(old->version, new->version) != 0 &&
		   old->preview ==
			   new->preview &&strcmp(mm_names_join(old->parent_versions, " "),
									 mm_names_join(new->parent_versions, " ")) == 0 &&
		   strcmp(mm_model_data_text(old->model), mm_model_data_text(new->model)) == 0 &&
		   strcmp(mm_model_tokens(old->model), mm_model_tokens(new->model)) == 0;
}

static void
note_unseen_change(const DeploymentPlan *plan, const Ledger *ledger, Step *step)
{
	const RemoteObject *view = mm_ledger_find(
		ledger, mm_remote_pointer(ledger->account, plan->environment, step->new).object);

	if (differs_only_as_sent(step->old, step->new))
		step->outdated = "Snowflake is sent another query for it";
	else if (view != NULL && step->built && mm_step_is_unchanged(step) &&
			 !mm_remote_grants_are_sent(view, step->new->model))
	{
		step->outdated = "its grants have yet to be sent";
		step->moves = true;
	}
}

void
mm_remote_survey(DeploymentPlan *plan)
{
	const Ledger *ledger = mm_ledger_expected(mm_account(plan->target.name, GetUserId()));
	const List *wanted_tables = mm_wanted_tables(ledger->account);
	RemotePlan *remote = palloc(sizeof(RemotePlan));

	*remote = (RemotePlan){ledger, line_up(plan, ledger)};
	plan->target_state = remote;
	foreach_item(Step, step, plan->steps)
	{
		if (!mm_has_relation(step->new))
			continue;
		if (!mm_ledger_find(ledger, mm_remote_table_name(ledger->account, step->new)))
			step->built = false;
		if (mm_has_relation(step->old))
			step->old = actual_snapshot(plan, ledger, wanted_tables, step->old);
		if (mm_has_relation(step->old))
			note_unseen_change(plan, ledger, step);
	}
	if (!plan->is_new)
		add_leftovers(plan, ledger);
}
