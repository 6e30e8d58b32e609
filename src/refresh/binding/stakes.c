/*
 * stakes.c
 *		Counting the frozen rows that a change would lose.
 */
#include "postgres.h"

#include "utils/snapmgr.h"

#include "query/instant.h"
#include "query/region.h"
#include "refresh/binding/stakes.h"
#include "refresh/rows/writer.h"
#include "store/store.h"

typedef struct Stakes
{
	Region *old;
	Region *new;
	int64 rows;
} Stakes;

static bool
weigh_row(TupleTableSlot *row, void *arg)
{
	Stakes *stakes = arg;

	stakes->rows += mm_region_contains(stakes->old, row->tts_values, row->tts_isnull) &&
					!mm_region_contains(stakes->new, row->tts_values, row->tts_isnull);
	return true;
}

static Region *
region_of(const Model *model, List *columns, TimestampTz instant)
{
	Identity previous = mm_become_model(model);
	Region *region = mm_region_at(mm_region_predicate(model, columns), columns, instant);

	mm_identity_restore(previous);
	return region;
}

int64
mm_frozen_rows_at_stake(const Version *version, const Model *old, const Model *new,
						List *columns)
{
	TimestampTz instant = Max(mm_choose_instant(), version->data_timestamp);
	Oid table =
		old->frozen_where ? mm_store_hold(DATA_SCHEMA, version->relation) : InvalidOid;
	Stakes stakes = {NULL, NULL, 0};
	Identity previous;
	List *stored;

	if (!OidIsValid(table))
		return 0;
	stored = mm_store_visible_columns(table);
	stakes.old = region_of(old, stored, instant);
	if (new != NULL &&new->frozen_where != NULL && mm_same_columns(stored, columns))
		stakes.new = region_of(new, columns, instant);
	previous = mm_become_model(old);
	PushActiveSnapshot(GetTransactionSnapshot());
	mm_scan_table(table, weigh_row, &stakes);
	PopActiveSnapshot();
	mm_identity_restore(previous);
	return stakes.rows;
}

void
mm_frozen_refuse_replacement(const Version *version, const Model *model)
{
	long long rows = mm_frozen_rows_at_stake(version, model, NULL, NIL);

	if (rows > 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg_plural("the columns of model \"%s\" have changed, and a refresh "
						   "would lose %lld frozen row",
						   "the columns of model \"%s\" have changed, and a refresh "
						   "would lose %lld frozen rows",
						   rows, model->name, rows),
			 errhint("Deploy a query that gives the columns and types that it had.")));
}
