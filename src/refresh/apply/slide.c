/*
 * slide.c
 *		The sliding rule: replacing the stretches of a partition that changes affect.
 *
 * From the first change, a walk goes back over the rows that look at it, and then over a
 * margin of those that they look at in turn.  Forwards it does the same, takes in any
 * change that it meets, and goes on while running totals differ from those stored.  The
 * next change beyond that starts another stretch, whose margin therefore has no change.
 *
 * Every step is a whole group of peers, so that no tie is ever parted.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/lists.h"
#include "refresh/apply/running.h"
#include "refresh/apply/slide.h"
#include "refresh/apply/stretch.h"
#include "refresh/rows/cursor.h"

typedef struct Walker
{
	const Output *output;
	const Slide *slide;
	FmgrInfo *equalities; /* for the partition's keys */
	MemoryContext group_memory;
	Stretches *stretches;
	RunningTotals *totals;

	RowSet *changes;
	TupleTableSlot *change; /* the next */
	Cursor *ordered;
	Cursor *too_long;
	TupleTableSlot *stored; /* the next in the partition, or NULL */

	/* Copies of rows that mark places */
	TupleTableSlot *start; /* the stretch's first change */
	TupleTableSlot *group; /* the one being taken */
	TupleTableSlot *edge;  /* the outermost that is replaced, so far */
	TupleTableSlot *cause; /* the last that later rows must be replaced for seeing */
} Walker;

static void
mark(TupleTableSlot *copy, const TupleTableSlot *row)
{
	int columns = copy->tts_tupleDescriptor->natts;

	ExecClearTuple(copy);
	memcpy(copy->tts_values, row->tts_values, sizeof(Datum) * columns);
	memcpy(copy->tts_isnull, row->tts_isnull, columns);
	ExecMaterializeSlot(ExecStoreVirtualTuple(copy));
}

static int
key_column(const Walker *walker, int part)
{
	return ((Key *) list_nth(walker->output->stage->keys, part))->column - 1;
}

static Oid
collation_of(const Walker *walker, int column)
{
	return TupleDescAttr(walker->output->desc, column)->attcollation;
}

static bool
is_in_partition(const Walker *walker, const TupleTableSlot *row)
{
	const TupleTableSlot *start = walker->start;

	if (TupIsNull(row))
		return false;
	for (int part = 0; part < walker->slide->partition_keys; part++)
	{
		int column = key_column(walker, part);

		if (row->tts_isnull[column] != start->tts_isnull[column] ||
			(!row->tts_isnull[column] &&
			 !DatumGetBool(FunctionCall2Coll(
				 &walker->equalities[part], collation_of(walker, column),
				 row->tts_values[column], start->tts_values[column]))))
			return false;
	}
	return true;
}

/* Partitions can share a hash. */
static void
advance(Walker *walker, Cursor *cursor)
{
	do
		walker->stored = mm_cursor_next(cursor);
	while (walker->stored != NULL && !is_in_partition(walker, walker->stored));
}

static void
seek(Walker *walker, Cursor *cursor, CursorMove move)
{
	mm_cursor_seek(cursor, walker->start, move);
	advance(walker, cursor);
}

static bool
is_in_group(const Walker *walker, const TupleTableSlot *row)
{
	return is_in_partition(walker, row) &&
		   mm_cursor_compare(walker->ordered, row, walker->group) == 0;
}

/* Whether a function in one row looks at another, which is so many groups away. */
static bool
sees(const Walker *walker, const TupleTableSlot *viewer, const Reach *reach,
	 const TupleTableSlot *seen, int64 groups)
{
	int column = key_column(walker, walker->slide->partition_keys);
	bool is_less = (reach == &walker->slide->before) != walker->slide->descending;

	if (groups <= reach->groups)
		return true;
	if (viewer->tts_isnull[column] || seen->tts_isnull[column])
		return false;
	foreach_item(RangeReach, range, reach->ranges)
		if (DatumGetBool(OidFunctionCall5Coll(
				range->in_range, collation_of(walker, column), seen->tts_values[column],
				viewer->tts_values[column], range->offset->constvalue,
				BoolGetDatum(is_less), BoolGetDatum(!is_less))))
			return true;
	return false;
}

