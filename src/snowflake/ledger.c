/*
 * ledger.c
 *		What a target has, found by replaying the outbox.
 *
 * The catalog of environments commits with a deployment, and the statements
 * fail or succeed later.  So plans and deployments go by this ledger instead,
 * in which a failed or cancelled statement has left no trace.  They count on
 * pending ones, and each new statement records which, so that it is cancelled
 * rather than sent on a false premise.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "capture/capture.h"
#include "common/lists.h"
#include "snowflake/client/client.h"
#include "snowflake/ledger.h"

RemoteObject *
mm_ledger_find(const Ledger *ledger, const char *name)
{
	RemoteObject *object = mm_name_map_get(ledger->by_name, name);

	return object != NULL && object->exists ? object : NULL;
}

bool
mm_object_is_view(const RemoteObject *object)
{
	return object->creation->environment != NULL;
}

bool
mm_object_is_dynamic(const RemoteObject *object)
{
	return !mm_object_is_view(object) && !object->creation->preview &&
		   object->model->kind == KIND_MANAGED;
}

const char *
mm_object_type(const RemoteObject *object)
{
	return mm_snowflake_object_type(mm_object_is_view(object) ? KIND_VIEW
															  : object->model->kind,
									object->creation->preview);
}

RemoteTable
mm_object_table(const Ledger *ledger, const RemoteObject *object)
{
	const OutboxEntry *creation = object->creation;

	return (RemoteTable){object->model,
						 mm_snowflake_physical_name(object->model, creation->version,
													creation->preview,
													ledger->account->database),
						 creation->preview, ledger->account->warehouse_option};
}

static Model *
properties_of(const OutboxEntry *entry)
{
	Model *model = mm_model_from_jsonb(entry->definition);

	model->target_lag = entry->target_lag;
	return model;
}

static RemoteObject *
replay_creation(Ledger *ledger, RemoteObject *object, const OutboxEntry *entry)
{
	if (object == NULL)
		object = palloc0(sizeof(RemoteObject));
	else
		ledger->objects = list_delete_ptr(ledger->objects, object);
	ledger->objects = lappend(ledger->objects, object);
	mm_name_map_put(ledger->by_name, entry->object, object);
	*object = (RemoteObject){
		.name = entry->object,
		.creation = entry,
		.model = properties_of(entry),
		.snapshot_id = entry->snapshot_id,
		.readers = object->readers,
		.loaded_at = entry->queued_at,
	};
	foreach_item(char, name, entry->reads)
	{
		RemoteObject *parent = mm_name_map_get(ledger->by_name, name);

		if (parent != NULL)
			parent->readers = list_append_unique_ptr(parent->readers, object);
	}
	return object;
}

static void
replay(Ledger *ledger, const OutboxEntry *entry)
{
	RemoteObject *object = mm_name_map_get(ledger->by_name, entry->object);
	int pending = entry->pending ? entry->id : 0;

	CHECK_FOR_INTERRUPTS();
	if (entry->effect == EFFECT_CREATE)
		object = replay_creation(ledger, object, entry);
	if (object == NULL)
		return;
	switch (entry->effect)
	{
		case EFFECT_NONE:
			break;
		case EFFECT_CREATE:
		case EFFECT_DROP:
			object->exists = entry->effect == EFFECT_CREATE;
			object->created_or_dropped_by = pending;
			if (pending && mm_object_is_view(object))
				ledger->moves = lappend_int(
					list_difference_int(ledger->moves, entry->needs), pending);
			break;
		case EFFECT_ALTER_PARTLY:
			object->half_set = properties_of(entry);
			object->altered_by = pending;
			break;
		case EFFECT_ALTER:
			object->model = properties_of(entry);
			object->snapshot_id = entry->snapshot_id;
			object->half_set = NULL;
			object->altered = true;
			object->altered_by = pending;
			break;
		case EFFECT_SUSPEND:
		case EFFECT_RESUME:
			object->suspended = entry->effect == EFFECT_SUSPEND;
			break;
		case EFFECT_LOAD:
			object->loaded_at = entry->queued_at;
			break;
	}
}

static Ledger *
load(const Account *account, const List *entries)
{
	Ledger *ledger = palloc0(sizeof(Ledger));

	ledger->account = account;
	ledger->by_name = mm_name_map();
	ledger->role = GetUserNameFromId(GetUserId(), false);
	foreach_item(OutboxEntry, entry, entries)
		replay(ledger, entry);
	return ledger;
}

Ledger *
mm_ledger_expected(const Account *account)
{
	return load(account, mm_outbox_effects(account->target, account->destination, true));
}

Ledger *
mm_ledger_confirmed(const Account *account)
{
	return load(account, mm_outbox_effects(account->target, account->destination, false));
}

Ledger *
mm_ledger_around(const Account *account, const char *name)
{
	return load(account,
				mm_outbox_effects_around(account->target, account->destination, name));
}

List *
mm_ledger_views(const Ledger *ledger, const char *environment)
{
	List *views = NIL;

	foreach_item(RemoteObject, object, ledger->objects)
	{
		if (object->exists && mm_object_is_view(object) &&
			strcmp(object->creation->environment, environment) == 0)
			views = lappend(views, object);
	}
	return views;
}

static int
by_creation(const ListCell *a, const ListCell *b)
{
	return ((RemoteObject *) lfirst(a))->creation->id -
		   ((RemoteObject *) lfirst(b))->creation->id;
}

/* A view that has moved on is still among the readers that its old table knows of. */
List *
mm_ledger_readers(const RemoteObject *object)
{
	List *found = list_make1(unconstify(RemoteObject *, object));

	for (int i = 0; i < list_length(found); i++)
	{
		const RemoteObject *parent = list_nth(found, i);

		CHECK_FOR_INTERRUPTS();
		foreach_item(RemoteObject, reader, parent->readers)
		{
			if (mm_names_contain(reader->creation->reads, parent->name))
				found = list_append_unique_ptr(found, reader);
		}
	}
	found = list_delete_first(found);
	list_sort(found, by_creation);
	return found;
}

