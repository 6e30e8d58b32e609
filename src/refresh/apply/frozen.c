/*
 * frozen.c
 *		Keeping a refresh away from frozen rows.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/memutils.h"

#include "query/region.h"
#include "refresh/apply/frozen.h"
#include "store/store.h"

struct Freeze
{
	Region *closed; /* to computed rows; NULL for the first, which fill it */

	/* What both this version and the one before freeze, and that one's table */
	Region *inherited;
	Oid earlier_table;
};

typedef struct FrozenFlow
{
	const Freeze *freeze;
	const Consumer *consumer;
	Consumer filter;
	MemoryContext row_memory;
} FrozenFlow;

Freeze *
mm_freeze_begin(const Binding *binding, TimestampTz instant, bool is_new,
				const Legacy *legacy)
{
	List *columns = binding->resolution->analysis->columns;
	Freeze *freeze;

	if (binding->frozen == NULL)
		return NULL;
	freeze = palloc0(sizeof(Freeze));
	freeze->closed = is_new ? NULL : mm_region_at(binding->frozen, columns, instant);
	if (legacy == NULL ||
		!mm_same_columns(mm_store_visible_columns(legacy->table), columns))
		return freeze;
	freeze->earlier_table = legacy->table;
	freeze->inherited = mm_region_at(
		make_and_qual(binding->frozen, mm_region_predicate(legacy->model, columns)),
		columns, instant);
	if (is_new)
		freeze->closed = freeze->inherited;
	return freeze;
}

static void
filter_row(Datum *values, bool *nulls, void *arg)
{
	const FrozenFlow *flow = arg;

	if (!mm_region_contains(flow->freeze->closed, values, nulls))
		flow->consumer->callback(values, nulls, flow->consumer->arg);
}

const Consumer *
mm_freeze_filter(const Freeze *freeze, const Consumer *consumer)
{
	FrozenFlow *flow;

	if (freeze == NULL || freeze->closed == NULL)
		return consumer;
	flow = palloc(sizeof(FrozenFlow));
	*flow = (FrozenFlow){
		freeze, consumer, {consumer->desc, consumer->columns, filter_row, flow}};
	return &flow->filter;
}

static bool
inherit_row(TupleTableSlot *row, void *arg)
{
	const FrozenFlow *flow = arg;
	MemoryContext previous = MemoryContextSwitchTo(flow->row_memory);

	if (mm_region_contains(flow->freeze->inherited, row->tts_values, row->tts_isnull))
		flow->consumer->callback(row->tts_values, row->tts_isnull, flow->consumer->arg);
	MemoryContextSwitchTo(previous);
	MemoryContextReset(flow->row_memory);
	return true;
}

void
mm_freeze_inherit(const Freeze *freeze, const Consumer *consumer)
{
	FrozenFlow flow = {freeze, consumer};

	if (freeze == NULL || freeze->inherited == NULL)
		return;
	flow.row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
	mm_scan_table(freeze->earlier_table, inherit_row, &flow);
	MemoryContextDelete(flow.row_memory);
}

/*
 * After a rollback, the table lacks what was frozen while it stood idle.  So its own
 * frozen rows give way to the inherited ones.
 */
bool
mm_freeze_keeps(const Freeze *freeze, const TupleTableSlot *row)
{
	return freeze != NULL &&
		   mm_region_contains(freeze->closed, row->tts_values, row->tts_isnull) &&
		   !mm_region_contains(freeze->inherited, row->tts_values, row->tts_isnull);
}
