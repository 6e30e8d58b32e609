/*
 * wanted.c
 *		What the catalog of environments asks of a target's tables.
 */
#include "postgres.h"

#include "common/lists.h"
#include "snowflake/lineup.h"
#include "snowflake/wanted.h"

static WantedTable *
new_wanted_table(const Account *account, const ModelSnapshot *snapshot,
				 const Demand *demand)
{
	WantedTable *wanted = palloc(sizeof(WantedTable));

	if (demand->target_lag > 0)
		snapshot->model->target_lag = demand->target_lag;
	wanted->table = mm_remote_table(account, snapshot);
	wanted->name = mm_snowflake_quote_name(wanted->table.name);
	wanted->version = snapshot->version;
	wanted->snapshot_id = snapshot->id;
	wanted->suspended = demand->suspended;
	return wanted;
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
mm_wanted_tables(const Account *account)
{
	List *demands = mm_catalog_demands(account->target);
	List *ids = NIL;
	List *wanted_tables = NIL;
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
				wanted_tables =
					lappend(wanted_tables, new_wanted_table(account, snapshot, demand));
		}
	}
	tighten_lags(snapshots);
	return wanted_tables;
}

WantedTable *
mm_wanted_table(const List *wanted_tables, const char *name)
{
	foreach_item(WantedTable, wanted, wanted_tables)
	{
		if (strcmp(wanted->name, name) == 0)
			return wanted;
	}
	return NULL;
}
