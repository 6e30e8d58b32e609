/*
 * outbox.c
 *		The tables managed_internal.outbox and managed_internal.senders.
 *
 * Any transaction may add entries.  Only a target's one sender changes them.
 */
#include "postgres.h"

#include "catalog/outbox.h"
#include "catalog/statement.h"
#include "common/lists.h"

/* So many of a target's entries stay in push_log whether or not they still matter. */
#define KEPT_ENTRIES 10000

static const char *const effect_names[] = {
	[EFFECT_NONE] = "none",		[EFFECT_CREATE] = "create",
	[EFFECT_ALTER] = "alter",	[EFFECT_SUSPEND] = "suspend",
	[EFFECT_RESUME] = "resume", [EFFECT_LOAD] = "load",
	[EFFECT_DROP] = "drop",		[EFFECT_ALTER_PARTLY] = "alter partly",
};

static Effect
effect_from_name(const char *name)
{
	for (int i = 0; i < lengthof(effect_names); i++)
	{
		if (strcmp(effect_names[i], name) == 0)
			return i;
	}
	elog(ERROR, "unrecognized effect \"%s\"", name);
}

static OutboxEntry *
read_entry(const Row *row)
{
	OutboxEntry *entry = palloc(sizeof(OutboxEntry));

	*entry = (OutboxEntry){
		.id = mm_row_int64(row, "id"),
		.model = mm_row_text(row, "model"),
		.statement = mm_row_text(row, "statement"),
		.needs = mm_row_ids(row, "needs"),
		.queued_by = mm_row_text(row, "queued_by"),
		.queued_at = mm_row_timestamp(row, "queued_at"),
		.warehouse = mm_row_text(row, "warehouse"),
		.query_tag = mm_row_text(row, "query_tag"),
		.fallback = mm_row_text(row, "fallback"),
		.audit = mm_row_text(row, "audit"),
		.object = mm_row_text(row, "object"),
		.effect = effect_from_name(mm_row_text(row, "effect")),
		.environment = mm_row_text(row, "environment"),
		.version = mm_row_text(row, "version"),
		.preview = mm_row_bool(row, "preview"),
		.reads = mm_row_texts(row, "reads"),
		.snapshot_id = mm_row_int64(row, "snapshot_id"),
		.definition = mm_row_jsonb(row, "definition"),
		.target_lag = mm_row_int64(row, "target_lag"),
		.pending = strcmp(mm_row_text(row, "state"), "pending") == 0,
		.request_id = mm_row_text(row, "request_id"),
		.submitted = mm_row_bool(row, "submitted"),
		.handle = mm_row_text(row, "handle"),
		.error = mm_row_text(row, "error"),
	};
	return entry;
}

void
mm_outbox_add(const char *target, OutboxEntry *entry)
{
	List *rows = mm_catalog_run(
		"INSERT INTO managed_internal.outbox (target, model, statement, needs, queued_by,"
		" object, effect, environment, version, preview, reads, snapshot_id, definition,"
		" target_lag, warehouse, query_tag, fallback, audit)"
		" VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, nullif($12, 0), $13, $14,"
		" $15, $16, $17, $18)"
		" RETURNING id, queued_at",
		mm_arg_text(target), mm_arg_text(entry->model), mm_arg_text(entry->statement),
		mm_arg_ids(entry->needs), mm_arg_text(entry->queued_by),
		mm_arg_text(entry->object), mm_arg_text(effect_names[entry->effect]),
		mm_arg_text(entry->environment), mm_arg_text(entry->version),
		mm_arg_bool(entry->preview), mm_arg_texts(entry->reads),
		mm_arg_int64(entry->snapshot_id), mm_arg_jsonb(entry->definition),
		mm_arg_int64(entry->target_lag), mm_arg_text(entry->warehouse),
		mm_arg_text(entry->query_tag), mm_arg_text(entry->fallback),
		mm_arg_text(entry->audit));

	entry->id = mm_row_int64(linitial(rows), "id");
	entry->queued_at = mm_row_timestamp(linitial(rows), "queued_at");
	entry->pending = true;
}

static List *
read_entries(const List *rows)
{
	List *entries = NIL;

	foreach_item(Row, row, rows)
		entries = lappend(entries, read_entry(row));
	return entries;
}

#define LATEST_EFFECTS(condition)                                                        \
	"SELECT * FROM managed_internal.outbox WHERE id = ANY (ARRAY("                       \
	" SELECT max(id) FROM managed_internal.outbox"                                       \
	" WHERE target = $1 AND effect <> 'none' AND " condition                             \
	"  AND (state = 'succeeded' AND destination = $2 OR state = 'pending' AND $3)"       \
	" GROUP BY object, effect))"                                                         \
	" ORDER BY id"

List *
mm_outbox_effects(const char *target, const char *destination, bool with_pending)
{
	return read_entries(mm_catalog_run(LATEST_EFFECTS("true"), mm_arg_text(target),
									   mm_arg_text(destination),
									   mm_arg_bool(with_pending)));
}

