/*
 * reload.c
 *		Refreshes of models on Snowflake that Snowflake does not start by itself.
 */
#include "postgres.h"

#include "catalog/pointers.h"
#include "common/lists.h"
#include "snowflake/deploy.h"
#include "snowflake/reload.h"

static Lineup *
pointed_lineup(const Account *account, const char *environment)
{
	return mm_lineup(account, mm_catalog_pointed_snapshots(account->target, environment));
}

/* Snowflake refreshes a dynamic table's upstream with it, but not that of other kinds. */
void
mm_remote_refresh(Ledger *ledger, const char *model, const char *environment)
{
	const char *name = mm_model_canonical_name(model);
	const Lineup *lineup =
		pointed_lineup(ledger->account, mm_environment_name(environment));
	Member *member = mm_lineup_member(lineup, name);

	if (member == NULL || mm_ledger_find(ledger, member->name) == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("model \"%s\" is not deployed in environment \"%s\" of target \"%s\"",
					name, environment, ledger->account->target),
			 errhint("managed.plan shows what is left to deploy.")));
	mm_model_require_role(member->table.model);

	if (!mm_member_is_dynamic(member))
	{
		foreach_item(Member, parent, mm_member_upstream(member, mm_member_has_rows))
		{
			if (mm_member_is_dynamic(parent))
				mm_remote_load(ledger, lineup, parent);
		}
	}
	if (mm_member_has_rows(member))
		mm_remote_load(ledger, lineup, member);
}
