/*
 * wishes.c
 *		What the catalog of environments asks of a target's tables.
 */
#include "postgres.h"

#include "common/lists.h"
#include "snowflake/lineup.h"
#include "snowflake/wishes.h"

static Wish *
new_wish(const Account *account, const ModelSnapshot *snapshot, const Demand *demand)
{
	Wish *wish = palloc(sizeof(Wish));

	if (demand->target_lag > 0)
		snapshot->model->target_lag = demand->target_lag;
	wish->table = mm_remote_table(account, snapshot);
	wish->name = mm_snowflake_quote_name(wish->table.name);
	wish->version = snapshot->version;
	wish->snapshot_id = snapshot->id;
	wish->suspended = demand->suspended;
	return wish;
}

/*
 * One environment may have a table follow its readers while another gives it a
 * lag.  The readers' is then the tighter, and Snowflake refuses anything longer.
 */
static void
tighten_lags(const List *snapshots)
{
	NameMap *bounds = mm_name_map(); /* by version, the tightest reader's Model */

	for (int i = list_length(snapshots) - 1; i >= 0; i--)
	{
		const ModelSnapshot *snapshot = list_nth(snapshots, i);
		Model *model = snapshot->model;
		Model *bound = mm_name_map_get(bounds, snapshot->version);

		if (snapshot->preview || model->kind == KIND_FULL)
			continue;
		if (model->kind == KIND_MANAGED && model->target_lag != LAG_DOWNSTREAM)
		{
			if (bound != NULL)
				model->target_lag = Min(model->target_lag, bound->target_lag);
			bound = model;
		}
		foreach_item(char, version, bound ? snapshot->parent_versions : NIL)
		{
			const Model *known = mm_name_map_get(bounds, version);

			if (known == NULL || bound->target_lag < known->target_lag)
				mm_name_map_put(bounds, version, bound);
		}
	}
}

List *
mm_wishes(const Account *account)
{
	List *demands = mm_catalog_demands(account->target);
	List *ids = NIL;
	List *wishes = NIL;
	List *snapshots;

	foreach_item(Demand, demand, demands)
		ids = lappend_int(ids, demand->snapshot_id);
	snapshots = mm_catalog_snapshots(ids);
	foreach_item(ModelSnapshot, snapshot, snapshots)
	{
		foreach_item(Demand, demand, demands)
		{
			if (demand->snapshot_id == snapshot->id &&
				snapshot->model->kind != KIND_EXTERNAL)
				wishes = lappend(wishes, new_wish(account, snapshot, demand));
		}
	}
	tighten_lags(snapshots);
	return wishes;
}

Wish *
mm_wish_find(const List *wishes, const char *name)
{
	foreach_item(Wish, wish, wishes)
	{
		if (strcmp(wish->name, name) == 0)
			return wish;
	}
	return NULL;
}
