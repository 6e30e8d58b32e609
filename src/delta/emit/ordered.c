/*
 * ordered.c
 *		The SQL that reads a group along its order: its first rows, the extreme
 *		that replaces one that left, and the changes of a sliding stage.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "common/lists.h"
#include "common/names.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/emit/ordered.h"

/* Each way in which the keys can be NULL takes a subquery of its own. */
#define MAX_NULLABLE_KEYS 2

static Term *
with_quals(const Term *term, List *quals)
{
	return mm_term(term->atoms, list_concat_copy(term->quals, quals), term->outputs);
}

/* The planner does not know that IS NULL leaves one value, so the keys are sorted too. */
static char *
sort_list(Emitter *emitter, const FirstRows *first, bool with_directions)
{
	List *items = NIL;

	foreach_item(SortedValue, sorted, list_concat_copy(first->seek->keys, first->order))
		if (mm_expression_vars(sorted->value) != NIL)
			items =
				lappend(items, psprintf("%s%s", mm_deparse(emitter, sorted->value),
										with_directions
											? mm_sorted_direction(sorted, first->backward)
											: ""));
	return mm_names_join(items, ", ");
}

static void
emit_rows_in_first_groups(Emitter *emitter, const FirstRows *first, const Term *term)
{
	mm_emit(emitter, "SELECT coalesce(pg_catalog.sum(peers), 0) FROM ");
	mm_emit_open(emitter);
	mm_emit(emitter, "SELECT pg_catalog.count(*) AS peers");
	mm_emit_from_where(emitter, term);
	mm_emit_line(emitter);
	mm_emit(emitter, "GROUP BY %s ORDER BY %s LIMIT %s", sort_list(emitter, first, false),
			sort_list(emitter, first, true), first->count);
	mm_emit_close(emitter);
	mm_emit(emitter, " groups");
}

/* Bounded on both sides, the length is taken to select few rows, as it does. */
void
mm_emit_first_rows(Emitter *emitter, const FirstRows *first)
{
	Node *fits = mm_seek_fits(first->seek);
	Term *indexed = with_quals(first->term, fits ? list_make1(fits) : NIL);

	mm_emit_open(emitter);
	(void) mm_emit_select(emitter, indexed->outputs, first->columns, first->used, false);
	mm_emit_from_where(emitter, indexed);
	mm_emit_line(emitter);
	mm_emit(emitter, "ORDER BY %s FETCH FIRST ((", sort_list(emitter, first, true));
	if (first->counts_ties_once)
		emit_rows_in_first_groups(emitter, first, indexed);
	else
		mm_emit(emitter, "%s", first->count);
	mm_emit(emitter, ")) ROWS %s", first->with_ties ? "WITH TIES" : "ONLY");
	mm_emit_close(emitter);
	if (fits == NULL)
		return;
	mm_emit_union_all(emitter);
	(void) mm_emit_select(emitter, indexed->outputs, first->columns, first->used, false);
	mm_emit_from_where(
		emitter,
		with_quals(first->term,
				   list_make2(negate_clause(fits),
							  mm_comparison(Int8LessOperator, first->seek->longest,
											mm_int8_constant(PG_INT32_MAX)))));
}

Emitter
mm_emit_apart(const Emitter *emitter)
{
	Emitter apart = *emitter;

	initStringInfo(&apart.sql);
	apart.depth++;
	apart.instant = 0;
	return apart;
}

char *
mm_leading_rows(const Emitter *outer, const Stage *stage, const Bitmapset *null_keys)
{
	const Atom *atom = mm_stage_operator(stage);
	const Leading *leading = stage->leading;
	const Term *rows = linitial(atom->rows->arms);
	Seek *seek = mm_leading_seek(atom, leading);
	Emitter emitter = mm_emit_apart(outer);

	if (seek == NULL || !seek->has_index)
		return NULL;
	rows =
		with_quals(rows, mm_key_restrictions(stage, mm_arm_keys(atom, rows), null_keys));
	if (stage->bookmark != NULL)
	{
		mm_emit_near_bookmark(&emitter, stage, rows, seek, null_keys);
		return emitter.sql.data;
	}
	mm_emit(&emitter, "SELECT first.* FROM ");
	if (stage->keys != NIL)
		mm_emit(&emitter, AFFECTED_KEYS " t%d CROSS JOIN LATERAL ", stage->affected->id);
	mm_emit(&emitter, "(");
	mm_emit_first_rows(
		&emitter, &(FirstRows){.term = rows,
							   .columns = atom->rows->columns,
							   .used = atom->rows->used,
							   .seek = seek,
							   .order = mm_sorted_values(rows->outputs, leading->order),
							   .count = mm_deparse(&emitter, leading->count),
							   .with_ties = leading->with_ties,
							   .counts_ties_once = leading->counts_ties_once});
	mm_emit(&emitter, ") first");
	return emitter.sql.data;
}

/* An arm that is there for a DISTINCT aggregate has only NULLs for the others. */
static bool
has_no_value(const Term *found)
{
	Node *value = eval_const_expressions(NULL, linitial(found->outputs));

	return IsA(value, Const) && ((Const *) value)->constisnull;
}

