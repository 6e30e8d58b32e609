/*
 * patterns.c
 *		LIKE and regular expressions.
 *
 * A regular expression must be a constant, so that we can see that it keeps to
 * what POSIX defines, with \d, \s and \w.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "snowflake/dialect/translation.h"

/* Snowflake allows its escape character only before a wildcard or itself. */
static char *
like_pattern(const Call *call)
{
	Const *pattern = (Const *) mm_sf_fold(call_arg(call, 1));
	StringInfoData out;

	if (!IsA(pattern, Const) || pattern->constisnull)
		return mm_sf_operand(call_text(call, 1));
	initStringInfo(&out);
	for (const char *c = TextDatumGetCString(pattern->constvalue); *c; c++)
	{
		if (*c == '\\' && c[1] != '\0' && strchr("%_\\", *++c) != NULL)
			appendStringInfoChar(&out, '\\');
		appendStringInfoChar(&out, *c);
	}
	return mm_snowflake_literal(out.data);
}

/* It has no escape character by default. */
static char *
like(const Call *call, const char *keyword)
{
	char *subject = mm_sf_operand(mm_sf_padded(call->scope, call_arg(call, 0)));

	return psprintf("%s %s %s ESCAPE '\\\\'", subject, keyword, like_pattern(call));
}

static bool
is_portable_escape(char c)
{
	return c != '\0' && strchr("dDsSwWnrt\\.^$*+?()[]{}|/-", c) != NULL;
}

/* Returns the end of the bracket expression, or NULL if it is not portable. */
static const char *
skip_brackets(const char *c)
{
	c += c[1] == '^' ? 2 : 1;
	for (const char *first = c; *c != ']' || c == first; c++)
	{
		if (*c == '\0' || (*c == '[' && c[1] != '\0' && strchr(".=", c[1]) != NULL))
			return NULL;
		if (*c == '\\' && !is_portable_escape(*++c))
			return NULL;
		if (c[0] == '[' && c[1] == ':' &&
			(!islower((unsigned char) c[2]) || (c = strchr(c, ']')) == NULL))
			return NULL;
	}
	return c;
}

/* Returns the first thing that Snowflake lacks or reads otherwise, or NULL. */
static const char *
find_unportable(const char *pattern, bool *has_group)
{
	*has_group = false;
	if (pattern[0] == '\0')
		return "an empty pattern";
	if (strncmp(pattern, "***", 3) == 0)
		return "***";
	for (const char *c = pattern; *c; c++)
	{
		if (*c == '\\')
		{
			if (!is_portable_escape(*++c))
				return psprintf("\\%.*s", pg_mbcliplen(c, (int) strlen(c), 1), c);
		}
		else if (*c == '[')
		{
			if ((c = skip_brackets(c)) == NULL)
				return "this bracket expression";
		}
		else if (strchr("(*+?}", *c) != NULL && c[1] == '?')
			return *c == '(' ? "(?" : "a non-greedy quantifier";
		else if (*c == '(')
			*has_group = true;
	}
	return NULL;
}

typedef struct Regex
{
	char *pattern;
	const char *flags; /* Snowflake's; with "s" a dot matches a newline, as here */
	bool has_group;
	bool is_global;
	bool matches_empty;
} Regex;

/* The pattern is the second argument.  The flags are the last, if there are so many. */
static Regex
read_regex(const Call *call, int flags_position)
{
	const char *flags = list_length(call->args) > flags_position
							? mm_sf_constant_text(call, flags_position)
							: "";
	Regex regex = {.pattern = mm_sf_constant_text(call, 1)};
	const char *unportable = find_unportable(regex.pattern, &regex.has_group);

	if (IsA(call_arg(call, 1), FuncExpr) &&
		strcmp(get_func_name(((FuncExpr *) call_arg(call, 1))->funcid),
			   "similar_to_escape") == 0)
		mm_sf_refuse(call->scope, call->node, "SIMILAR TO",
					 "Use LIKE, or a regular expression.");
	if (unportable != NULL)
		mm_sf_refuse_call(call,
						  psprintf("with %s in its regular expression", unportable));
	if (flags[strspn(flags, "gi")] != '\0')
		mm_sf_refuse_call(call, psprintf("with the flags '%s'", flags));
	regex.flags = strchr(flags, 'i') || strchr(call->name, '*') ? "is" : "s";
	regex.is_global = strchr(flags, 'g') != NULL;
	regex.matches_empty = RE_compile_and_execute(cstring_to_text(regex.pattern), "", 0,
												 REG_ADVANCED, C_COLLATION_OID, 0, NULL);
	return regex;
}

