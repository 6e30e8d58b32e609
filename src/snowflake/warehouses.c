/*
 * warehouses.c
 *		The names of warehouses as an account spells them.
 *
 * "warehouse = datalake" can mean DATALAKE or "datalake", and only the account
 * knows which it has.  It is asked at most once for each run of the sender.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "common/lists.h"
#include "snowflake/client/client.h"
#include "snowflake/ddl.h"
#include "snowflake/warehouses.h"

struct Warehouses
{
	Oid role;
	MemoryContext memory;
	bool listed;
	List *names;
	char *current;

	const Account *account; /* during a call */
};

Warehouses *
mm_warehouses_of(List **known, Oid role, MemoryContext memory)
{
	MemoryContext caller;
	Warehouses *added;

	foreach_item(Warehouses, warehouses, *known)
	{
		if (warehouses->role == role)
			return warehouses;
	}
	caller = MemoryContextSwitchTo(memory);
	added = palloc(sizeof(Warehouses));
	*added = (Warehouses){role, memory};
	*known = lappend(*known, added);
	MemoryContextSwitchTo(caller);
	return added;
}

/* A refusal leaves names as they are, for the statement to succeed or fail by. */
static void
list_names(Warehouses *warehouses)
{
	Account account = *warehouses->account;
	MemoryContext caller;
	Answer answer;

	account.warehouse = NULL;
	answer = mm_client_try_query(&account, "SHOW WAREHOUSES");
	caller = MemoryContextSwitchTo(warehouses->memory);
	foreach_item(List, row, answer.rows)
	{
		const char *name = mm_answer_value(&answer, row, "name");

		if (name != NULL)
			warehouses->names = lappend(warehouses->names, pstrdup(name));
	}
	MemoryContextSwitchTo(caller);
	warehouses->listed = true;
}

/* The name itself, unless exactly one warehouse differs from it only in case. */
static char *
spelling(Warehouses *warehouses, const char *name)
{
	List *similar = NIL;

	if (!warehouses->listed)
		list_names(warehouses);
	foreach_item(char, candidate, warehouses->names)
	{
		if (pg_strcasecmp(candidate, name) == 0)
			similar = lappend(similar, candidate);
	}
	return pstrdup(list_length(similar) == 1 ? linitial(similar) : name);
}

static char *
current_warehouse(Warehouses *warehouses)
{
	if (warehouses->current == NULL)
	{
		Answer answer =
			mm_client_query(warehouses->account, "SELECT CURRENT_WAREHOUSE()");
		const char *name = answer.rows ? linitial((List *) linitial(answer.rows)) : NULL;

		if (name == NULL)
			ereport(
				ERROR,
				(errcode(ERRCODE_FDW_ERROR),
				 errmsg("no warehouse is named, and the Snowflake user has no default"),
				 errhint("Set \"warehouse\" on the model or on the server.")));
		warehouses->current = MemoryContextStrdup(warehouses->memory, name);
	}
	return warehouses->current;
}

static char *
spell(const char *name, void *arg)
{
	return name ? spelling(arg, name) : current_warehouse(arg);
}

static bool
is_upper_case(const char *name)
{
	return strcmp(name, asc_toupper(name, strlen(name))) == 0;
}

/* One in upper case is as Snowflake folds it, and not worth a request of its own. */
void
mm_warehouses_spell_context(Warehouses *warehouses, Account *account)
{
	warehouses->account = account;
	if (account->warehouse == NULL || account->warehouse_option[0] == '"')
		return;
	if (warehouses->listed || !is_upper_case(account->warehouse_option))
		account->warehouse = spelling(warehouses, account->warehouse);
}

char *
mm_warehouses_resolve(Warehouses *warehouses, const Account *account,
					  const char *statement)
{
	warehouses->account = account;
	return mm_snowflake_resolve_warehouses(statement, spell, warehouses);
}
