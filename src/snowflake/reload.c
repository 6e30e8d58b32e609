/*
 * reload.c
 *		Refreshes of models on Snowflake that Snowflake does not start by itself.
 */
#include "postgres.h"

#include "utils/acl.h"
#include "utils/timestamp.h"

#include "capture/capture.h"
#include "catalog/pointers.h"
#include "common/attempt.h"
#include "common/lists.h"
#include "model/text/cron.h"
#include "snowflake/deploy.h"
#include "snowflake/reload.h"

static Lineup *
pointed_lineup(const Account *account, const char *environment)
{
	return mm_lineup(account, mm_catalog_pointed_snapshots(account->target, environment));
}

static Member *
deployed_member(const Ledger *ledger, const Lineup *lineup, const char *name,
				const char *environment)
{
	Member *member = mm_lineup_member(lineup, name);

	if (member == NULL || mm_ledger_find(ledger, member->name) == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("model \"%s\" is not deployed in environment \"%s\" of target \"%s\"",
					name, environment, ledger->account->target),
			 errhint("managed.plan shows what is left to deploy.")));
	return member;
}

static List *
refreshed_models(const Lineup *lineup, Member *member)
{
	List *reached = list_make1(member);
	List *names = NIL;

	for (int i = 0; i < list_length(reached); i++)
	{
		foreach_item(Member, parent,
					 mm_member_upstream(list_nth(reached, i), mm_member_has_rows))
		{
			if (mm_member_is_dynamic(parent))
				reached = list_append_unique_ptr(reached, parent);
		}
	}
	foreach_item(Member, each, lineup->members)
	{
		if (mm_member_has_rows(each) && list_member_ptr(reached, each))
			names = lappend(names, each->table.model->name);
	}
	return names;
}

/* Snowflake refreshes a dynamic table's upstream with it, but not that of other kinds. */
List *
mm_remote_refresh(Ledger *ledger, const char *model, const char *environment)
{
	const char *name = mm_model_canonical_name(model);
	const Lineup *lineup =
		pointed_lineup(ledger->account, mm_environment_name(environment));
	Member *member = deployed_member(ledger, lineup, name, environment);

	mm_model_require_role(member->table.model);

	if (!mm_member_is_dynamic(member))
	{
		foreach_item(Member, parent, mm_member_upstream(member, mm_member_has_rows))
		{
			if (mm_member_is_dynamic(parent))
				mm_remote_load(ledger, lineup, parent);
		}
	}
	if (mm_member_has_rows(member))
		mm_remote_load(ledger, lineup, member);
	return refreshed_models(lineup, member);
}

static List *
due_tables(void)
{
	List *due = NIL;

	foreach_item(FullTable, table, mm_outbox_full_tables(mm_database_identity()))
	{
		const Model *model = mm_model_from_jsonb(table->definition);

		if (mm_cron_next(model->cron, model->cron_tz, table->last_load->queued_at) <=
			GetCurrentTimestamp())
			due = lappend(due, table);
	}
	return due;
}

bool
mm_reloads_are_due(void)
{
	return due_tables() != NIL;
}

static void
queue_reload(void *arg)
{
	const FullTable *table = arg;
	const OutboxEntry *last = table->last_load;
	const Account *account =
		mm_account(table->target, get_role_oid(last->queued_by, false));
	Ledger *ledger = mm_ledger_expected(account);
	const Lineup *lineup = pointed_lineup(account, table->environment);

	mm_ledger_start_sequence(ledger, last->queued_by);
	mm_remote_load(ledger, lineup,
				   deployed_member(ledger, lineup, last->model, table->environment));
}

/*
 * Each reload is queued like the table's last load.  If its statement cannot be
 * written, it is recorded as failed, and tried again at the next time of its cron.
 */
void
mm_reloads_queue(void)
{
	foreach_item(FullTable, table, due_tables())
	{
		const ErrorData *error = mm_attempt(queue_reload, table);
		OutboxEntry failed = *table->last_load;

		if (error == NULL)
			continue;
		failed.effect = EFFECT_LOAD;
		failed.statement = "";
		failed.needs = NIL;
		mm_outbox_add(table->target, &failed);
		mm_outbox_fail(table->target, failed.id, error->message);
	}
}
