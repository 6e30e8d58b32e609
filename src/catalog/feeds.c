/*
 * feeds.c
 *		Feeds and their cursors.
 */
#include "postgres.h"

#include "catalog/feeds.h"
#include "catalog/roles.h"
#include "catalog/statement.h"
#include "common/lists.h"

#define FEEDS "SELECT *, destination::oid AS relid FROM managed_internal.feed_states f"

static Feed *
read_feed(const Row *row)
{
	Feed *feed = palloc(sizeof(Feed));

	feed->id = (int) mm_row_int64(row, "id");
	feed->name = mm_row_text(row, "name");
	feed->model = mm_row_text(row, "model");
	feed->environment = mm_row_text(row, "environment");
	feed->role = mm_catalog_current_role(mm_row_text(row, "role"));
	feed->search_path = mm_row_text(row, "search_path");
	feed->destination = (Oid) mm_row_int64(row, "relid");
	feed->version_id = (int) mm_row_int64(row, "version_id");
	feed->position = mm_row_int64(row, "position");
	feed->queued_rows = mm_row_int64(row, "queued_rows");
	feed->queued_bytes = mm_row_int64(row, "queued_bytes");
	feed->read_position = mm_row_int64(row, "read_position");
	feed->starts_over = mm_row_bool(row, "starts_over");
	feed->pending_rows = mm_row_int64(row, "pending_rows");
	feed->pending_bytes = mm_row_int64(row, "pending_bytes");
	feed->storage = (Oid) mm_row_int64(row, "storage");
	feed->known_storage = (Oid) mm_row_int64(row, "known_storage");
	feed->retry_at = mm_row_timestamp(row, "retry_at");
	return feed;
}

static List *
read_feeds(List *rows)
{
	List *feeds = NIL;

	foreach_item(Row, row, rows)
		feeds = lappend(feeds, read_feed(row));
	return feeds;
}

Feed *
mm_catalog_feed(const char *name)
{
	List *rows = mm_catalog_run(FEEDS " WHERE name = $1", mm_arg_text(name));

	return rows == NIL ? NULL : read_feed(linitial(rows));
}

Feed *
mm_catalog_feed_into(Oid destination)
{
	List *rows = mm_catalog_run(FEEDS " WHERE destination = $1", mm_arg_oid(destination));

	return rows == NIL ? NULL : read_feed(linitial(rows));
}

/* Every refresh that writes asks, and most have none, so the cheapest question is first.
 */
List *
mm_catalog_version_feeds(int version_id)
{
	List *feeds = NIL;

	foreach_item(Row, row,
				 mm_catalog_run("SELECT name FROM managed_internal.feeds"
								" WHERE version_id = $1",
								mm_arg_int64(version_id)))
		feeds = lappend(feeds, mm_catalog_feed(mm_row_text(row, "name")));
	return feeds;
}

List *
mm_catalog_environment_feeds(const char *environment)
{
	return read_feeds(mm_catalog_run(FEEDS " WHERE environment = $1 ORDER BY id",
									 mm_arg_text(environment)));
}

/* A worker asks after every job, so here too the cheapest question is first. */
List *
mm_catalog_due_feeds(void)
{
	if (mm_catalog_run("SELECT FROM managed_internal.feeds"
					   " WHERE destination IS NOT NULL LIMIT 1") == NIL)
		return NIL;
	return read_feeds(mm_catalog_run(
		FEEDS
		" WHERE destination IS NOT NULL AND storage IS NOT NULL"
		" AND (read_position < position OR storage IS DISTINCT FROM known_storage)"
		" AND (SELECT data_timestamp FROM managed_internal.progress"
		"      WHERE ctid = (SELECT managed_internal.progress_place(f.version_id))) IS NOT NULL"
		" ORDER BY last_read_at NULLS FIRST"));
}

void
mm_catalog_add_feed(const Feed *feed)
{
	mm_catalog_follow_renames();
	mm_catalog_run(
		"WITH added AS ("
		"  INSERT INTO managed_internal.feeds"
		"    (name, model, environment, role, search_path, destination, version_id)"
		"  VALUES ($1, $2, $3, $4, $5, nullif($6, 0), $7) RETURNING id)"
		" INSERT INTO managed_internal.feed_cursors (feed_id) SELECT id FROM added",
		mm_arg_text(feed->name), mm_arg_text(feed->model), mm_arg_text(feed->environment),
		mm_arg_text(feed->role), mm_arg_text(feed->search_path),
		mm_arg_oid(feed->destination), mm_arg_int64(feed->version_id));
	mm_catalog_tidy_roles();
}

void
mm_catalog_delete_feed(int id)
{
	mm_catalog_run("WITH cursor AS"
				   "  (DELETE FROM managed_internal.feed_cursors WHERE feed_id = $1)"
				   " DELETE FROM managed_internal.feeds WHERE id = $1",
				   mm_arg_int64(id));
}

void
mm_catalog_move_feed(int id, int version_id)
{
	mm_catalog_run(
		"UPDATE managed_internal.feeds SET version_id = nullif($2, 0) WHERE id = $1",
		mm_arg_int64(id), mm_arg_int64(version_id));
}

void
mm_catalog_advance_feed(int id, int64 rows, int64 bytes)
{
	mm_catalog_run("UPDATE managed_internal.feeds SET position = position + 1,"
				   " queued_rows = queued_rows + $2, queued_bytes = queued_bytes + $3"
				   " WHERE id = $1",
				   mm_arg_int64(id), mm_arg_int64(rows), mm_arg_int64(bytes));
}

void
mm_catalog_restart_feed(int id, bool has_overrun)
{
	mm_catalog_run(
		"UPDATE managed_internal.feeds SET position = position + 1,"
		" restart_position = position + 1, queued_rows = 0, queued_bytes = 0,"
		" overrun_position = CASE WHEN $2 THEN position + 1 ELSE overrun_position END"
		" WHERE id = $1",
		mm_arg_int64(id), mm_arg_bool(has_overrun));
}

bool
mm_catalog_lock_cursor(int id, bool wait)
{
	return mm_catalog_run(wait ? "SELECT FROM managed_internal.feed_cursors"
								 " WHERE feed_id = $1 FOR UPDATE"
							   : "SELECT FROM managed_internal.feed_cursors"
								 " WHERE feed_id = $1 FOR UPDATE SKIP LOCKED",
						  mm_arg_int64(id)) != NIL;
}

void
mm_catalog_move_cursor(const Feed *feed)
{
	mm_catalog_run(
		"UPDATE managed_internal.feed_cursors SET position = $2, taken_rows = $3,"
		" taken_bytes = $4, last_read_at = clock_timestamp(), storage = nullif($5, 0),"
		" last_error = NULL, failing_from = NULL, retry_at = NULL WHERE feed_id = $1",
		mm_arg_int64(feed->id), mm_arg_int64(feed->position),
		mm_arg_int64(feed->queued_rows), mm_arg_int64(feed->queued_bytes),
		mm_arg_oid(feed->storage));
}

void
mm_catalog_record_setback(int id, const Setback *setback)
{
	mm_catalog_run("UPDATE managed_internal.feed_cursors SET last_error = $2,"
				   " failing_from = least(failing_from, $3), retry_at = $4,"
				   " storage = CASE WHEN NOT $5 THEN storage END WHERE feed_id = $1",
				   mm_arg_int64(id), mm_arg_text(setback->error),
				   mm_arg_timestamp(setback->failing_from),
				   mm_arg_timestamp(setback->retry_at),
				   mm_arg_bool(setback->distrusts_destination));
}
