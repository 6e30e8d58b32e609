/*
 * deploy.c
 *		Queueing the statements that carry out the lifecycle on Snowflake.
 *
 * Each function compares what is wanted with the ledger, so deploying again
 * after a failure queues just what is left.  The order keeps every view
 * readable wherever sending stops: properties, tables, views, and only then
 * the suspension of what the views have left.
 */
#include "postgres.h"

#include "common/lists.h"
#include "snowflake/deploy.h"
#include "snowflake/wanted.h"

static void
queue_command(Ledger *ledger, const RemoteObject *table, Effect effect,
			  const char *command, List *needs)
{
	OutboxEntry entry = mm_entry_for(
		table, effect, psprintf("ALTER DYNAMIC TABLE %s %s", table->name, command));

	entry.needs = needs;
	mm_ledger_queue(ledger, entry);
}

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
		RemoteTable table = {.model = &model,
							 .warehouse = ledger->account->warehouse_option};

		if (!reader->exists || !mm_object_is_dynamic(reader) ||
			model.target_lag == LAG_DOWNSTREAM || model.target_lag >= lag)
			continue;
		model.target_lag = lag;
		table.name = mm_snowflake_physical_name(&model, reader->creation->version, false,
												ledger->account->database);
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

void
mm_remote_load(Ledger *ledger, const Lineup *lineup, Member *member)
{
	const RemoteObject *table = mm_ledger_find(ledger, member->name);

	if (mm_object_is_dynamic(table))
		queue_command(ledger, table, EFFECT_LOAD, "REFRESH", NIL);
	else
		mm_ledger_queue(
			ledger, mm_entry_for(table, EFFECT_LOAD,
								 mm_snowflake_reload(&member->table,
													 mm_lineup_query(lineup, member))));
}

/* Filling a plain table from an ON_SCHEDULE one that has yet to refresh would fail. */
static void
initialize_parents(Ledger *ledger, const Lineup *lineup, const Member *member)
{
	foreach_item(Member, parent, mm_member_upstream(member, mm_member_has_rows))
	{
		const RemoteObject *table = mm_ledger_find(ledger, parent->name);

		if (mm_object_is_dynamic(table) && table->model->initialize_on_schedule &&
			table->loaded_at == table->creation->queued_at)
			mm_remote_load(ledger, lineup, parent);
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
		initialize_parents(ledger, lineup, member);
	queue_schema(ledger, model, wanted->table.name);
	mm_ledger_queue(ledger, entry);
}

/* Those of the tables that exist, and are to be as "suspended" says, but are not. */
static void
set_schedules(Ledger *ledger, const List *wanted_tables, bool suspended)
{
	foreach_item(WantedTable, wanted, wanted_tables)
	{
		const RemoteObject *table = mm_ledger_find(ledger, wanted->name);

		if (table != NULL && mm_object_is_dynamic(table) &&
			wanted->suspended == suspended && table->suspended != suspended)
			queue_command(ledger, table, suspended ? EFFECT_SUSPEND : EFFECT_RESUME,
						  suspended ? "SUSPEND" : "RESUME", NIL);
	}
}

/* A table that no view has been showing is behind, and catches up before one does. */
static void
provide_tables(Ledger *ledger, const Lineup *lineup, const List *wanted_tables)
{
	foreach_item(Member, member, lineup->members)
	{
		const RemoteObject *table = mm_ledger_find(ledger, member->name);
		const WantedTable *wanted = mm_wanted_table(wanted_tables, member->name);

		if (wanted == NULL)
			elog(ERROR, "no environment points at %s", member->name);
		if (table == NULL)
			build(ledger, lineup, member, wanted);
		else if (mm_member_has_rows(member) && !member->table.preview &&
				 mm_ledger_viewer(table) == NULL)
			mm_remote_load(ledger, lineup, member);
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
		if (view == NULL || strcmp(view->creation->statement, entry.statement) != 0)
			mm_ledger_queue(ledger, entry);
	}
	foreach_item(RemoteObject, view, unwanted)
		queue_drop(ledger, view, NIL);
}

/* Also those that an earlier deployment failed to stop.  No failure holds up another. */
static void
suspend_superseded(Ledger *ledger, const List *wanted_tables)
{
	for (int i = list_length(ledger->objects) - 1; i >= 0; i--)
	{
		const RemoteObject *table = list_nth(ledger->objects, i);

		if (!table->exists || !mm_object_is_dynamic(table) || table->suspended ||
			mm_wanted_table(wanted_tables, table->name) || mm_ledger_viewer(table))
			continue;
		mm_ledger_start_sequence(ledger, ledger->role);
		queue_command(ledger, table, EFFECT_SUSPEND, "SUSPEND", ledger->moves);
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
				 List *shifted)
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
	move_views(ledger, environment, lineup);
	set_schedules(ledger, concerned, true);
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
