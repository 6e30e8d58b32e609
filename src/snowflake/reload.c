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
#include "snowflake/clauses.h"
#include "snowflake/lineup.h"
#include "snowflake/reload.h"

/* The dynamic tables among those so named, and behind the views among them. */
static List *
dynamic_tables(const Ledger *ledger, const List *names)
{
	List *reached = list_copy(names);
	List *tables = NIL;

	for (int i = 0; i < list_length(reached); i++)
	{
		RemoteObject *object = mm_ledger_find(ledger, list_nth(reached, i));

		if (object != NULL && mm_object_is_dynamic(object))
			tables = list_append_unique_ptr(tables, object);
		else if (object != NULL && object->model->kind == KIND_VIEW)
			reached = list_concat_unique_ptr(reached, object->creation->reads);
	}
	return tables;
}

void
mm_remote_catch_up(Ledger *ledger, const List *names)
{
	foreach_item(RemoteObject, table, dynamic_tables(ledger, names))
	{
		bool is_empty = table->model->initialize_on_schedule &&
						table->loaded_at == table->creation->queued_at;

		if (!table->fresh && (is_empty || table->model->target_lag == LAG_DOWNSTREAM))
			mm_remote_load(ledger, table, table->model, NULL);
	}
}

void
mm_remote_load(Ledger *ledger, RemoteObject *table, const Model *model,
			   const char *fallback)
{
	OutboxEntry entry = mm_entry_altering(table, EFFECT_LOAD, "REFRESH");

	if (!mm_object_is_dynamic(table))
	{
		mm_remote_catch_up(ledger, table->creation->reads);
		entry.statement =
			psprintf("INSERT OVERWRITE INTO %s\n%s", table->name,
					 mm_snowflake_query_in(table->creation->statement)->text);
		entry.warehouse = mm_snowflake_own_warehouse(model);
	}
	entry.fallback = fallback;
	mm_ledger_queue(ledger, entry);
	table->fresh = true;
}

pg_noreturn static void
report_undeployed(const Account *account, const char *model, const char *environment)
{
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("model \"%s\" is not deployed in environment \"%s\" of target \"%s\"",
					model, environment, account->target),
			 errhint("managed.plan shows what is left to deploy.")));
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
	const Account *account = ledger->account;
	const char *name = mm_model_canonical_name(model);
	const Lineup *lineup = mm_lineup(
		account,
		mm_catalog_pointed_snapshots(account->target, mm_environment_name(environment)));
	Member *member = mm_lineup_member(lineup, name);
	RemoteObject *table = member ? mm_ledger_find(ledger, member->name) : NULL;

	if (table == NULL)
		report_undeployed(account, name, environment);
	mm_model_require_role(member->table.model);
	mm_ledger_tag(ledger, mm_environment_name(environment), 0);
	if (!mm_object_is_dynamic(table))
	{
		foreach_item(RemoteObject, parent, dynamic_tables(ledger, table->creation->reads))
			mm_remote_load(ledger, parent, parent->model, NULL);
	}
	if (mm_member_has_rows(member))
		mm_remote_load(ledger, table, member->table.model, NULL);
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
	RemoteObject *object = mm_ledger_find(ledger, last->object);

	if (object == NULL)
		report_undeployed(account, last->model, table->environment);
	mm_ledger_start_sequence(ledger, last->queued_by);
	mm_ledger_tag(ledger, table->environment, 0);
	mm_remote_load(ledger, object, mm_model_from_jsonb(table->definition), NULL);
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