List *
mm_outbox_effects_around(const char *target, const char *destination, const char *object)
{
	return read_entries(mm_catalog_run(
		"WITH RECURSIVE near (object) AS ("
		" SELECT $4"
		" UNION"
		" SELECT object FROM managed_internal.outbox"
		" WHERE target = $1 AND state = 'pending' AND environment IS NOT NULL"
		" UNION"
		" SELECT o.object FROM near n, LATERAL (SELECT object FROM managed_internal.outbox"
		"  WHERE reads @> ARRAY[n.object] AND target = $1 OFFSET 0) o) " LATEST_EFFECTS(
			"object = ANY (ARRAY(TABLE near))"),
		mm_arg_text(target), mm_arg_text(destination), mm_arg_bool(true),
		mm_arg_text(object)));
}

static void
cancel_dependants(const char *target, int id)
{
	mm_catalog_run(
		"WITH RECURSIVE doomed AS ("
		" SELECT $2 AS id"
		" UNION"
		" SELECT o.id FROM doomed d JOIN managed_internal.outbox o ON d.id = ANY (o.needs)"
		" WHERE o.target = $1 AND o.state = 'pending')"
		" UPDATE managed_internal.outbox"
		" SET state = 'cancelled', finished_at = clock_timestamp(),"
		"  error = format('statement %s did not succeed', $2)"
		" WHERE id IN (TABLE doomed) AND state = 'pending'",
		mm_arg_text(target), mm_arg_int64(id));
}

/* An entry can be committed after one that it needs has failed. */
OutboxEntry *
mm_outbox_next(const char *target)
{
	for (;;)
	{
		List *rows = mm_catalog_run(
			"SELECT o.*, (SELECT min(n.id) FROM managed_internal.outbox n"
			"  WHERE n.id = ANY (o.needs) AND n.state IN ('failed', 'cancelled')) AS unmet"
			" FROM managed_internal.outbox o WHERE target = $1 AND state = 'pending'"
			" ORDER BY id LIMIT 1",
			mm_arg_text(target));
		int unmet;

		if (rows == NIL)
			return NULL;
		unmet = mm_row_int64(linitial(rows), "unmet");
		if (unmet == 0)
			return read_entry(linitial(rows));
		cancel_dependants(target, unmet);
	}
}

void
mm_outbox_note_submission(int id, const char *statement)
{
	mm_catalog_run("UPDATE managed_internal.outbox"
				   " SET submitted = true, attempts = attempts + 1, statement = $2"
				   " WHERE id = $1",
				   mm_arg_int64(id), mm_arg_text(statement));
}

void
mm_outbox_note_handle(int id, const char *handle)
{
	mm_catalog_run("UPDATE managed_internal.outbox SET handle = $2 WHERE id = $1",
				   mm_arg_int64(id), mm_arg_text(handle));
}

void
mm_outbox_postpone(int id, const char *error, bool count_attempt)
{
	mm_catalog_run("UPDATE managed_internal.outbox"
				   " SET error = $2, attempts = attempts + $3::integer,"
				   "  retry_at = clock_timestamp()"
				   "   + least(attempts + 1, 300) * (1 + random()) * interval '0.5 s'"
				   " WHERE id = $1",
				   mm_arg_int64(id), mm_arg_text(error), mm_arg_bool(count_attempt));
}

void
mm_outbox_renew(int id)
{
	mm_catalog_run("UPDATE managed_internal.outbox"
				   " SET request_id = DEFAULT, submitted = false, handle = NULL"
				   " WHERE id = $1",
				   mm_arg_int64(id));
}

void
mm_outbox_fall_back(int id)
{
	mm_outbox_renew(id);
	mm_catalog_run("UPDATE managed_internal.outbox"
				   " SET statement = fallback, fallback = NULL WHERE id = $1",
				   mm_arg_int64(id));
}

bool
mm_outbox_others_wait(const char *target, const char *role)
{
	return mm_catalog_run(
			   "SELECT id FROM managed_internal.outbox"
			   " WHERE target = $1 AND state = 'pending' AND queued_by <> $2 LIMIT 1",
			   mm_arg_text(target), mm_arg_text(role)) != NIL;
}

void
mm_outbox_succeed(int id, const char *destination)
{
	mm_catalog_run("UPDATE managed_internal.outbox"
				   " SET state = 'succeeded', destination = $2, error = NULL,"
				   "  finished_at = clock_timestamp()"
				   " WHERE id = $1",
				   mm_arg_int64(id), mm_arg_text(destination));
}

void
mm_outbox_fail(const char *target, int id, const char *error)
{
	mm_catalog_run("UPDATE managed_internal.outbox"
				   " SET state = 'failed', error = $2, attempts = greatest(attempts, 1),"
				   "  finished_at = clock_timestamp()"
				   " WHERE id = $1",
				   mm_arg_int64(id), mm_arg_text(error));
	cancel_dependants(target, id);
}

