/*
 * account.c
 *		The options of the managed_snowflake wrapper: checking and reading them.
 *
 * Ordinary roles may own targets, so no option of theirs can make the server
 * read a file or connect to a host outside Snowflake's domain.  No message here
 * repeats the value of an option, or lets the statement that holds it be logged.
 */
#include "postgres.h"

#include <curl/curl.h>

#include "access/reloptions.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "common/compat.h"
#include "common/lists.h"
#include "snowflake/client/account.h"

#define WRAPPER_NAME "managed_snowflake"
#define DEFAULT_MAX_ATTEMPTS 8
#define DEFAULT_REQUEST_TIMEOUT 60

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

typedef struct Option
{
	const char *name;
	Oid catalog;
	bool superuser_only;
	bool (*is_valid)(const char *value);
	const char *requirement;
} Option;

static bool
consists_of(const char *value, const char *characters)
{
	return value[strspn(value, characters)] == '\0';
}

static bool
is_account(const char *value)
{
	return consists_of(value, LOWER_CASE UPPER_CASE DIGITS "-_.") &&
		   isalnum((unsigned char) value[0]) && strlen(value) <= 200 &&
		   strstr(asc_tolower(value, strlen(value)), "snowflakecomputing") == NULL;
}

static bool
is_url(const char *value)
{
	CURLU *url = curl_url();
	bool valid = url != NULL && pg_strncasecmp(value, "https://", 8) == 0 &&
				 strpbrk(value, "@?# ") == NULL &&
				 curl_url_set(url, CURLUPART_URL, value, 0) == CURLUE_OK;

	curl_url_cleanup(url);
	return valid;
}

/* Zero unless the value is a small positive integer. */
static int
parse_count(const char *value)
{
	return consists_of(value, DIGITS) && strlen(value) <= 4 ? atoi(value) : 0;
}

static bool
is_count(const char *value)
{
	return parse_count(value) > 0;
}

/* It goes into a header as it is. */
static bool
is_token(const char *value)
{
	for (const unsigned char *c = (const unsigned char *) value; *c != '\0'; c++)
	{
		if (*c <= ' ' || *c > '~')
			return false;
	}
	return true;
}

static const char *
token_type_header(const char *value)
{
	if (pg_strcasecmp(value, "OAUTH") == 0)
		return "OAUTH";
	if (pg_strcasecmp(value, "PROGRAMMATIC_ACCESS_TOKEN") == 0 ||
		pg_strcasecmp(value, "PAT") == 0)
		return "PROGRAMMATIC_ACCESS_TOKEN";
	return NULL;
}

static bool
is_token_type(const char *value)
{
	return token_type_header(value) != NULL;
}

static bool
is_source_list(const char *value)
{
	return mm_source_entries(value) != NIL;
}

static bool
is_query_tag(const char *value)
{
	return pg_mbstrlen(value) <= 2000;
}

static const Option known_options[] = {
	{"account", ForeignServerRelationId, false, is_account,
	 "Write the account identifier, such as \"myorg-myaccount\", without a domain."},
	{"database", ForeignServerRelationId},
	{"schema", ForeignServerRelationId},
	{"warehouse", ForeignServerRelationId},
	{"role", ForeignServerRelationId},
	{"sources", ForeignServerRelationId, false, is_source_list,
	 "Write entries such as raw = PROD.RAW or public.events = LAKE.APP.\"events\", each once, with commas between."},
	{"query_tag", ForeignServerRelationId, false, is_query_tag,
	 "A tag has at most 2000 characters."},
	{"max_attempts", ForeignServerRelationId, false, is_count,
	 "Write an integer from 1 to 9999."},
	{"request_timeout", ForeignServerRelationId, false, is_count,
	 "Write a number of seconds from 1 to 9999."},
	{"url", ForeignServerRelationId, true, is_url,
	 "Write \"https://\", a host and optionally a port."},
	{"ca_file", ForeignServerRelationId, true},
	{"user", UserMappingRelationId},
	{"private_key", UserMappingRelationId},
	{"passphrase", UserMappingRelationId},
	{"token", UserMappingRelationId, false, is_token,
	 "A token has only printable ASCII characters, and no spaces or line breaks."},
	{"token_type", UserMappingRelationId, false, is_token_type,
	 "Write OAUTH or PROGRAMMATIC_ACCESS_TOKEN."},
};

static char *
option_value(const List *options, const char *name)
{
	foreach_item(DefElem, option, options)
	{
		if (strcmp(option->defname, name) == 0)
			return defGetString(option);
	}
	return NULL;
}

static const Option *
find_option(const char *name, Oid catalog)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < lengthof(known_options); i++)
	{
		const Option *option = &known_options[i];

		if (option->catalog != catalog)
			continue;
		if (strcmp(option->name, name) == 0)
			return option;
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", option->name);
	}
	ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("invalid option \"%s\"", name),
					names.len > 0 ? errhint("Valid options here are: %s.", names.data)
								  : errhint("There are no valid options here."),
					errhidestmt(true)));
}

static void
check_option(DefElem *given, Oid catalog)
{
	const Option *option = find_option(given->defname, catalog);
	const char *value = defGetString(given);

	if (option->superuser_only && !superuser())
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to set option \"%s\"", option->name),
				 errdetail("Only superusers may create or alter a server that has it.")));
	if (value[0] == '\0' || (option->is_valid != NULL && !option->is_valid(value)))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid value for option \"%s\"", option->name),
						errhint("%s", value[0] == '\0' ? "It cannot be empty."
													   : option->requirement),
						errhidestmt(true)));
}

