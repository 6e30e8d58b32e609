/*
 * bookmark.c
 *		The values near a percentile, found from where it last was.
 *
 * The changes say how many rows now lie below the stored value, and how many there are
 * in all.  The percentile can have moved by no more values than rows came and went, so
 * only that many are read on either side.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"

#include "common/lists.h"
#include "common/names.h"
#include "delta/algebra/nodes.h"
#include "delta/emit/ordered.h"

typedef struct Search
{
	Emitter *emitter;
	const Stage *stage;
	const Bookmark *bookmark;
	const Atom *window;
	const Term *counts; /* the window's only arm, restricted to an affected key */
	const Bitmapset *null_keys;
} Search;

static int
counted(const Search *search, CountedColumn column)
{
	return list_length(search->window->keys) + 1 + column;
}

static Node *
counted_value(const Search *search)
{
	return list_nth(search->counts->outputs, counted(search, COUNTED_VALUE) - 1);
}

static Node *
comes_before(const Search *search, Node *one, Node *other)
{
	return mm_comparison(((Key *) linitial(search->stage->leading->order))->order, one,
						 other);
}

static List *
deparse_all(const Emitter *emitter, List *expressions)
{
	List *texts = NIL;

	foreach_item(Node, expression, expressions)
		texts = lappend(texts, mm_deparse(emitter, expression));
	return texts;
}

static void
emit_stored_row(const Search *search, List *affected)
{
	Emitter *emitter = search->emitter;
	const Atom *table = search->bookmark->table;
	List *keys = NIL;

	foreach_item(Key, key, search->stage->keys)
		keys = lappend(keys, mm_column_var(table, key->column));
	mm_emit(emitter, "(SELECT * FROM %s t%d WHERE " KEY_COLUMN " = %s",
			table->input->table, table->id,
			keys == NIL ? "0"
						: psprintf(INTERNAL_SCHEMA ".key_hash(%s)",
								   mm_names_join(affected, ", ")));
	foreach_item(Node, qual, mm_key_restrictions(search->stage, keys, search->null_keys))
		mm_emit(emitter, " AND %s", mm_deparse(emitter, qual));
	mm_emit(emitter, " OFFSET 0) t%d", table->id);
}

static void
emit_moved_count(const Search *search, BookmarkColumn column, Node *condition)
{
	Emitter *emitter = search->emitter;

	mm_emit(emitter,
			", (coalesce(%s, 0) + coalesce(pg_catalog.sum(" WEIGHT_COLUMN
			" * %s) FILTER (WHERE %s), 0))::pg_catalog.int8 AS m%d",
			mm_deparse(emitter, list_nth(search->bookmark->stored, column)),
			mm_deparse(emitter, list_nth(search->counts->outputs,
										 counted(search, COUNTED_ROWS) - 1)),
			condition ? mm_deparse(emitter, condition) : "true", column + 1);
}

/* Each affected key, under its usual name, with its bookmark as the changes leave it. */
static void
emit_moved_bookmarks(const Search *search)
{
	Emitter *emitter = search->emitter;
	const Atom *reader = linitial(search->counts->atoms);
	int id = search->stage->affected->id;
	List *affected = deparse_all(emitter, mm_column_vars(search->stage->affected));
	Node *mark = list_nth(search->bookmark->stored, BOOKMARK_VALUE);

	mm_emit_open(emitter);
	mm_emit(emitter, "SELECT %s",
			mm_names_join(lappend(list_copy(affected),
								  psprintf("%s AS m1", mm_deparse(emitter, mark))),
						  ", "));
	emit_moved_count(search, BOOKMARK_BELOW,
					 comes_before(search, counted_value(search), mark));
	emit_moved_count(search, BOOKMARK_THROUGH,
					 negate_clause(comes_before(search, mark, counted_value(search))));
	emit_moved_count(search, BOOKMARK_SIZE, NULL);
	mm_emit_line(emitter);
	mm_emit(emitter, "FROM " AFFECTED_KEYS " t%d LEFT JOIN LATERAL ", id);
	emit_stored_row(search, affected);
	mm_emit_line(emitter);
	mm_emit(emitter, "ON true JOIN %s t%d ON true", reader->input->changes, reader->id);
	foreach_item(Node, qual, search->counts->quals)
		mm_emit(emitter, " AND %s", mm_deparse(emitter, qual));
	mm_emit_line(emitter);
	mm_emit(
		emitter, "GROUP BY %s",
		mm_names_join(
			list_concat(affected, deparse_all(emitter, search->bookmark->stored)), ", "));
	mm_emit_close(emitter);
	mm_emit(emitter, " t%d", id);
	mm_emit_line(emitter);
	mm_emit(emitter, "CROSS JOIN LATERAL (SELECT m1, m2, m3, m4) t%d (c1, c2, c3, c4)",
			search->bookmark->moved->id);
}

