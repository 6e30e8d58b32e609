/*
 * lineup.c
 *		The snapshots of one environment, with their remote names and queries.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/lists.h"
#include "snowflake/clauses.h"
#include "snowflake/lineup.h"

RemoteTable
mm_remote_table(const Account *account, const ModelSnapshot *snapshot)
{
	return (RemoteTable){
		.model = snapshot->model,
		.name = mm_snowflake_physical_name(snapshot->model, snapshot->version,
										   snapshot->preview, account->database),
		.preview = snapshot->preview,
		.warehouse = account->warehouse_option,
	};
}

char *
mm_remote_table_name(const Account *account, const ModelSnapshot *snapshot)
{
	return mm_snowflake_quote_name(mm_remote_table(account, snapshot).name);
}

static RemoteParent *
remote_parent(const Model *model, RemoteName *name, const RemoteQuery *query)
{
	RemoteParent *parent = palloc(sizeof(RemoteParent));

	*parent = (RemoteParent){model, name, query};
	return parent;
}

Member *
mm_lineup_add(Lineup *lineup, const ModelSnapshot *snapshot)
{
	Member *member = palloc0(sizeof(Member));

	member->snapshot = snapshot;
	member->table = mm_remote_table(lineup->account, snapshot);
	member->inlined =
		!mm_member_has_rows(member) && !mm_snowflake_view_is_guarded(snapshot->model);
	member->name = mm_snowflake_quote_name(member->table.name);
	foreach_item(char, name, snapshot->parents)
	{
		Member *parent = mm_lineup_member(lineup, name);

		if (parent == NULL)
			elog(ERROR, "model \"%s\" lacks its parent \"%s\"", snapshot->model->name,
				 name);
		member->parents = lappend(member->parents, parent);
	}
	lineup->members = lappend(lineup->members, member);
	return member;
}

Lineup *
mm_lineup(const Account *account, List *snapshots)
{
	Lineup *lineup = palloc0(sizeof(Lineup));

	lineup->account = account;
	foreach_item(ModelSnapshot, snapshot, snapshots)
	{
		if (snapshot->model->kind == KIND_EXTERNAL)
			lineup->externals =
				lappend(lineup->externals, remote_parent(snapshot->model, NULL, NULL));
		else
			(void) mm_lineup_add(lineup, snapshot);
	}
	return lineup;
}

Member *
mm_lineup_member(const Lineup *lineup, const char *model)
{
	foreach_item(Member, member, lineup->members)
	{
		if (strcmp(member->snapshot->model->name, model) == 0)
			return member;
	}
	return NULL;
}

RemoteQuery *
mm_lineup_translate(const Lineup *lineup, const Model *model, const List *parents)
{
	List *remote = NIL;

	check_stack_depth();
	foreach_item(Member, parent, parents)
		remote =
			lappend(remote, remote_parent(parent->table.model,
										  parent->inlined ? NULL : parent->table.name,
										  mm_lineup_query(lineup, parent)));
	return mm_snowflake_query(model, list_concat(remote, lineup->externals),
							  &lineup->account->sources);
}

const RemoteQuery *
mm_lineup_query(const Lineup *lineup, Member *member)
{
	if (member->query == NULL)
		member->query = mm_lineup_translate(lineup, member->table.model, member->parents);
	return member->query;
}

List *
mm_member_upstream(const Member *member, bool (*stop)(const Member *))
{
	List *reached = list_copy(member->parents);
	List *found = NIL;

	for (int i = 0; i < list_length(reached); i++)
	{
		Member *parent = list_nth(reached, i);

		if (stop(parent))
			found = lappend(found, parent);
		else
			reached = list_concat_unique_ptr(reached, parent->parents);
	}
	return found;
}

bool
mm_member_is_dynamic(const Member *member)
{
	return member->table.model->kind == KIND_MANAGED && !member->table.preview;
}

bool
mm_member_has_rows(const Member *member)
{
	return member->table.model->kind != KIND_VIEW;
}
