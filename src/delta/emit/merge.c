/*
 * merge.c
 *		Running totals: merging the change to each group with what is stored.
 *
 * From the inside out, the query has "d", the totals of the changed rows by
 * group; "s", the stored row; their merger, under the name of the aggregate;
 * and the stage's usual outputs over that.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "common/lists.h"
#include "common/names.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/emit/ordered.h"

/* One column of the aggregate that the stage stores. */
typedef struct Total
{
	int column;
	TotalKind kind;
	Node *value;
	char *stored; /* as SQL */
} Total;

static List *
stored_totals(const Stage *stage)
{
	List *totals = NIL;

	foreach_item(Node, value, mm_stage_operator(stage)->values)
	{
		int position = list_nth_int(stage->totals->positions, item_index(value));
		Total *total = palloc(sizeof(Total));

		if (position == 0)
			continue;
		*total = (Total){
			item_index(value) + 1, list_nth_int(stage->totals->kinds, item_index(value)),
			value,
			psprintf("s.%s",
					 quote_identifier(
						 ((Column *) list_nth(stage->stored, position - 1))->name))};
		totals = lappend(totals, total);
	}
	return totals;
}

static char *
compare(const char *left, Oid comparison, const char *right, const Node *like)
{
	StringInfoData sql;

	initStringInfo(&sql);
	generate_operator_clause(&sql, left, exprType(like), comparison, right,
							 exprType(like));
	return sql.data;
}

/* The aggregate over the rows whose weight passes a test, if one is given. */
static char *
aggregate_of(Emitter *emitter, const Aggref *original, const char *call, const char *test)
{
	Aggref bare = *original;
	List *conditions = NIL;

	bare.aggfilter = NULL;
	if (test != NULL)
		conditions = list_make1(psprintf(WEIGHT_COLUMN " %s", test));
	if (original->aggfilter != NULL)
		conditions = lappend(conditions, mm_deparse(emitter, original->aggfilter));
	call = call ? call : mm_deparse(emitter, &bare);
	return conditions == NIL ? pstrdup(call)
							 : psprintf("%s FILTER (WHERE %s)", call,
										mm_names_join(conditions, " AND "));
}

/* Column "c1" has the inserted rows or the net change, and "r1" the removed ones. */
static void
emit_total_of_change(Emitter *emitter, const Total *total)
{
	const Aggref *call = (Aggref *) total->value;

	if (total->kind == TOTAL_KEY)
		mm_emit(emitter, "%s", mm_deparse(emitter, total->value));
	else if (total->kind == TOTAL_COUNT)
		mm_emit(emitter, "%s",
				aggregate_of(emitter, call, "pg_catalog.sum(" WEIGHT_COLUMN ")", NULL));
	else if (total->kind == TOTAL_TALLY)
		mm_emit(emitter, "%s",
				aggregate_of(
					emitter, call,
					psprintf(INTERNAL_SCHEMA ".tally(%s, " WEIGHT_COLUMN ")",
							 mm_deparse(emitter,
										linitial_node(TargetEntry, call->args)->expr)),
					NULL));
	else
		mm_emit(emitter, "%s AS r%d, %s", aggregate_of(emitter, call, NULL, "< 0"),
				total->column, aggregate_of(emitter, call, NULL, "> 0"));
	mm_emit(emitter, " AS c%d", total->column);
}

static void
emit_change_by_group(Emitter *emitter, const Atom *atom, List *totals,
					 const Bitmapset *changed)
{
	mm_emit_open(emitter);
	mm_emit(emitter, "SELECT");
	foreach_item(Total, total, totals)
	{
		mm_emit(emitter, "%s", item_index(total) > 0 ? ", " : " ");
		emit_total_of_change(emitter, total);
	}
	mm_emit_line(emitter);
	mm_emit(emitter, "FROM ");
	mm_emit_open(emitter);
	mm_emit_change(emitter, atom->rows->arms, atom->rows->columns, atom->rows->used,
				   changed);
	mm_emit_close(emitter);
	mm_emit(emitter, " t%d", atom->rows->id);
	mm_emit_group_by(emitter, atom);
	mm_emit_close(emitter);
}