static void
emit_values(const Search *search, const Seek *seek, Node *condition, bool backward,
			const char *count)
{
	const Term *counts = search->counts;

	mm_emit_first_rows(
		search->emitter,
		&(FirstRows){.term = mm_term(counts->atoms,
									 lappend(list_copy(counts->quals), condition),
									 counts->outputs),
					 .columns = search->window->rows->columns,
					 .used = bms_add_range(NULL, 1, counted(search, COUNTED_ROWS)),
					 .seek = seek,
					 .order = seek->order,
					 .backward = backward,
					 .count = count});
}

/* Upwards, the bookmark's own value comes first, and interpolation needs one more. */
static void
emit_values_near(const Search *search, const Seek *seek)
{
	Emitter *emitter = search->emitter;
	List *moved = mm_column_vars(search->bookmark->moved);
	Node *mark = list_nth(moved, BOOKMARK_VALUE);
	Node *is_below = comes_before(search, counted_value(search), mark);
	char *position = mm_deparse(emitter, search->bookmark->position);

	emit_values(search, seek, is_below, true,
				psprintf("greatest(%s - %s, 0)",
						 mm_deparse(emitter, list_nth(moved, BOOKMARK_BELOW)), position));
	mm_emit_union_all(emitter);
	emit_values(search, seek, negate_clause(is_below), false,
				psprintf("greatest(%s - %s + 2, 1) + 1", position,
						 mm_deparse(emitter, list_nth(moved, BOOKMARK_THROUGH))));
	mm_emit_union_all(emitter);
	emit_values(search, seek, mm_null_test(mark, IS_NULL), false,
				psprintf("%s + 2", position));
}

void
mm_emit_near_bookmark(Emitter *emitter, const Stage *stage, const Term *counts,
					  const Seek *seek, const Bitmapset *null_keys)
{
	const Atom *window = mm_stage_operator(stage);
	Search search = {emitter, stage, stage->bookmark, window, counts, null_keys};
	List *rows = mm_column_vars(window->rows);
	List *moved = mm_column_vars(stage->bookmark->moved);
	Node *is_below =
		comes_before(&search, list_nth(rows, counted(&search, COUNTED_VALUE) - 1),
					 list_nth(moved, BOOKMARK_VALUE));
	Node *passed = mm_when(is_below, list_nth(rows, counted(&search, COUNTED_ROWS) - 1));

	(void) mm_emit_select(
		emitter,
		list_concat(list_copy_head(rows, counted(&search, COUNTED_ROWS)),
					list_make3(list_nth(moved, BOOKMARK_BELOW),
							   mm_coalesce(passed, mm_int8_constant(0)),
							   list_nth(moved, BOOKMARK_SIZE))),
		window->rows->columns, NULL, true);
	mm_emit_line(emitter);
	mm_emit(emitter, "FROM ");
	emit_moved_bookmarks(&search);
	mm_emit_line(emitter);
	mm_emit(emitter, "CROSS JOIN LATERAL (");
	emit_values_near(&search, seek);
	mm_emit(emitter, ") t%d", window->rows->id);
}
