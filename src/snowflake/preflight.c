/*
 * preflight.c
 *		managed.check_target: whether the account can compile what a plan would send.
 *
 * EXPLAIN resolves every source and column, creates nothing and needs no warehouse.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"

#include "catalog/pointers.h"
#include "common/call.h"
#include "common/compat.h"
#include "common/lists.h"
#include "plan/planner.h"
#include "snowflake/audits.h"
#include "snowflake/client/client.h"
#include "snowflake/review.h"

#define MAX_QUERY_BYTES (1024 * 1024)

/* Snowflake's objection, or NULL. */
static const char *
objection(const Account *account, const char *query)
{
	return mm_client_try_query(account, psprintf("EXPLAIN %s", query)).error;
}

/* Snowflake stops at the first source that it lacks, so each is then asked after. */
static List *
member_problems(const Lineup *lineup, Member *member)
{
	const RemoteQuery *query = mm_lineup_query(lineup, member);
	const char *error = objection(lineup->account, query->text);
	List *problems = NIL;

	foreach_item(char, source, error ? query->sources : NIL)
	{
		char *problem = psprintf("source %s does not exist or is not authorized", source);

		if (!mm_names_contain(problems, problem) &&
			mm_client_try_query(lineup->account,
								psprintf("EXPLAIN SELECT * FROM %s", source))
				.not_found)
			problems = lappend(problems, problem);
	}
	return problems != NIL || error == NULL ? problems : list_make1(pstrdup(error));
}

static List *
audit_problems(const Lineup *lineup, const Model *model)
{
	List *problems = NIL;

	foreach_item(RemoteAudit, audit, mm_remote_audits(lineup, model))
	{
		const char *error = objection(lineup->account, audit->query);

		if (error != NULL)
			problems = lappend(problems, psprintf("audit %s: %s", audit->name, error));
	}
	return problems;
}

/* The query of a parent that is not built yet stands in for its table. */
static Lineup *
unbuilt_lineup(const Account *account, const DeploymentPlan *plan)
{
	const Ledger *ledger = mm_ledger_confirmed(account);
	Lineup *lineup = ((RemotePlan *) plan->target_state)->lineup;

	lineup->account = account;
	foreach_item(Member, member, lineup->members)
	{
		member->inlined |= mm_ledger_find(ledger, member->name) == NULL;
		member->query = NULL;
		if (strlen(mm_lineup_query(lineup, member)->text) > MAX_QUERY_BYTES)
			ereport(
				ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg(
					 "cannot check model \"%s\" because its query and those of its unbuilt parents are over 1 MB",
					 member->table.model->name),
				 errhint("Deploy the models upstream first, with select_models.")));
	}
	return lineup;
}

PG_FUNCTION_INFO_V1(mm_sql_check_target);

Datum
mm_sql_check_target(PG_FUNCTION_ARGS)
{
	const char *target = mm_required_text(fcinfo, 0, "target");
	const char *environment =
		mm_environment_name(mm_required_text(fcinfo, 1, "environment"));
	Account *account = mm_account(target, GetUserId());
	const DeploymentPlan *plan =
		mm_plan_unlocked(mm_target_open(target), environment, &(ApplyOptions){0});
	const Lineup *lineup = unbuilt_lineup(account, plan);

	mm_account_log_in(account, GetUserId());
	if (account->query_tag == NULL)
		account->query_tag = psprintf(QUERY_TAG " environment=%s", environment);
	InitMaterializedSRF(fcinfo, 0);
	foreach_item(Step, step, plan->steps)
	{
		Member *member = mm_lineup_member(lineup, step->name);
		List *problems;

		if (member == NULL)
			continue;
		problems = member_problems(lineup, member);
		if (problems == NIL && step->action != STEP_NONE)
			problems = audit_problems(lineup, step->new->model);
		mm_return_row(fcinfo, mm_arg_text(step->name), mm_arg_bool(problems == NIL),
					  mm_arg_text(problems ? mm_names_join(problems, "; ") : NULL));
	}
	return (Datum) 0;
}