RemoteObject *
mm_ledger_viewer(const RemoteObject *object)
{
	foreach_item(RemoteObject, reader, mm_ledger_readers(object))
	{
		if (reader->exists && mm_object_is_view(reader))
			return reader;
	}
	return NULL;
}

void
mm_ledger_start_sequence(Ledger *ledger, const char *role)
{
	ledger->role = role;
	ledger->previous = 0;
	ledger->schemas = NIL;
}

void
mm_ledger_tag(Ledger *ledger, const char *environment, int64 deployment)
{
	ledger->query_tag =
		psprintf(QUERY_TAG " environment=%s%s", environment,
				 deployment ? psprintf(" deployment=" INT64_FORMAT, deployment) : "");
}

static void
need(OutboxEntry *entry, int id)
{
	if (id != 0)
		entry->needs = list_append_unique_int(entry->needs, id);
}

static void
add_needs(const Ledger *ledger, OutboxEntry *entry)
{
	const RemoteObject *object = mm_name_map_get(ledger->by_name, entry->object);

	entry->needs = list_copy(entry->needs);
	need(entry, ledger->previous);

	/* CREATE OR REPLACE does not care what was there. */
	if (object != NULL && entry->effect != EFFECT_CREATE)
		need(entry, object->created_or_dropped_by);
	if (object != NULL &&
		(entry->effect == EFFECT_ALTER || entry->effect == EFFECT_ALTER_PARTLY))
		need(entry, object->altered_by);
	foreach_item(char, name, entry->reads)
	{
		const RemoteObject *parent = mm_name_map_get(ledger->by_name, name);

		need(entry, parent ? parent->created_or_dropped_by : 0);
	}
}

void
mm_ledger_queue(Ledger *ledger, OutboxEntry entry)
{
	OutboxEntry *queued = palloc(sizeof(OutboxEntry));
	const char *target = ledger->account->target;

	if (ledger->objects == NIL)
		mm_outbox_set_sender(target, mm_database_identity(), false);
	*queued = entry;
	queued->queued_by = ledger->role;
	queued->query_tag = ledger->query_tag;
	add_needs(ledger, queued);
	mm_outbox_add(target, queued);
	ledger->previous = queued->id;
	ledger->has_queued = true;
	replay(ledger, queued);
}

OutboxEntry
mm_entry_for(const RemoteObject *object, Effect effect, const char *statement)
{
	return (OutboxEntry){
		.model = object->model->name,
		.statement = statement,
		.object = object->name,
		.effect = effect,
		.environment = object->creation->environment,
		.version = object->creation->version,
		.preview = object->creation->preview,
	};
}

OutboxEntry
mm_entry_altering(const RemoteObject *table, Effect effect, const char *action)
{
	return mm_entry_for(table, effect,
						psprintf("ALTER DYNAMIC TABLE %s %s", table->name, action));
}