/* A call takes only so many arguments, so a long key is hashed in pieces. */
static char *
key_hash(List *keys)
{
	char *hash = "0";

	for (int done = 0; done < list_length(keys); done += FUNC_MAX_ARGS - 1)
	{
		char *piece = mm_names_join(
			list_truncate(list_copy_tail(keys, done), FUNC_MAX_ARGS - 1), ", ");

		hash = done == 0 ? psprintf(INTERNAL_SCHEMA ".key_hash(%s)", piece)
						 : psprintf(INTERNAL_SCHEMA ".key_hash_on(%s, %s)", hash, piece);
	}
	return hash;
}

/* OFFSET 0 makes it a lookup for each group, whatever the statistics say. */
static void
emit_stored_row(Emitter *emitter, const Stage *stage, List *totals)
{
	List *keys = NIL;

	mm_emit_open(emitter);
	mm_emit(emitter, "SELECT s.ctid, s.* FROM %s s", stage->result->table);
	foreach_item(Var, key, stage->key_values)
		keys = lappend(keys, psprintf("d.c%d", key->varattno));
	mm_emit_line(emitter);
	mm_emit(emitter, "WHERE s." KEY_COLUMN " = %s", key_hash(keys));
	foreach_item(Total, total, totals)
	{
		char *changed = psprintf("d.c%d", total->column);

		if (total->kind != TOTAL_KEY)
			continue;
		mm_emit_line(emitter);
		mm_emit(emitter, "  AND coalesce(%s, pg_catalog.num_nulls(%s, %s) = 2)",
				compare(total->stored, mm_type_equality(exprType(total->value)), changed,
						total->value),
				total->stored, changed);
	}
	if (!emitter->may_scan)
		mm_emit(emitter, " OFFSET 0");
	mm_emit_close(emitter);
}

static char *
merged(const Total *total)
{
	char *change = psprintf("d.c%d", total->column);

	switch (total->kind)
	{
		case TOTAL_KEY:
			return psprintf("coalesce(%s, %s)", total->stored, change);
		case TOTAL_COUNT:
			return psprintf("coalesce(%s, 0) + coalesce(%s, 0)", total->stored, change);
		case TOTAL_SUM:
			return psprintf(
				"coalesce(%s, '0') + coalesce(%s, '0') - coalesce(d.r%d, '0')",
				total->stored, change, total->column);
		case TOTAL_FLOATS:
		case TOTAL_SPELLINGS:
			return psprintf(INTERNAL_SCHEMA ".%s_merge(%s, %s, d.r%d)",
							total->kind == TOTAL_FLOATS ? "float" : "spellings",
							total->stored, change, total->column);
		case TOTAL_TALLY:
			return psprintf(INTERNAL_SCHEMA ".tally_merge(%s, %s)", total->stored,
							change);
		default:
			return psprintf("CASE WHEN %s THEN %s ELSE coalesce(%s, %s) END",
							compare(change, mm_extreme_operator((Aggref *) total->value),
									total->stored, total->value),
							change, total->stored, change);
	}
}

/*
 * If a removed value equals the stored min or max, it may have been the only such
 * row.  So the extreme is known to remain only if it beats all that was removed.
 */
static char *
may_have_left(const Total *total, const char *extreme, const char *removed)
{
	return psprintf("(pg_catalog.num_nulls(%s) = 0 AND (%s) IS NOT TRUE)", removed,
					compare(extreme, mm_extreme_operator((Aggref *) total->value),
							removed, total->value));
}

