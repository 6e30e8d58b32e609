/*
 * deploy.c
 *		Queueing the statements that carry out the lifecycle on Snowflake.
 *
 * Each function compares what is wanted with the ledger, so deploying again
 * after a failure queues just what is left.  The order keeps every view
 * readable wherever sending stops: properties, tables, audits, views, grants,
 * and only then the suspension of what the views have left.
 */
#include "postgres.h"

#include "common/lists.h"
#include "snowflake/audits.h"
#include "snowflake/clauses.h"
#include "snowflake/deploy.h"
#include "snowflake/grants.h"
#include "snowflake/reload.h"
#include "snowflake/wanted.h"

static void
queue_schema(Ledger *ledger, const Model *model, const RemoteName *name)
{
	char *schema = mm_snowflake_quote_schema(name);

	if (mm_names_contain(ledger->schemas, schema))
		return;
	ledger->schemas = lappend(ledger->schemas, schema);
	mm_ledger_queue(ledger, (OutboxEntry){.model = model->name,
										  .statement = mm_snowflake_create_schema(name),
										  .object = schema});
}

/* After a change that failed halfway, each property may be the old or the new. */
static void
alter(Ledger *ledger, const RemoteObject *object, const RemoteTable *table,
	  int snapshot_id)
{
	List *statements = mm_snowflake_alter(table, object->model);

	foreach_item(char, statement,
				 object->half_set ? mm_snowflake_alter(table, object->half_set) : NIL)
	{
		if (!mm_names_contain(statements, statement))
			statements = lappend(statements, statement);
	}
	foreach_item(char, statement, statements)
	{
		bool is_last = statement == llast(statements);
		OutboxEntry entry =
			mm_entry_for(object, is_last ? EFFECT_ALTER : EFFECT_ALTER_PARTLY, statement);

		entry.snapshot_id = snapshot_id;
		entry.definition = table->model->row;
		entry.target_lag = table->model->target_lag;
		mm_ledger_queue(ledger, entry);
	}
}

/*
 * Snowflake refuses to give a table a longer lag than one that reads it, even a
 * superseded one.  So the lags of such readers are raised first.
 */
static void
make_room_for_lag(Ledger *ledger, const RemoteObject *parent, int64 lag)
{
	List *readers = mm_ledger_readers(parent);

	for (int i = list_length(readers) - 1; i >= 0; i--)
	{
		const RemoteObject *reader = list_nth(readers, i);
		Model model = *reader->model;
		RemoteTable table;

		if (!reader->exists || !mm_object_is_dynamic(reader) ||
			model.target_lag == LAG_DOWNSTREAM || model.target_lag >= lag)
			continue;
		model.target_lag = lag;
		table = mm_object_table(ledger, reader);
		table.model = &model;
		alter(ledger, reader, &table, reader->snapshot_id);
	}
}

/* Lags grow from the children up and shrink from the parents down, to stay in order. */
static void
alter_tables(Ledger *ledger, const List *wanted_tables)
{
	for (int i = list_length(wanted_tables) - 1; i >= 0; i--)
	{
		const WantedTable *wanted = list_nth(wanted_tables, i);
		const RemoteObject *object = mm_ledger_find(ledger, wanted->name);
		int64 lag = wanted->table.model->target_lag;

		if (object == NULL || lag == object->model->target_lag)
			continue;
		if (lag > object->model->target_lag)
			make_room_for_lag(ledger, object, lag);
		if (lag == LAG_DOWNSTREAM || (lag > object->model->target_lag &&
									  object->model->target_lag != LAG_DOWNSTREAM))
			alter(ledger, object, &wanted->table, wanted->snapshot_id);
	}
	foreach_item(WantedTable, wanted, wanted_tables)
	{
		const RemoteObject *object = mm_ledger_find(ledger, wanted->name);

		if (object != NULL)
			alter(ledger, object, &wanted->table, wanted->snapshot_id);
	}
}

static void
build(Ledger *ledger, const Lineup *lineup, Member *member, const WantedTable *wanted)
{
	const Model *model = wanted->table.model;
	OutboxEntry entry = {
		.model = model->name,
		.statement = mm_snowflake_create(&wanted->table, mm_lineup_query(lineup, member)),
		.object = wanted->name,
		.effect = EFFECT_CREATE,
		.version = wanted->version,
		.preview = wanted->table.preview,
		.snapshot_id = wanted->snapshot_id,
		.definition = model->row,
		.target_lag = model->target_lag,
	};

	foreach_item(Member, parent, member->parents)
		entry.reads = lappend(entry.reads, pstrdup(parent->name));
	if (mm_member_has_rows(member) && !mm_member_is_dynamic(member))
	{
		entry.warehouse = mm_snowflake_own_warehouse(model);
		mm_remote_catch_up(ledger, entry.reads);
	}
	queue_schema(ledger, model, wanted->table.name);
	mm_ledger_queue(ledger, entry);
	mm_ledger_find(ledger, wanted->name)->fresh = !model->initialize_on_schedule;
}

