/*
 * grants.c
 *		A model's grants, on the view that an environment has on Snowflake.
 *
 * To the ledger they are a change of the view's properties.  Wherever sending stops,
 * the roles that may have a grant from us are among those of its two Models.
 */
#include "postgres.h"

#include "common/lists.h"
#include "snowflake/grants.h"

static List *
without(const List *roles, const List *others)
{
	List *rest = NIL;

	foreach_item(char, role, roles)
	{
		if (!mm_names_contain(others, role) && !mm_names_contain(rest, role))
			rest = lappend(rest, role);
	}
	return rest;
}

bool
mm_remote_grants_are_sent(const RemoteObject *view, const Model *model)
{
	const List *sent = view->model->grantees;

	return !model->manages_grants ||
		   (view->half_set == NULL && (view->altered || sent == NIL) &&
			without(sent, model->grantees) == NIL &&
			without(model->grantees, sent) == NIL);
}

static void
queue_privilege(Ledger *ledger, const RemoteObject *view, bool grant, const char *role,
				const ModelSnapshot *snapshot, bool completes)
{
	OutboxEntry entry = mm_entry_for(
		view, completes ? EFFECT_ALTER : EFFECT_ALTER_PARTLY,
		psprintf("%s SELECT ON VIEW %s %s ROLE %s", grant ? "GRANT" : "REVOKE",
				 view->name, grant ? "TO" : "FROM",
				 mm_snowflake_quote(mm_snowflake_fold(role))));

	entry.snapshot_id = snapshot->id;
	entry.definition = !grant && !completes && view->half_set ? view->half_set->row
															  : snapshot->model->row;
	mm_ledger_queue(ledger, entry);
}

void
mm_remote_revoke(Ledger *ledger, const RemoteObject *view, const ModelSnapshot *snapshot)
{
	const Model *model = snapshot->model;
	List *roles =
		without(list_concat_copy(view->model->grantees,
								 view->half_set ? view->half_set->grantees : NIL),
				model->grantees);

	foreach_item(char, role, model->manages_grants ? roles : NIL)
		queue_privilege(ledger, view, false, role, snapshot,
						role == llast(roles) && model->grantees == NIL);
}

void
mm_remote_grant(Ledger *ledger, const RemoteObject *view, const ModelSnapshot *snapshot)
{
	const List *roles = snapshot->model->grantees;

	foreach_item(char, role,
				 mm_remote_grants_are_sent(view, snapshot->model) ? NIL : roles)
		queue_privilege(ledger, view, true, role, snapshot,
						item_index(role) == list_length(roles) - 1);
}
