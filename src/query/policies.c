/*
 * policies.c
 *		Row security that would make a model's rows depend on who refreshes it.
 *
 * Every refresh has the model's role for current_user.  But it may run in a worker, or
 * in a colleague's session, with another session_user and other settings.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "query/policies.h"

typedef struct PolicySearch
{
	const Model *model;
	Oid table; /* whose policy is being walked, or InvalidOid */
} PolicySearch;

static const char *const of_the_session[] = {
	"current_setting", "session_user",	   "system_user",	   "current_query",
	"pg_backend_pid",  "inet_client_addr", "inet_client_port", "pg_show_all_settings"};

static void
refuse(const PolicySearch *search, const char *cause)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		 errmsg("model \"%s\" cannot read \"%s\", whose row security policy uses %s",
				search->model->name, get_rel_name(search->table), cause),
		 errdetail("Its rows could depend on the session that refreshes it."),
		 errhint("Give role \"%s\" a policy that goes by current_user and tables alone, "
				 "or make the model a VIEW.",
				 search->model->role)));
}

/* There is no telling what a user's function reads, unless it is IMMUTABLE. */
static bool
check_function(Oid function, void *search)
{
	char *name = get_func_name(function);
	bool unsteady = function >= FirstNormalObjectId &&
					func_volatile(function) != PROVOLATILE_IMMUTABLE;

	for (size_t i = 0; i < lengthof(of_the_session); i++)
		unsteady |= strcmp(name, of_the_session[i]) == 0;
	if (unsteady)
		refuse(search, psprintf("%s()", name));
	return false;
}

static bool
walk(Node *node, PolicySearch *search)
{
	if (node == NULL)
		return false;
	check_stack_depth();
	if (IsA(node, RangeTblEntry))
	{
		RangeTblEntry *entry = (RangeTblEntry *) node;
		List *policies = entry->securityQuals;

		entry->securityQuals = NIL;
		return walk((Node *) policies, &(PolicySearch){search->model, entry->relid});
	}
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, walk, search, QTW_EXAMINE_RTES_BEFORE);
	if (OidIsValid(search->table))
	{
		if (IsA(node, SQLValueFunction) &&
			((SQLValueFunction *) node)->op == SVFOP_SESSION_USER)
			refuse(search, "session_user");
		(void) check_functions_in_node(node, check_function, search);
	}
	return expression_tree_walker(node, walk, search);
}

/* The rewriter knows which policies apply, behind views and inside other policies too. */
void
mm_require_steady_policies(const Model *model, const Analysis *analysis)
{
	Query *query = copyObject(analysis->query);

	mm_require_model_identity();
	query->querySource = QSRC_ORIGINAL;
	query->canSetTag = true;
	AcquireRewriteLocks(query, true, false);
	(void) walk((Node *) QueryRewrite(query), &(PolicySearch){model, InvalidOid});
}