OutboxEntry *
mm_outbox_take_failure(const char *target, TimestampTz since)
{
	List *rows = mm_catalog_run(
		"WITH taken AS ("
		" UPDATE managed_internal.outbox SET reported = true"
		" WHERE target = $1 AND state = 'failed' AND NOT reported RETURNING *)"
		" SELECT * FROM taken WHERE finished_at >= least($2,"
		"  (SELECT max(queued_at) FROM managed_internal.outbox WHERE target = $1))"
		" ORDER BY id LIMIT 1",
		mm_arg_text(target), mm_arg_timestamp(since));

	return rows == NIL ? NULL : read_entry(linitial(rows));
}

/*
 * Once an object has been dropped, the entry of the drop is pruned together with the
 * object's earlier ones.  Left alone, those would say that it still exists.
 */
void
mm_outbox_prune(const char *target)
{
	mm_catalog_run("DELETE FROM managed_internal.outbox o"
				   " WHERE target = $1 AND state <> 'pending'"
				   "  AND id <= (SELECT id FROM managed_internal.outbox WHERE target = $1"
				   "   ORDER BY id DESC OFFSET $2 LIMIT 1)"
				   "  AND id NOT IN (SELECT unnest(needs) FROM managed_internal.outbox"
				   "   WHERE target = $1 AND state = 'pending')"
				   "  AND id NOT IN (SELECT id FROM ("
				   "   SELECT max(id) AS id, max(max(id) FILTER (WHERE effect = 'drop'))"
				   "    OVER (PARTITION BY destination, object) AS dropped"
				   "   FROM managed_internal.outbox"
				   "   WHERE target = $1 AND state = 'succeeded' AND effect <> 'none'"
				   "   GROUP BY destination, object, effect) latest"
				   "   WHERE id > coalesce(dropped, 0))",
				   mm_arg_text(target), mm_arg_int64(KEPT_ENTRIES));
}

List *
mm_outbox_due_targets(const char *identity)
{
	List *rows = mm_catalog_run(
		"SELECT s.target FROM managed_internal.senders s"
		" JOIN pg_foreign_server ON srvname = s.target,"
		" LATERAL (SELECT id, retry_at FROM managed_internal.outbox"
		"  WHERE target = s.target AND state = 'pending' ORDER BY id LIMIT 1) next"
		" WHERE s.identity = $1 AND (retry_at > clock_timestamp()) IS NOT TRUE"
		" ORDER BY next.id",
		mm_arg_text(identity));
	List *targets = NIL;

	foreach_item(Row, row, rows)
		targets = lappend(targets, mm_row_text(row, "target"));
	return targets;
}

List *
mm_outbox_full_tables(const char *identity)
{
	List *rows = mm_catalog_run(
		"SELECT last.*, s.definition AS in_force,"
		" (SELECT min(environment) FROM managed_internal.pointers"
		"  WHERE snapshot_id = s.id) AS pointed_from"
		" FROM managed_internal.senders JOIN pg_foreign_server ON srvname = target,"
		" LATERAL (SELECT * FROM managed_internal.demands"
		"  WHERE target = senders.target OFFSET 0) d"
		" JOIN managed_internal.snapshots s ON s.id = d.snapshot_id,"
		" LATERAL (SELECT * FROM managed_internal.outbox"
		"  WHERE (target, version, preview) = (s.target, s.version, false)"
		"   AND effect IN ('create', 'load') ORDER BY id DESC LIMIT 1) last"
		" WHERE identity = $1 AND s.kind = 'FULL' AND NOT s.preview AND NOT d.suspended"
		"  AND (last.state = 'succeeded' OR last.effect = 'load' AND last.state <> 'pending')"
		" ORDER BY s.depth",
		mm_arg_text(identity));
	List *tables = NIL;

	foreach_item(Row, row, rows)
	{
		FullTable *table = palloc(sizeof(FullTable));

		*table = (FullTable){mm_row_text(row, "target"), mm_row_text(row, "pointed_from"),
							 mm_row_jsonb(row, "in_force"), read_entry(row)};
		tables = lappend(tables, table);
	}
	return tables;
}

void
mm_outbox_set_sender(const char *target, const char *identity, bool replace)
{
	mm_catalog_run("INSERT INTO managed_internal.senders VALUES ($1, $2)"
				   " ON CONFLICT DO NOTHING",
				   mm_arg_text(target), mm_arg_text(identity));
	if (replace)
		mm_catalog_run(
			"UPDATE managed_internal.senders SET identity = $2 WHERE target = $1",
			mm_arg_text(target), mm_arg_text(identity));
}

/* Entries without a sender are those of a restore that is under way. */
bool
mm_outbox_is_paused(const char *target, const char *identity)
{
	List *rows = mm_catalog_run(
		"SELECT coalesce("
		" (SELECT identity <> $2 FROM managed_internal.senders WHERE target = $1),"
		" EXISTS (SELECT FROM managed_internal.outbox WHERE target = $1)) AS paused",
		mm_arg_text(target), mm_arg_text(identity));

	return mm_row_bool(linitial(rows), "paused");
}
