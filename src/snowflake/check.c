/*
 * check.c
 *		Refusing a plan that Snowflake would refuse, or would carry out otherwise.
 */
#include "postgres.h"

#include "datatype/timestamp.h"

#include "catalog/pointers.h"
#include "common/faults.h"
#include "common/lists.h"
#include "model/audits.h"
#include "plan/planner.h"
#include "snowflake/audits.h"
#include "snowflake/clauses.h"
#include "snowflake/deploy.h"
#include "snowflake/review.h"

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
	const Model *model = member->table.model;

	if (model->kind != KIND_MANAGED || model->target_lag == LAG_DOWNSTREAM)
		return;
	if (model->target_lag < USECS_PER_MINUTE)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("target_lag of model \"%s\" must be at least 1 minute on Snowflake",
					model->name),
			 errdetail("It is '%s'.", mm_model_property(model, "target_lag")->value)));

	foreach_item(Member, upstream, mm_member_upstream(member, ends_lag_chain))
	{
		const Model *parent = upstream->table.model;

		if (parent->target_lag > model->target_lag)
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg(
					 "target_lag of model \"%s\" cannot be shorter than that of its parent \"%s\" on Snowflake",
					 model->name, parent->name),
				 errdetail("They are '%s' and '%s'.", mm_snowflake_lag(model->target_lag),
						   mm_snowflake_lag(parent->target_lag)),
				 errhint("Lengthen the one, or set the parent's to DOWNSTREAM.")));
	}
}

static bool
is_read_by_name(const Member *member)
{
	return !member->inlined;
}

/* The view's query alone would show the rows that its policy hides. */
static void
check_guarded_views(const Member *member)
{
	foreach_item(Member, view, mm_member_upstream(member, is_read_by_name))
	{
		foreach_item(
			Member, table,
			mm_member_has_rows(view) ? NIL : mm_member_upstream(view, mm_member_has_rows))
		{
			if (mm_member_is_dynamic(table))
				ereport(
					ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("model \"%s\" cannot read model \"%s\" on Snowflake",
							member->table.model->name, view->table.model->name),
					 errdetail(
						 "That view is secure or has a policy, and reads the dynamic table of \"%s\". A dynamic table cannot read through such a view.",
						 table->table.model->name),
					 errhint(
						 "Put the policy on the reader instead, or make the reader a VIEW or FULL model.")));
		}
	}
}

/* It would read what prod shows, whichever environment it is in, and be built too early.
 */
static void
check_sources(const Member *member, const RemoteQuery *query, NameMap *prod_views)
{
	foreach_item(char, source, query->sources)
	{
		const Model *model = mm_name_map_get(prod_views, source);

		if (model != NULL)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("model \"%s\" cannot have the source %s on Snowflake",
							member->table.model->name, source),
					 errdetail("That is the view of model \"%s\".", model->name),
					 errhint("To read the model, write its name as it is defined.")));
	}
}

/* Writing a statement is the check that it can be written. */
static void
check_member(const RemotePlan *remote, Member *member, NameMap *prod_views)
{
	const RemoteObject *table = mm_ledger_find(remote->ledger, member->name);
	const RemoteQuery *query;

	mm_snowflake_check_properties(member->table.model);
	if (table != NULL)
	{
		(void) mm_snowflake_alter(&member->table, table->model);
		return;
	}
	query = mm_lineup_query(remote->lineup, member);
	check_sources(member, query, prod_views);
	if (mm_member_is_dynamic(member))
		check_guarded_views(member);
	mm_snowflake_remark(member->table.model, query);
	(void) mm_snowflake_create(&member->table, query);
}

static void
add_audits(RemotePlan *remote, Step *step)
{
	List *audits = mm_remote_audits(remote->lineup, step->new->model);

	if (list_length(audits) < list_length(mm_model_audits(step->new->model)))
		step->remarks =
			lappend(step->remarks, "its non-blocking audits are not run on Snowflake");
	remote->audits = list_concat(remote->audits, audits);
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

typedef struct RemoteCheck
{
	const DeploymentPlan *plan;
	Step *step;
	NameMap *prod_views;
} RemoteCheck;

static void
check_step(void *arg)
{
	const RemoteCheck *check = arg;
	RemotePlan *remote = check->plan->target_state;
	Step *step = check->step;
	Member *member = mm_lineup_member(remote->lineup, step->name);

	if (member != NULL)
		check_lag(member);
	if (step->action == STEP_NONE || step->new == NULL)
		return;
	if (member != NULL)
		check_member(remote, member, check->prod_views);

	/* A rollback is the way out of trouble, so no audit stands in its way. */
	if (check->plan->operation != OPERATION_ROLLBACK)
		add_audits(remote, step);
}

/* The child of a broken model would only repeat its parent's error. */
void
mm_remote_check(DeploymentPlan *plan)
{
	RemotePlan *remote = plan->target_state;
	NameMap *prod_views = mm_name_map();
	List *broken = NIL;

	check_view_names(remote->ledger, plan->environment, remote->lineup);
	foreach_item(Member, member, remote->lineup->members)
		mm_name_map_put(
			prod_views,
			mm_remote_pointer(remote->ledger->account, PROD, member->snapshot).object,
			member->snapshot->model);
	foreach_item(Step, step, plan->steps)
	{
		if (mm_step_reads_any(step, broken) ||
			!mm_faults_check(&plan->faults, check_step,
							 &(RemoteCheck){plan, step, prod_views}))
			broken = lappend(broken, step);
	}
}
