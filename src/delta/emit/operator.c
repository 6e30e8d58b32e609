/*
 * operator.c
 *		Writing operators as SQL.
 *
 * The deparser can write windows and sort keys only as parts of a Query.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "common/lists.h"
#include "delta/algebra/spelling.h"
#include "delta/emit/emit.h"

static void
emit_using(Emitter *emitter, const Key *key)
{
	Oid schema = GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace,
								 ObjectIdGetDatum(key->order));

	mm_emit(emitter, " USING OPERATOR(%s.%s) NULLS %s",
			quote_identifier(get_namespace_name(schema)), get_opname(key->order),
			key->nulls_first ? "FIRST" : "LAST");
}

static void
emit_keys(Emitter *emitter, const char *keyword, const Atom *atom, List *keys,
		  bool sorted)
{
	foreach_item(Key, key, keys)
	{
		Node *column = (Node *) mm_column_var(atom->rows, key->column);
		const char *direction = sorted ? mm_sort_direction(column, key) : "";

		mm_emit(emitter, "%s%s%s", item_index(key) == 0 ? keyword : ", ",
				mm_deparse(emitter, column), direction ? direction : "");
		if (direction == NULL)
			emit_using(emitter, key);
	}
}

static void
emit_frame_end(Emitter *emitter, int frame, bool is_end, const Node *offset)
{
	/* Each option for the end is the bit after its counterpart for the start. */
	int options = frame >> is_end;

	if (options & FRAMEOPTION_START_CURRENT_ROW)
		mm_emit(emitter, "CURRENT ROW");
	else
		mm_emit(emitter, "%s %s", offset ? mm_deparse(emitter, offset) : "UNBOUNDED",
				options & (FRAMEOPTION_START_UNBOUNDED_PRECEDING |
						   FRAMEOPTION_START_OFFSET_PRECEDING)
					? "PRECEDING"
					: "FOLLOWING");
}

static void
emit_frame(Emitter *emitter, int frame, const Node *start, const Node *end)
{
	mm_emit(emitter, " %s BETWEEN ",
			frame & FRAMEOPTION_ROWS	 ? "ROWS"
			: frame & FRAMEOPTION_GROUPS ? "GROUPS"
										 : "RANGE");
	emit_frame_end(emitter, frame, false, start);
	mm_emit(emitter, " AND ");
	emit_frame_end(emitter, frame, true, end);
	if (frame & FRAMEOPTION_EXCLUSION)
		mm_emit(emitter, " EXCLUDE %s",
				frame & FRAMEOPTION_EXCLUDE_GROUP  ? "GROUP"
				: frame & FRAMEOPTION_EXCLUDE_TIES ? "TIES"
												   : "CURRENT ROW");
}

static void
emit_window_call(Emitter *emitter, const Atom *atom, const WindowFunc *call)
{
	int index = (int) call->winref;
	const Window *window = list_nth(atom->windows, index);
	char *text =
		mm_deparse(emitter, makeFuncExpr(call->winfnoid, call->wintype, call->args,
										 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));

	mm_emit(emitter, "%.*s%s)", (int) strlen(text) - 1, text, call->winstar ? "*" : "");
	if (call->aggfilter != NULL)
		mm_emit(emitter, " FILTER (WHERE %s)", mm_deparse(emitter, call->aggfilter));
	mm_emit(emitter, " OVER (");
	emit_keys(emitter, "PARTITION BY ", atom, atom->keys, false);
	emit_keys(emitter, " ORDER BY ", atom, window->order, true);
	if (window->frame & FRAMEOPTION_NONDEFAULT)
		emit_frame(emitter, window->frame, list_nth(atom->bounds, 2 * index),
				   list_nth(atom->bounds, 2 * index + 1));
	mm_emit(emitter, ")");
}

static void
emit_values(Emitter *emitter, const Atom *atom)
{
	int count = 0;

	foreach_item(Node, value, atom->values)
	{
		if (!bms_is_member(item_index(value) + 1, atom->used) &&
			!mm_is_subquery_value(atom))
			continue;
		mm_emit(emitter, "%s", count++ > 0 ? ", " : " ");
		if (IsA(value, WindowFunc))
			emit_window_call(emitter, atom, (WindowFunc *) value);
		else
			mm_emit(emitter, "%s", mm_deparse(emitter, value));
		mm_emit(emitter, " AS c%d", item_index(value) + 1);
	}
}

void
mm_emit_group_by(Emitter *emitter, const Atom *atom)
{
	mm_emit_line(emitter);
	emit_keys(emitter, "GROUP BY ", atom, atom->keys, false);

	/* This makes it one row even if no aggregate is left. */
	if (atom->keys == NIL)
		mm_emit(emitter, "HAVING true");
}

static void
emit_limit(Emitter *emitter, const Atom *atom)
{
	const Node *count = linitial(atom->bounds);
	const Node *offset = lsecond(atom->bounds);

	if (offset != NULL)
		mm_emit(emitter, " OFFSET (%s)", mm_deparse(emitter, offset));
	if (count != NULL)
		mm_emit(emitter, " FETCH FIRST (%s) ROWS %s", mm_deparse(emitter, count),
				atom->with_ties ? "WITH TIES" : "ONLY");
}

void
mm_emit_operator(Emitter *emitter, const Atom *atom)
{
	bool is_value = atom->kind == ATOM_SCALAR || atom->kind == ATOM_ARRAY;
	bool passes_all = emitter->in_probe && mm_picks_rows(atom) &&
					  mm_has_inputs(unconstify(Atom *, atom));

	if (is_value)
	{
		mm_emit(emitter, "SELECT %s", atom->kind == ATOM_ARRAY ? "ARRAY" : "");
		mm_emit_open(emitter);
	}
	mm_emit(emitter, "SELECT");
	if (atom->kind == ATOM_FIRST && !passes_all)
	{
		emit_keys(emitter, " DISTINCT ON (", atom, atom->keys, false);
		mm_emit(emitter, ")%s", bms_is_empty(atom->used) ? " true" : "");
	}
	emit_values(emitter, atom);
	mm_emit_line(emitter);
	mm_emit(emitter, "FROM ");
	mm_emit_union(emitter, atom->rows);
	if (passes_all)
		return;

	if (atom->kind == ATOM_AGGREGATE)
		mm_emit_group_by(emitter, atom);
	emit_keys(emitter, " ORDER BY ", atom, atom->order, true);
	if (atom->kind == ATOM_LIMIT)
		emit_limit(emitter, atom);
	if (is_value)
	{
		mm_emit_close(emitter);
		mm_emit(emitter, " AS c1");
	}
}
