/*
 * quote.c
 *		Names and strings as Snowflake reads them.
 *
 * Bytes are examined singly, which is safe in every server encoding.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/formatting.h"

#include "snowflake/dialect/quote.h"

/* Words that Snowflake refuses as a name, everywhere or in some clause. */
static const char reserved_words[] =
	" account all alter and any as asof between by case cast check column connect "
	"connection constraint create cross current current_date current_time "
	"current_timestamp current_user database default delete distinct drop else except "
	"exists false following for from full grant group gscluster having ilike in "
	"increment inner insert intersect into is issue join lateral left like limit "
	"localtime localtimestamp match_condition minus natural not null of offset on or "
	"order organization pivot qualify regexp revoke right rlike row rows sample schema "
	"select set some start table tablesample then to top trigger true try_cast union "
	"unique unpivot update using values view when whenever where window with ";

static bool
could_be_bare(const char *name)
{
	return name[0] != '\0' && strchr("0123456789$", name[0]) == NULL &&
		   name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_$")] == '\0';
}

char *
mm_snowflake_fold(const char *name)
{
	return could_be_bare(name) ? asc_toupper(name, strlen(name)) : pstrdup(name);
}

char *
mm_snowflake_quote(const char *name)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '"');
	for (const char *c = name; *c; c++)
	{
		if (*c == '"')
			appendStringInfoChar(&out, '"');
		appendStringInfoChar(&out, *c);
	}
	appendStringInfoChar(&out, '"');
	return out.data;
}

char *
mm_snowflake_quote_schema(const RemoteName *name)
{
	if (name->database == NULL)
		return mm_snowflake_quote(name->schema);
	return psprintf("%s.%s", mm_snowflake_quote(name->database),
					mm_snowflake_quote(name->schema));
}

char *
mm_snowflake_quote_name(const RemoteName *name)
{
	if (name->schema == NULL)
		return mm_snowflake_quote(name->table);
	return psprintf("%s.%s", mm_snowflake_quote_schema(name),
					mm_snowflake_quote(name->table));
}

char *
mm_snowflake_readable(const char *name)
{
	if (could_be_bare(name) && strstr(reserved_words, psprintf(" %s ", name)) == NULL)
		return pstrdup(name);
	return mm_snowflake_quote(mm_snowflake_fold(name));
}

char *
mm_snowflake_readable_name(const char *catalog, const char *schema, const char *table)
{
	char *name = mm_snowflake_readable(table);

	if (schema != NULL)
		name = psprintf("%s.%s", mm_snowflake_readable(schema), name);
	if (catalog != NULL)
		name = psprintf("%s.%s", mm_snowflake_readable(catalog), name);
	return name;
}

/* A backslash always escapes there, so doubling the quotes alone would not do. */
char *
mm_snowflake_literal(const char *value)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoChar(&out, '\'');
	for (const char *c = value; *c; c++)
	{
		if (*c == '\'' || *c == '\\')
			appendStringInfoChar(&out, *c);
		appendStringInfoChar(&out, *c);
	}
	appendStringInfoChar(&out, '\'');
	return out.data;
}