/* REGEXP_LIKE must match the whole string there, and an empty match has no position. */
static char *
search(const Call *call, const char *form)
{
	Regex regex = read_regex(call, 2);
	char *subject = mm_sf_padded(call->scope, call_arg(call, 0));

	if (regex.matches_empty)
		return mm_sf_apply(
			form, psprintf("REGEXP_LIKE(%s, %s, '%s')", subject,
						   mm_snowflake_literal(psprintf(".*(%s).*", regex.pattern)),
						   regex.flags));
	return mm_sf_apply(form, psprintf("REGEXP_INSTR(%s, %s, 1, 1, 0, '%s') > 0", subject,
									  mm_snowflake_literal(regex.pattern), regex.flags));
}

static Regex
read_consuming_regex(const Call *call, int flags_position)
{
	Regex regex = read_regex(call, flags_position);

	if (regex.matches_empty)
		mm_sf_refuse_call(call, "with a regular expression that matches an empty string");
	return regex;
}

/* Snowflake replaces every match by default. */
static char *
replace(const Call *call, const char *form)
{
	Regex regex = read_consuming_regex(call, 3);
	char *replacement = mm_sf_constant_text(call, 2);

	for (char *c = strchr(replacement, '\\'); c != NULL; c = strchr(c + 2, '\\'))
	{
		if (c[1] == '\0' || strchr("123456789&\\", c[1]) == NULL)
			mm_sf_refuse_call(call, "with an unknown escape in its replacement");
		if (c[1] == '&')
			c[1] = '0';
	}
	return psprintf("REGEXP_REPLACE(%s, %s, %s, 1, %d, '%s')", call_text(call, 0),
					mm_snowflake_literal(regex.pattern),
					mm_snowflake_literal(replacement), regex.is_global ? 0 : 1,
					regex.flags);
}

/* substring() gives the first group, if there is one; regexp_substr() never does. */
static char *
extract_match(const Call *call, const char *form)
{
	Regex regex = read_consuming_regex(call, 2);

	return psprintf("REGEXP_SUBSTR(%s, %s, 1, 1, %s)", call_text(call, 0),
					mm_snowflake_literal(regex.pattern), regex.has_group ? form : "'s'");
}

static char *
count_matches(const Call *call, const char *form)
{
	return psprintf("REGEXP_COUNT(%s, %s, 1, 's')", call_text(call, 0),
					mm_snowflake_literal(read_consuming_regex(call, 2).pattern));
}

const CallRule mm_sf_pattern_rules[] = {
	{"~~", "Tt", "LIKE", like},
	{"!~~", "Tt", "NOT LIKE", like},
	{"~~*", "Tt", "ILIKE", like},
	{"!~~*", "Tt", "NOT ILIKE", like},
	{"~", "Tt", "$1", search},
	{"~*", "Tt", "$1", search},
	{"!~", "Tt", "NOT @1", search},
	{"!~*", "Tt", "NOT @1", search},
	{"regexp_like", "tt", "$1", search},
	{"regexp_like", "ttt", "$1", search},
	{"regexp_replace", "ttt", NULL, replace},
	{"regexp_replace", "tttt", NULL, replace},
	{"substring", "tt", "'se', 1", extract_match},
	{"regexp_substr", "tt", "'s'", extract_match},
	{"regexp_count", "tt", NULL, count_matches},
	{NULL},
};