/* Where an index finds the next, what was removed leaves no doubt. */
static void
emit_merged_extreme(Emitter *emitter, const Stage *stage, const Total *total)
{
	char *removed = psprintf("d.r%d", total->column);
	List *keys = NIL;
	char *applies;
	char *sought;

	foreach_item(Var, key, stage->key_values)
		keys = lappend(keys, psprintf("d.c%d", key->varattno));
	sought = mm_sought_extreme(emitter, stage, (Aggref *) total->value, keys, &applies);
	if (sought == NULL)
		mm_emit(emitter, ", %s AS c%d, %s", merged(total), total->column, removed);
	else
		mm_emit(emitter,
				", CASE WHEN %s AND %s THEN %s ELSE %s END AS c%d,"
				" CASE WHEN NOT (%s) THEN %s END AS r%d",
				applies, may_have_left(total, merged(total), removed), sought,
				merged(total), total->column, applies, removed, total->column);
}

static void
emit_merger(Emitter *emitter, const Stage *stage, List *totals, const Bitmapset *changed)
{
	mm_emit_open(emitter);
	mm_emit(emitter, "SELECT s.ctid AS place");
	foreach_item(Total, total, totals)
		if (total->kind == TOTAL_EXTREME)
			emit_merged_extreme(emitter, stage, total);
		else
			mm_emit(emitter, ", %s AS c%d", merged(total), total->column);
	mm_emit_line(emitter);
	mm_emit(emitter, "FROM ");
	emit_change_by_group(emitter, mm_stage_operator(stage), totals, changed);
	mm_emit(emitter, " d");
	mm_emit_line(emitter);
	mm_emit(emitter, "LEFT JOIN LATERAL ");
	emit_stored_row(emitter, stage, totals);
	mm_emit(emitter, " s ON true OFFSET 0");
	mm_emit_close(emitter);
}

static char *
verdict(Emitter *emitter, const Stage *stage, List *totals)
{
	const Totals *layout = stage->totals;
	int id = mm_stage_operator(stage)->id;
	List *doubts = NIL;
	char *unless_empty;

	foreach_item(Total, total, totals)
		if (total->kind == TOTAL_EXTREME)
			doubts = lappend(doubts,
							 may_have_left(total, psprintf("t%d.c%d", id, total->column),
										   psprintf("t%d.r%d", id, total->column)));
	if (layout->images > 0)
		doubts = lappend(doubts,
						 psprintf("NOT " INTERNAL_SCHEMA ".has_spelling(t%d.c%d, %s)", id,
								  layout->images, mm_deparse(emitter, layout->image)));
	unless_empty = psprintf("WHEN %s THEN %d ELSE %d",
							doubts == NIL ? "false" : mm_names_join(doubts, " OR "),
							GROUP_NEEDS_RECOMPUTING, GROUP_STANDS);
	if (layout->size == 0)
		return psprintf("CASE %s END", unless_empty);
	return psprintf("CASE WHEN t%d.c%d = 0 THEN %d %s END", id, layout->size,
					GROUP_IS_EMPTY, unless_empty);
}

/*
 * An output such as sum / count could fail for a group that is empty or must be
 * recomputed, so outputs are evaluated only for a group that stands.
 */
void
mm_emit_merge(Emitter *emitter, const Stage *stage, const Bitmapset *changed)
{
	List *totals = stored_totals(stage);
	int id = mm_stage_operator(stage)->id;

	mm_emit(emitter, "SELECT ");
	foreach_item(Node, output, ((Term *) linitial(stage->arms))->outputs)
		if (IsA(output, Var))
			mm_emit(emitter, "%s, ", mm_deparse(emitter, output));
		else
			mm_emit(emitter, "CASE WHEN verdict = %d THEN %s END, ", GROUP_STANDS,
					mm_deparse(emitter, output));
	mm_emit(emitter, "place, verdict");
	mm_emit_line(emitter);
	mm_emit(emitter, "FROM ");
	emit_merger(emitter, stage, totals, changed);
	mm_emit(emitter, " t%d", id);
	mm_emit_line(emitter);
	mm_emit(emitter, "CROSS JOIN LATERAL (SELECT %s AS verdict) v",
			verdict(emitter, stage, totals));
}