static void
require_together(const List *options, const char *name, const char *needed)
{
	if (option_value(options, name) != NULL && option_value(options, needed) == NULL)
		ereport(ERROR, (errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
						errmsg("option \"%s\" requires option \"%s\"", name, needed),
						errhidestmt(true)));
}

static void
check_credentials(const List *options)
{
	if (option_value(options, "private_key") != NULL &&
		option_value(options, "token") != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot use options \"private_key\" and \"token\" together"),
				 errhidestmt(true)));
	require_together(options, "private_key", "user");
	require_together(options, "token", "token_type");
}

PG_FUNCTION_INFO_V1(mm_snowflake_validator);

Datum
mm_snowflake_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));
	Oid catalog = PG_GETARG_OID(1);

	foreach_item(DefElem, option, options)
		check_option(option, catalog);
	if (catalog == ForeignServerRelationId && option_value(options, "account") == NULL)
		ereport(ERROR, (errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
						errmsg("option \"account\" is required")));
	if (catalog == UserMappingRelationId)
		check_credentials(options);
	PG_RETURN_VOID();
}

ForeignServer *
mm_target_server(const char *target, Oid role)
{
	ForeignServer *server = GetForeignServerByName(target, true);

	if (server == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("target \"%s\" does not exist", target),
				 errhint("Create it with CREATE SERVER ... FOREIGN DATA WRAPPER %s.",
						 WRAPPER_NAME)));
	if (strcmp(GetForeignDataWrapper(server->fdwid)->fdwname, WRAPPER_NAME) != 0)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("server \"%s\" is not a target", target),
						errdetail("Its foreign-data wrapper is not %s.", WRAPPER_NAME)));
	if (mm_server_aclcheck(server->serverid, role, ACL_USAGE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_SERVER, target);
	return server;
}

/* Underscores would fail the check of the certificate's name. */
static char *
host_name(const char *identifier)
{
	char *host = asc_tolower(identifier, strlen(identifier));

	for (char *c = host; (c = strchr(c, '_')) != NULL;)
		*c = '-';
	return host;
}

static char *
without_trailing_slashes(const char *url)
{
	size_t length = strlen(url);

	while (length > 0 && url[length - 1] == '/')
		length--;
	return pnstrdup(url, length);
}

/*
 * The API does not fold the names in a statement's context.  One in lower case
 * nearly always means the folded name; double quotes say that it does not.
 */
static char *
context_name(const char *name)
{
	size_t length = name ? strlen(name) : 0;

	if (length > 2 && name[0] == '"' && name[length - 1] == '"')
		return pnstrdup(name + 1, length - 2);
	if (name != NULL && consists_of(name, LOWER_CASE DIGITS "_$"))
		return asc_toupper(name, length);
	return name ? pstrdup(name) : NULL;
}

void
mm_account_set_warehouse(Account *account, const char *written)
{
	account->warehouse = context_name(written);
	account->warehouse_option = written;
}

static int
count_option(const List *options, const char *name, int otherwise)
{
	const char *value = option_value(options, name);

	return value ? parse_count(value) : otherwise;
}

Account *
mm_account(const char *target, Oid role)
{
	const List *options = mm_target_server(target, role)->options;
	const char *url = option_value(options, "url");
	const char *sources = option_value(options, "sources");
	Account *account = palloc0(sizeof(Account));

	account->target = pstrdup(target);
	account->identifier = option_value(options, "account");
	if (account->identifier == NULL)
		elog(ERROR, "target \"%s\" has no account", target);
	account->url = url ? without_trailing_slashes(url)
					   : psprintf("https://%s.snowflakecomputing.com",
								  host_name(account->identifier));
	account->ca_file = option_value(options, "ca_file");
	account->max_attempts = count_option(options, "max_attempts", DEFAULT_MAX_ATTEMPTS);
	account->request_timeout =
		count_option(options, "request_timeout", DEFAULT_REQUEST_TIMEOUT);
	account->database = context_name(option_value(options, "database"));
	account->schema = context_name(option_value(options, "schema"));
	account->role = context_name(option_value(options, "role"));
	mm_account_set_warehouse(account, option_value(options, "warehouse"));
	account->query_tag = option_value(options, "query_tag");
	account->sources = (SourceMap){account->database, account->schema,
								   sources ? mm_source_entries(sources) : NIL};
	account->destination = psprintf("%s/%s", host_name(account->identifier),
									account->database ? account->database : "");
	return account;
}

void
mm_account_log_in(Account *account, Oid role)
{
	Oid server = mm_target_server(account->target, role)->serverid;
	const List *options = GetUserMapping(role, server)->options;

	account->user = option_value(options, "user");
	account->private_key = option_value(options, "private_key");
	account->passphrase = option_value(options, "passphrase");
	account->token = option_value(options, "token");
	if (account->private_key == NULL && account->token == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
			 errmsg("user mapping for target \"%s\" has no credentials", account->target),
			 errhint(
				 "Give it \"user\" and \"private_key\", or \"token\" and \"token_type\".")));
	check_credentials(options);
	account->token_type = account->token
							  ? token_type_header(option_value(options, "token_type"))
							  : "KEYPAIR_JWT";
}
