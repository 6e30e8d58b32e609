/*
 * status.c
 *		managed.remote_status, which shows a target's drift, and managed.repair.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/timestamp.h"

#include "common/call.h"
#include "common/compat.h"
#include "common/lists.h"
#include "plan/planner.h"
#include "snowflake/deploy.h"
#include "snowflake/drift.h"
#include "snowflake/sender.h"

static char *
describe_drift(const Finding *row)
{
	List *descriptions = NIL;

	if (row->object == NULL)
		return row->wanted ? "not pushed yet" : "not in the catalog";
	if (row->sighting == NULL)
		return "missing from the account";
	foreach_item(Deviation, deviation, row->deviations)
		descriptions = lappend(descriptions, pstrdup(deviation->description));
	return descriptions ? mm_names_join(descriptions, "; ") : NULL;
}

static const char *
state_of(const Sighting *sighting)
{
	if (sighting == NULL)
		return "missing";
	if (sighting->suspended)
		return "suspended";
	if (sighting->last_error != NULL)
		return "failing";
	return sighting->data_timestamp ? "active" : "uninitialized";
}

static void
put_row(FunctionCallInfo fcinfo, const Finding *row)
{
	const Sighting *seen = row->sighting ? row->sighting : &(Sighting){0};
	const OutboxEntry *creation = row->object ? row->object->creation : &(OutboxEntry){0};
	Argument lag = mm_arg_interval(GetCurrentTimestamp() - seen->data_timestamp);

	lag.isnull = seen->data_timestamp == 0;
	mm_return_row(
		fcinfo,
		mm_arg_text(row->wanted ? row->wanted->table.model->name : creation->model),
		mm_arg_text(row->wanted ? row->wanted->version : creation->version),
		mm_arg_text(state_of(row->sighting)), mm_arg_text(seen->target_lag), lag,
		mm_arg_timestamp(seen->data_timestamp), mm_arg_text(seen->refresh_mode),
		mm_arg_text(seen->last_error), mm_arg_text(describe_drift(row)),
		mm_arg_text(row->name));
}

PG_FUNCTION_INFO_V1(mm_sql_remote_status);

Datum
mm_sql_remote_status(PG_FUNCTION_ARGS)
{
	Account *account = mm_account(mm_required_text(fcinfo, 0, "target"), GetUserId());

	InitMaterializedSRF(fcinfo, 0);
	foreach_item(Finding, finding, mm_findings(account))
		put_row(fcinfo, finding);
	return (Datum) 0;
}

typedef struct Repair
{
	FunctionCallInfo fcinfo;
	Ledger *ledger;
	bool drop_unknown;
} Repair;

/* Each starts a sequence, so that one that fails holds up no other. */
static void
begin_action(const Repair *repair, const Model *model, const char *action)
{
	if (model != NULL)
		mm_require_role(model->name, model->role, true);
	mm_ledger_start_sequence(repair->ledger, repair->ledger->role);
	mm_return_row(repair->fcinfo, mm_arg_text(model ? model->name : NULL),
				  mm_arg_text(action));
}

/* The ledger has said all along what these make true, so they leave no mark in it. */
static void
queue_remedies(const Repair *repair, const Finding *finding, bool loosening)
{
	foreach_item(Deviation, deviation, finding->deviations)
	{
		if (deviation->loosens_lag != loosening)
			continue;
		begin_action(repair, finding->table.model, deviation->remedy);
		mm_ledger_queue(repair->ledger, mm_entry_altering(finding->object, EFFECT_NONE,
														  deviation->remedy));
	}
}

/* One that nothing needs is only forgotten; a rollback to it will build it. */
static void
replace_missing(const Repair *repair, const Finding *finding, const RemoteObject *table)
{
	bool is_needed = finding->wanted != NULL || mm_ledger_viewer(table) != NULL;

	begin_action(repair, finding->table.model, is_needed ? "CREATE" : "DROP");
	if (!is_needed)
	{
		mm_remote_drop(repair->ledger, table);
		return;
	}
	mm_remote_rebuild(repair->ledger, table, &finding->table);
	if (finding->suspended)
		mm_ledger_queue(repair->ledger, mm_entry_altering(table, EFFECT_NONE, "SUSPEND"));
}

/* Another database may deploy to the same schemas, so it is dropped only on request. */
static void
remove_unknown(const Repair *repair, const char *name)
{
	begin_action(repair, NULL,
				 psprintf(repair->drop_unknown
							  ? "DROP %s"
							  : "none: %s is dropped only with drop_unknown",
						  name));
	if (repair->drop_unknown)
		mm_ledger_queue(repair->ledger,
						(OutboxEntry){.model = "",
									  .object = name,
									  .statement = psprintf(
										  "DROP DYNAMIC TABLE IF EXISTS %s", name)});
}

static void
repair_table(const Repair *repair, const Finding *finding)
{
	const RemoteObject *expected = mm_ledger_find(repair->ledger, finding->name);

	/* A statement that is already queued will create or drop it. */
	if ((expected == NULL) != (finding->object == NULL))
		return;
	if (expected == NULL && finding->wanted != NULL)
		mm_return_row(repair->fcinfo, mm_arg_text(finding->wanted->table.model->name),
					  mm_arg_text("none: apply again"));
	else if (expected == NULL)
		remove_unknown(repair, finding->name);
	else if (finding->sighting == NULL)
		replace_missing(repair, finding, expected);
	else
		queue_remedies(repair, finding, false);
}

PG_FUNCTION_INFO_V1(mm_sql_repair);

Datum
mm_sql_repair(PG_FUNCTION_ARGS)
{
	Account *account = mm_account(mm_required_text(fcinfo, 0, "target"), GetUserId());
	Repair repair = {fcinfo, .drop_unknown = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1)};
	const List *findings;

	if (repair.drop_unknown &&
		!has_privs_of_role(GetUserId(),
						   mm_target_server(account->target, GetUserId())->owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_FOREIGN_SERVER, account->target);
	mm_begin_deployment("managed.repair");
	InitMaterializedSRF(fcinfo, 0);
	findings = mm_findings(account);
	repair.ledger = mm_ledger_expected(account);
	for (int i = list_length(findings) - 1; i >= 0; i--)
		queue_remedies(&repair, list_nth(findings, i), true);
	foreach_item(Finding, finding, findings)
		repair_table(&repair, finding);
	mm_sender_announce(repair.ledger);
	return (Datum) 0;
}
