/*
 * account.h
 *		A target: its foreign server, and a role's user mapping for it.
 */
#ifndef MM_ACCOUNT_H
#define MM_ACCOUNT_H

#include "foreign/foreign.h"

#include "snowflake/dialect/sources.h"

typedef struct Account
{
	char *target;
	char *identifier; /* the "account" option */
	char *url;		  /* with no trailing slash */
	char *ca_file;
	char *destination; /* differs if objects of the same names are not the same */
	int max_attempts;
	int request_timeout; /* seconds */

	/* The context of statements, spelled as Snowflake keeps it; each may be NULL. */
	char *database;
	char *schema;
	char *warehouse;
	char *role;
	const char *warehouse_option; /* as written */
	const char *query_tag;

	SourceMap sources;

	/* Unset until mm_account_log_in(), after which there is a key or a token. */
	char *user;
	char *private_key;
	char *passphrase;
	char *token;
	const char *token_type;
} Account;

/* Both refuse unless the server is a target that the role may use. */
extern ForeignServer *mm_target_server(const char *target, Oid role);
extern Account *mm_account(const char *target, Oid role);

/* Takes a name written like the option "warehouse". */
extern void mm_account_set_warehouse(Account *account, const char *written);

/* Adds the credentials of the role's user mapping.  Needs no network. */
extern void mm_account_log_in(Account *account, Oid role);

#endif
