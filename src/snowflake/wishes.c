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

List *
mm_wishes(const Account *account)
{
	List *demands = mm_catalog_demands(account->target);
	List *ids = NIL;
	List *wishes = NIL;

	foreach_item(Demand, demand, demands)
		ids = lappend_int(ids, demand->snapshot_id);
	foreach_item(ModelSnapshot, snapshot, mm_catalog_snapshots(ids))
	{
		foreach_item(Demand, demand, demands)
		{
			if (demand->snapshot_id == snapshot->id &&
				snapshot->model->kind != KIND_EXTERNAL)
				wishes = lappend(wishes, new_wish(account, snapshot, demand));
		}
	}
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