void
mm_remote_rebuild(Ledger *ledger, const RemoteObject *object, const RemoteTable *table)
{
	queue_schema(ledger, table->model, table->name);
	mm_ledger_queue(
		ledger, mm_entry_for(object, EFFECT_LOAD,
							 mm_snowflake_recreate(table, object->creation->statement)));
}

/*
 * A table that was suspended for longer than its sources keep their changes can never
 * refresh again, and only Snowflake knows.  If no view shows it, it can be replaced.
 */
static const char *
replacement(const RemoteObject *table, const WantedTable *wanted)
{
	return mm_ledger_viewer(table)
			   ? NULL
			   : mm_snowflake_recreate(&wanted->table, table->creation->statement);
}

/* Those of the tables that exist, and are to be as "suspended" says, but are not. */
static void
set_schedules(Ledger *ledger, const List *wanted_tables, bool suspended)
{
	foreach_item(WantedTable, wanted, wanted_tables)
	{
		const RemoteObject *table = mm_ledger_find(ledger, wanted->name);
		OutboxEntry entry;

		if (table == NULL || !mm_object_is_dynamic(table) ||
			wanted->suspended != suspended || table->suspended == suspended)
			continue;
		entry = mm_entry_altering(table, suspended ? EFFECT_SUSPEND : EFFECT_RESUME,
								  suspended ? "SUSPEND" : "RESUME");
		entry.fallback = suspended ? NULL : replacement(table, wanted);
		mm_ledger_queue(ledger, entry);
	}
}

/* A table that no view has been showing is behind, and catches up before one does. */
static void
provide_tables(Ledger *ledger, const Lineup *lineup, const List *wanted_tables)
{
	foreach_item(Member, member, lineup->members)
	{
		RemoteObject *table = mm_ledger_find(ledger, member->name);
		const WantedTable *wanted = mm_wanted_table(wanted_tables, member->name);

		if (wanted == NULL)
			elog(ERROR, "no environment points at %s", member->name);
		if (table == NULL)
			build(ledger, lineup, member, wanted);
		else if (mm_member_has_rows(member) && !member->table.preview &&
				 mm_ledger_viewer(table) == NULL)
			mm_remote_load(ledger, table, wanted->table.model,
						   replacement(table, wanted));
	}
}

/* What follows in the sequence is cancelled if one fails. */
static void
queue_audits(Ledger *ledger, const List *audits)
{
	foreach_item(RemoteAudit, audit, audits)
	{
		mm_remote_catch_up(ledger, audit->reads);
		mm_ledger_queue(
			ledger, (OutboxEntry){.model = audit->model->name,
								  .statement = audit->query,
								  .object = "",
								  .reads = audit->reads,
								  .warehouse = mm_snowflake_own_warehouse(audit->model),
								  .audit = audit->name});
	}
}

OutboxEntry
mm_remote_pointer(const Account *account, const char *environment,
				  const ModelSnapshot *snapshot)
{
	RemoteTable table = mm_remote_table(account, snapshot);
	RemoteName *view =
		mm_snowflake_view_name(table.model, environment, account->database);

	return (OutboxEntry){
		.model = table.model->name,
		.statement = mm_snowflake_create_pointer(view, &table),
		.object = mm_snowflake_quote_name(view),
		.effect = EFFECT_CREATE,
		.environment = environment,
		.reads = list_make1(mm_snowflake_quote_name(table.name)),
		.snapshot_id = snapshot->id,
		.definition = table.model->row,
	};
}

static void
queue_drop(Ledger *ledger, const RemoteObject *object, List *needs)
{
	OutboxEntry entry = mm_entry_for(
		object, EFFECT_DROP,
		psprintf("DROP %s IF EXISTS %s", mm_object_type(object), object->name));

	entry.needs = needs;
	mm_ledger_queue(ledger, entry);
}

static void
move_views(Ledger *ledger, const char *environment, const Lineup *lineup)
{
	const Account *account = ledger->account;
	List *unwanted = mm_ledger_views(ledger, environment);

	foreach_item(Member, member, lineup->members)
	{
		OutboxEntry entry = mm_remote_pointer(account, environment, member->snapshot);
		RemoteObject *view = mm_ledger_find(ledger, entry.object);

		unwanted = list_delete_ptr(unwanted, view);
		if (view == NULL)
			queue_schema(ledger, member->table.model,
						 mm_snowflake_view_name(member->table.model, environment,
												account->database));
		else
			mm_remote_revoke(ledger, view, member->snapshot);
		if (view == NULL || strcmp(view->creation->statement, entry.statement) != 0)
			mm_ledger_queue(ledger, entry);
	}
	foreach_item(RemoteObject, view, unwanted)
		queue_drop(ledger, view, NIL);
}