static void
walk_back(Walker *walker)
{
	const Slide *slide = walker->slide;
	WindowRole role = ROW_REPLACED;
	int64 groups = 1;

	seek(walker, walker->ordered, CURSOR_BEFORE);
	mm_running_resume(walker->totals, walker->stored);
	mark(walker->edge, walker->start);
	for (; walker->stored != NULL; groups++)
	{
		MemoryContextReset(walker->group_memory);
		mark(walker->group, walker->stored);
		if (role == ROW_REPLACED &&
			!sees(walker, walker->group, &slide->after, walker->start, groups))
		{
			role = ROW_MARGIN;
			groups = 1;
		}
		if (role == ROW_REPLACED)
			mark(walker->edge, walker->group);
		else if (!sees(walker, walker->edge, &slide->before, walker->group, groups))
			break;
		for (; is_in_group(walker, walker->stored); advance(walker, walker->ordered))
			mm_stretch_keep(walker->stretches, walker->stored, role);
	}
	if (walker->stored != NULL && slide->running != NIL)
		mm_stretch_keep(walker->stretches, walker->stored, ROW_SEED);
}

/* Marks the next that has a stored row or a change.  False at the partition's end. */
static bool
next_group(Walker *walker)
{
	bool has_change;

	MemoryContextReset(walker->group_memory);
	has_change = is_in_partition(walker, walker->change);
	if (walker->stored != NULL &&
		(!has_change ||
		 mm_cursor_compare(walker->ordered, walker->stored, walker->change) <= 0))
		mark(walker->group, walker->stored);
	else if (has_change)
		mark(walker->group, walker->change);
	return has_change || walker->stored != NULL;
}

/* Returns whether the group has a change, or other running totals than it had. */
static bool
replace_group(Walker *walker)
{
	bool has_change = is_in_group(walker, walker->change);

	mm_stretch_replace_held(walker->stretches);
	for (; is_in_group(walker, walker->stored); advance(walker, walker->ordered))
		if (has_change)
			mm_stretch_net_stored(walker->stretches, walker->stored);
		else
		{
			mm_stretch_keep(walker->stretches, walker->stored, ROW_REPLACED);
			mm_running_add(walker->stored->tts_values, walker->stored->tts_isnull,
						   walker->totals);
		}
	for (; is_in_group(walker, walker->change);
		 mm_rows_next(walker->changes, walker->change))
		mm_stretch_net_change(walker->stretches, walker->change);
	if (has_change)
		mm_stretch_replace_netted(walker->stretches, mm_running_add, walker->totals);
	mm_running_end_group(walker->totals);
	return has_change || !mm_running_agree(walker->totals, walker->group);
}

static void
hold_group(Walker *walker)
{
	mm_running_resume(walker->totals, walker->group);
	for (; is_in_group(walker, walker->stored); advance(walker, walker->ordered))
		mm_stretch_hold(walker->stretches, walker->stored);
}

/*
 * The seed of the next stretch must have the right totals.  So after a group whose totals
 * may differ, the next is replaced too, and the reach is counted from there.
 */
static void
walk_forward(Walker *walker)
{
	const Slide *slide = walker->slide;
	bool is_carried = true;
	int64 since_cause = 0;
	int64 since_edge = 0;

	seek(walker, walker->ordered, CURSOR_FROM);
	while (next_group(walker))
	{
		bool is_affected = is_carried || sees(walker, walker->group, &slide->before,
											  walker->cause, ++since_cause);
		bool differs;

		if (!is_affected &&
			!sees(walker, walker->edge, &slide->after, walker->group, ++since_edge))
			break;
		if (!is_affected && !is_in_group(walker, walker->change))
		{
			hold_group(walker);
			continue;
		}
		differs = replace_group(walker);
		mark(walker->edge, walker->group);
		since_edge = 0;
		if (differs || is_carried)
		{
			mark(walker->cause, walker->group);
			since_cause = 0;
		}
		is_carried = differs && slide->running != NIL;
	}
}