/* False if some arm has no index for it. */
static bool
emit_extremes_of_arms(Emitter *emitter, const Stage *stage, const Aggref *call,
					  const Bitmapset *null_keys)
{
	const Atom *atom = mm_stage_operator(stage);
	int count = 0;

	foreach_item(Term, arm, atom->rows->arms)
	{
		Term *found;
		Seek *seek = mm_extreme_seek(atom, call, arm, &found);
		TypeCacheEntry *type = lookup_type_cache(exprType(linitial(found->outputs)),
												 TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
		bool is_greatest = mm_extreme_operator(call) == type->gt_opr;

		if (has_no_value(found))
			continue;
		if (seek == NULL || !seek->has_index ||
			(!is_greatest && mm_extreme_operator(call) != type->lt_opr))
			return false;
		if (count++ > 0)
			mm_emit_union_all(emitter);
		mm_emit_first_rows(
			emitter,
			&(FirstRows){
				.term = with_quals(
					found, mm_key_restrictions(stage, mm_arm_keys(atom, arm), null_keys)),
				.columns = mm_expression_columns(found->outputs),
				.used = bms_make_singleton(1),
				.seek = seek,
				.order = seek->order,
				.backward = is_greatest,
				.count = "1"});
	}
	return count > 0;
}

static bool
emit_extreme(Emitter *emitter, const Stage *stage, const Aggref *call, List *keys,
			 const Bitmapset *null_keys)
{
	List *selected = NIL;

	foreach_item(char, key, keys)
		selected = lappend(selected, psprintf("%s AS c%d", key, item_index(key) + 1));
	mm_emit(
		emitter, "(SELECT %s(first.c1) FROM (SELECT %s) t%d CROSS JOIN LATERAL (",
		quote_qualified_identifier(get_namespace_name(get_func_namespace(call->aggfnoid)),
								   get_func_name(call->aggfnoid)),
		mm_names_join(selected, ", "), stage->affected->id);
	if (!emit_extremes_of_arms(emitter, stage, call, null_keys))
		return false;
	mm_emit(emitter, ") first)");
	return true;
}

char *
mm_sought_extreme(const Emitter *outer, const Stage *stage, const Aggref *call,
				  List *keys, char **applies)
{
	Emitter emitter = mm_emit_apart(outer);
	bool allows_nulls = list_length(keys) <= MAX_NULLABLE_KEYS;
	int patterns = allows_nulls ? 1 << list_length(keys) : 1;
	List *none_null = NIL;

	foreach_item(char, key, keys)
		none_null = lappend(none_null, psprintf("pg_catalog.num_nulls(%s) = 0", key));
	*applies = allows_nulls ? "true" : mm_names_join(none_null, " AND ");
	mm_emit(&emitter, "CASE");
	for (int pattern = 0; pattern < patterns; pattern++)
	{
		Bitmapset *null_keys = NULL;

		mm_emit_line(&emitter);
		mm_emit(&emitter, "WHEN true");
		foreach_item(char, key, allows_nulls ? keys : NIL)
		{
			bool is_null = (pattern >> item_index(key)) & 1;

			mm_emit(&emitter, " AND pg_catalog.num_nulls(%s) = %d", key, is_null);
			null_keys = is_null ? bms_add_member(null_keys, item_index(key)) : null_keys;
		}
		mm_emit(&emitter, " THEN ");
		if (!emit_extreme(&emitter, stage, call, keys, null_keys))
			return NULL;
	}
	mm_emit(&emitter, " END");
	return emitter.sql.data;
}

void
mm_emit_sorted_change(Emitter *emitter, const Stage *stage, const Bitmapset *changed)
{
	const Atom *atom = mm_stage_operator(stage);
	const Slide *slide = stage->slide;
	List *rows = mm_column_vars(atom->rows);
	List *values = NIL;
	List *order = NIL;

	foreach_item(Var, stored, mm_column_vars(slide->table))
		values = lappend(values, mm_null_like((Node *) stored));
	for (int i = 0; i < list_length(slide->stored); i++)
		if (list_nth_int(slide->stored, i) > 0)
			lfirst(list_nth_cell(values, list_nth_int(slide->stored, i) - 1)) =
				list_nth(rows, i);
	foreach_item(Key, key, atom->keys)
		order = lappend(order, mm_deparse(emitter, list_nth(rows, key->column - 1)));
	foreach_item(SortedValue, sorted, mm_sorted_values(rows, slide->order))
		order = lappend(order, psprintf("%s%s", mm_deparse(emitter, sorted->value),
										mm_sorted_direction(sorted, false)));

	(void) mm_emit_select(emitter, values, stage->stored, NULL, true);
	mm_emit(emitter, ", " WEIGHT_COLUMN);
	mm_emit_line(emitter);
	mm_emit(emitter, "FROM ");
	mm_emit_open(emitter);
	mm_emit_change(emitter, atom->rows->arms, atom->rows->columns, atom->rows->used,
				   changed);
	mm_emit_close(emitter);
	mm_emit(emitter, " t%d ORDER BY %s", atom->rows->id, mm_names_join(order, ", "));
}