/* After all the views have moved, so that a misspelled role leaves none behind. */
static void
grant_views(Ledger *ledger, const char *environment, const Lineup *lineup)
{
	foreach_item(Member, member, lineup->members)
	{
		const char *view =
			mm_remote_pointer(ledger->account, environment, member->snapshot).object;

		mm_remote_grant(ledger, mm_ledger_find(ledger, view), member->snapshot);
	}
}

/* Also those that an earlier deployment failed to stop.  No failure holds up another. */
static void
suspend_superseded(Ledger *ledger, const List *wanted_tables)
{
	for (int i = list_length(ledger->objects) - 1; i >= 0; i--)
	{
		const RemoteObject *table = list_nth(ledger->objects, i);
		OutboxEntry entry;

		if (!table->exists || !mm_object_is_dynamic(table) || table->suspended ||
			mm_wanted_table(wanted_tables, table->name) || mm_ledger_viewer(table))
			continue;
		mm_ledger_start_sequence(ledger, ledger->role);
		entry = mm_entry_altering(table, EFFECT_SUSPEND, "SUSPEND");
		entry.needs = ledger->moves;
		mm_ledger_queue(ledger, entry);
	}
}

static List *
wanted_named(const List *wanted_tables, const List *names)
{
	List *chosen = NIL;

	foreach_item(WantedTable, wanted, wanted_tables)
	{
		if (mm_names_contain(names, wanted->name))
			chosen = lappend(chosen, wanted);
	}
	return chosen;
}

/* What the tables read, however indirectly, after the tables themselves. */
static List *
with_upstream(const Ledger *ledger, List *names)
{
	names = list_copy(names);
	for (int i = 0; i < list_length(names); i++)
	{
		const RemoteObject *table = mm_ledger_find(ledger, list_nth(names, i));

		foreach_item(char, name, table ? table->creation->reads : NIL)
		{
			if (!mm_names_contain(names, name))
				names = lappend(names, name);
		}
	}
	return names;
}

void
mm_remote_deploy(Ledger *ledger, const char *environment, const Lineup *lineup,
				 List *audits, List *shifted)
{
	List *wanted_tables = mm_wanted_tables(ledger->account);
	List *concerned;

	foreach_item(Member, member, lineup->members)
		shifted = lappend(shifted, pstrdup(member->name));
	concerned = wanted_named(wanted_tables, shifted);

	/* A table's lag may have been bound by that of a reader. */
	alter_tables(ledger, wanted_named(wanted_tables, with_upstream(ledger, shifted)));
	set_schedules(ledger, concerned, false);
	provide_tables(ledger, lineup, concerned);
	queue_audits(ledger, audits);
	move_views(ledger, environment, lineup);
	set_schedules(ledger, concerned, true);
	grant_views(ledger, environment, lineup);
	suspend_superseded(ledger, wanted_tables);
}

void
mm_remote_adjust(Ledger *ledger, List *shifted, List *resumed)
{
	List *wanted_tables = mm_wanted_tables(ledger->account);
	List *concerned = wanted_named(wanted_tables, list_concat_copy(shifted, resumed));

	foreach_item(WantedTable, wanted, wanted_named(wanted_tables, resumed))
	{
		RemoteObject *table = mm_ledger_find(ledger, wanted->name);

		/* Snowflake may have suspended it, unknown to the ledger. */
		if (table != NULL && !wanted->suspended)
			table->suspended = true;
	}
	set_schedules(ledger, concerned, false);

	/*
	 * A suspend() that is repeated after its statement failed changes nothing in the
	 * catalog, so every wanted table is compared with the ledger.
	 */
	set_schedules(ledger, resumed == NIL ? wanted_tables : concerned, true);
}

void
mm_remote_drop(Ledger *ledger, const RemoteObject *object)
{
	List *readers = mm_ledger_readers(object);
	List *needs = list_copy(ledger->moves);

	for (int i = list_length(readers) - 1; i >= 0; i--)
	{
		const RemoteObject *reader = list_nth(readers, i);

		if (reader->exists)
			queue_drop(ledger, reader, needs);
		else if (reader->created_or_dropped_by != 0)
			needs = lappend_int(needs, reader->created_or_dropped_by);
	}
	queue_drop(ledger, object, needs);
}