/* A row that is too long for the ordered index could belong anywhere in its partition. */
static bool
replace_unordered_partition(Walker *walker)
{
	if (walker->too_long == NULL)
		return false;
	seek(walker, walker->too_long, CURSOR_ALL);
	if (walker->stored == NULL)
		return false;
	for (; walker->stored != NULL; advance(walker, walker->too_long))
		mm_stretch_net_stored(walker->stretches, walker->stored);
	for (seek(walker, walker->ordered, CURSOR_ALL); walker->stored != NULL;
		 advance(walker, walker->ordered))
		mm_stretch_net_stored(walker->stretches, walker->stored);
	for (; is_in_partition(walker, walker->change);
		 mm_rows_next(walker->changes, walker->change))
		mm_stretch_net_change(walker->stretches, walker->change);
	mm_stretch_replace_netted(walker->stretches, NULL, NULL);
	return true;
}

static void
walk_changes(Walker *walker)
{
	MemoryContext caller = MemoryContextSwitchTo(walker->group_memory);

	while (!TupIsNull(walker->change))
	{
		MemoryContextReset(walker->group_memory);
		mark(walker->start, walker->change);
		if (!replace_unordered_partition(walker))
		{
			walk_back(walker);
			walk_forward(walker);
		}
		mm_stretch_end(walker->stretches);
	}
	MemoryContextSwitchTo(caller);
}

static Cursor *
open_cursor(const Output *output, const Lookup *lookup)
{
	Oid index = lookup ? mm_lookup_index(lookup, output->relid) : InvalidOid;

	if (lookup != NULL && !OidIsValid(index))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("table \"%s\" has lost the index on its order",
							   get_rel_name(output->relid))));
	return lookup ? mm_cursor_open(output->relid, index) : NULL;
}

static Walker
begin_walking(Output *output)
{
	const Slide *slide = output->stage->slide;
	TupleDesc desc = mm_describe_columns(output->stage->stored);
	Walker walker = {
		.output = output,
		.slide = slide,
		.equalities = palloc(sizeof(FmgrInfo) * slide->partition_keys),
		.group_memory =
			AllocSetContextCreate(CurrentMemoryContext, "peers", ALLOCSET_DEFAULT_SIZES),
		.stretches = mm_stretches_begin(output),
		.totals = mm_running_begin(output),
		.changes = mm_weighted_rows_create(output->stage->stored),
		.ordered = open_cursor(output, slide->ordered),
		.too_long = open_cursor(output, slide->too_long),
		.start = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual),
		.group = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual),
		.edge = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual),
		.cause = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual),
	};

	foreach_item(Key, key, list_copy_head(output->stage->keys, slide->partition_keys))
		fmgr_info(get_opcode(key->equality), &walker.equalities[item_index(key)]);
	return walker;
}

static void
keep_change(Datum *values, bool *nulls, void *changes)
{
	mm_rows_add(changes, values, nulls);
}

void
mm_apply_sliding(Output *output, const char *sql, QueryEnvironment *environment)
{
	Walker walker = begin_walking(output);

	mm_output_compute(
		output, sql, environment,
		&(Consumer){output->desc, output->columns, keep_change, walker.changes});
	walker.change = mm_rows_first(walker.changes);
	walk_changes(&walker);
	mm_cursor_close(walker.ordered);
	if (walker.too_long != NULL)
		mm_cursor_close(walker.too_long);
	mm_rows_free(walker.changes);
	MemoryContextDelete(walker.group_memory);
	mm_stretches_finish(walker.stretches, environment);
}
