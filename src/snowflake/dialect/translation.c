/*
 * translation.c
 *		Putting text together, and refusing to.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "snowflake/dialect/translation.h"

void
mm_sf_refuse(const QueryLevel *scope, const void *node, const char *construct,
			 const char *hint)
{
	const Model *model = scope->translation->model;
	int location = exprLocation(node);
	bool located = location >= 0 && location < strlen(model->query);

	ereport(
		ERROR,
		(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		 errmsg("cannot translate %s for Snowflake in model \"%s\"", construct,
				model->name),
		 errhint(
			 "%s",
			 hint
				 ? hint
				 : "Rewrite the query, or write it in Snowflake's SQL with \"dialect snowflake\"."),
		 located ? internalerrquery(model->query) : 0,
		 located ? internalerrposition(pg_mbstrlen_with_len(model->query, location) + 1)
				 : 0));
}

/*
 * The text, in parentheses unless it is a single term.  We put spaces around
 * every binary operator and after every keyword, so a term has none outside its
 * own parentheses and quotes.
 */
char *
mm_sf_operand(const char *text)
{
	bool is_term = text[0] != '-';
	char quote = '\0';
	int depth = 0;

	for (const char *c = text; *c && is_term; c++)
	{
		if (quote != '\0')
			quote = *c == quote ? '\0' : quote;
		else if (*c == '\'' || *c == '"')
			quote = *c;
		else if (*c == '(' || *c == ')')
			depth += *c == '(' ? 1 : -1;
		else if (*c == ' ' && depth == 0)
			is_term = false;
	}
	return psprintf(is_term ? "%s" : "(%s)", text);
}

/* In "form", $1 stands for the first of the texts, and @1 for the same as an operand. */
char *
mm_sf_fill(const char *form, const List *texts)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const char *c = form; *c; c++)
	{
		if (*c == '$' || *c == '@')
		{
			const char *text = list_nth(texts, c[1] - '1');

			appendStringInfoString(&out, *c++ == '@' ? mm_sf_operand(text) : text);
		}
		else
			appendStringInfoChar(&out, *c);
	}
	return out.data;
}

char *
mm_sf_name(const QueryLevel *scope, const char *name)
{
	if (scope->translation->readable)
		return mm_snowflake_readable(name);
	return mm_snowflake_quote(mm_snowflake_fold(name));
}

static bool
is_taken(const List *taken, const char *name)
{
	foreach_item(char, other, taken)
	{
		if (pg_strcasecmp(other, name) == 0)
			return true;
	}
	return false;
}

/* The name, numbered if it must be, and added to those taken.  Not quoted. */
char *
mm_sf_unique_name(List **taken, const char *name)
{
	char *unique = pstrdup(name);

	for (int n = 2; is_taken(*taken, unique); n++)
		unique = psprintf("%s_%d", name, n);
	*taken = lappend(*taken, unique);
	return unique;
}

/* From Strings to the quoted names of a subquery's columns. */
List *
mm_sf_unique_names(const QueryLevel *scope, const List *names)
{
	List *taken = NIL;
	List *result = NIL;

	foreach_item(String, name, names)
		result =
			lappend(result, mm_sf_name(scope, mm_sf_unique_name(&taken, name->sval)));
	return result;
}

char *
mm_sf_newline(const QueryLevel *scope)
{
	return psprintf("\n%*s", 2 * scope->depth, "");
}
