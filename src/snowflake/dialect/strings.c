/*
 * strings.c
 *		Functions of text.
 */
#include "postgres.h"

#include "snowflake/dialect/translation.h"

/* A value of type char(n) with its padding, for the few functions that see it. */
char *
mm_sf_padded(QueryLevel *scope, const void *node)
{
	if (family_of(node) != FAMILY_CHAR)
		return mm_sf_expression(scope, node);
	if (exprTypmod(node) < VARHDRSZ)
		mm_sf_refuse(scope, node, "the padding of a character value of unknown length",
					 "Cast it to text.");
	return psprintf("RPAD(%s, %d)", mm_sf_expression(scope, node),
					exprTypmod(node) - VARHDRSZ);
}

static List *
text_forms(const Call *call)
{
	List *texts = NIL;

	foreach_item(Node, arg, call->args)
		texts = lappend(texts, mm_sf_text_form(call->scope, arg));
	return texts;
}

static char *
concatenate(const Call *call, const char *form)
{
	List *texts = NIL;

	foreach_item(Node, arg, call->args)
		texts = lappend(texts, mm_sf_cast(call->scope, arg, TEXTOID, -1));
	return mm_sf_fill(form, texts);
}

/* Snowflake's CONCAT and CONCAT_WS give NULL if any argument is. */
static char *
concat(const Call *call, const char *form)
{
	List *texts = NIL;

	foreach_item(char, text, text_forms(call))
	{
		const Const *arg = list_nth(call->args, item_index(text));

		texts = lappend(texts, IsA(arg, Const) && !arg->constisnull
								   ? text
								   : mm_sf_apply("COALESCE($1, '')", text));
	}
	return mm_sf_apply(form, mm_names_join(texts, ", "));
}

static char *
concat_ws(const Call *call, const char *form)
{
	List *texts = text_forms(call);
	char *separator = linitial(texts);

	return mm_sf_fill(
		form, list_make2(separator, mm_names_join(list_delete_first(texts), ", ")));
}

/* Reads what follows a % in a format; returns the number of its argument. */
static int
read_specifier(const Call *call, const char **c, int previous)
{
	char *end;
	long position = strtol(*c, &end, 10);

	if (isdigit((unsigned char) **c) && *end == '$')
		*c = end + 1;
	else
		position = previous + 1;
	if (*(*c)++ != 's')
		mm_sf_refuse_call_with_hint(call, "with a width, %I or %L",
									"Use %s, with lpad, rpad or replace.");
	if (position < 1 || position >= list_length(call->args))
		mm_sf_refuse_call(call, "with too few arguments");
	return (int) position;
}

static char *
format(const Call *call, const char *form)
{
	const char *c = mm_sf_constant_text(call, 0);
	List *pieces = NIL;
	int argument = 0;

	if (castNode(FuncExpr, call->node)->funcvariadic)
		mm_sf_refuse_call(call, "with VARIADIC");
	while (*c)
	{
		size_t length = strncmp(c, "%%", 2) == 0 ? 1 : strcspn(c, "%");

		if (length > 0)
		{
			pieces = lappend(pieces, mm_snowflake_literal(pnstrdup(c, length)));
			c += *c == '%' ? 2 : length;
			continue;
		}
		c++;
		argument = read_specifier(call, &c, argument);
		pieces = lappend(
			pieces,
			mm_sf_apply(form, mm_sf_text_form(call->scope, call_arg(call, argument))));
	}
	return pieces ? mm_names_join(pieces, " || ") : "''";
}

/* Here a word ends at all but letters and digits; Snowflake's own list lacks ' and =. */
static char *
initcap(const Call *call, const char *form)
{
	if (mm_sf_is_icu(call->collation))
		mm_sf_refuse_call_with_hint(
			call, "in an ICU collation",
			"ICU has its own rules for words. Add COLLATE \"C\" to the argument.");
	return mm_sf_fill(form,
					  list_make2(call_text(call, 0),
								 "' \\t\\n\\r\\f!\"#$%&''()*+,-./:;<=>?@[\\\\]^_`{|}~'"));
}

/* A start before the first character counts from the end there. */
static char *
substring(const Call *call, const char *form)
{
	if (mm_sf_is_at_least(call_arg(call, 1), 1))
		form = list_length(call->args) == 2 ? "SUBSTR($1, $2)" : "SUBSTR($1, $2, $3)";
	return mm_sf_fill(form, mm_sf_expressions(call->scope, call->args));
}

/* A negative count means all but so many here, and none there. */
static char *
left_or_right(const Call *call, const char *function)
{
	const char *count = mm_sf_is_at_least(call_arg(call, 1), 0)
							? "($1, $2)"
							: "($1, IFF(@2 < 0, GREATEST(LENGTH($1) + @2, 0), $2))";

	return mm_sf_fill(psprintf("%s%s", function, count),
					  mm_sf_expressions(call->scope, call->args));
}

#define SUBSTRING_FROM "SUBSTR($1, GREATEST($2, 1))"
#define SUBSTRING_FOR "SUBSTR($1, GREATEST($2, 1), GREATEST(@3 + LEAST(@2 - 1, 0), 0))"

const CallRule mm_sf_string_rules[] = {
	{"||", "tt", "@1 || @2"},
	{"||", "t?", "@1 || @2", concatenate},
	{"||", "?t", "@1 || @2", concatenate},
	{"concat", "*", "CONCAT($1)", concat},
	{"concat_ws", "t*", "ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT($2), $1)", concat_ws},
	{"length", "T", "LENGTH($1)"},
	{"char_length", "T", "LENGTH($1)"},
	{"character_length", "T", "LENGTH($1)"},
	{"lower", "t", "LOWER($1)"},
	{"upper", "t", "UPPER($1)"},
	{"initcap", "t", "INITCAP($1, $2)", initcap},
	{"format", "t*", "COALESCE($1, '')", format},
	{"btrim", "t", "TRIM($1)"},
	{"btrim", "tt", "TRIM($1, $2)"},
	{"ltrim", "t", "LTRIM($1)"},
	{"ltrim", "tt", "LTRIM($1, $2)"},
	{"rtrim", "t", "RTRIM($1)"},
	{"rtrim", "tt", "RTRIM($1, $2)"},
	{"lpad", "ti", "LPAD($1, $2)"},
	{"lpad", "tit", "LPAD($1, $2, $3)"},
	{"rpad", "ti", "RPAD($1, $2)"},
	{"rpad", "tit", "RPAD($1, $2, $3)"},
	{"substr", "ti", SUBSTRING_FROM, substring},
	{"substr", "tii", SUBSTRING_FOR, substring},
	{"substring", "ti", SUBSTRING_FROM, substring},
	{"substring", "tii", SUBSTRING_FOR, substring},
	{"left", "ti", "LEFT", left_or_right},
	{"right", "ti", "RIGHT", left_or_right},
	{"position", "tt", "CHARINDEX($2, $1)"},
	{"strpos", "tt", "CHARINDEX($2, $1)"},
	{"starts_with", "tt", "STARTSWITH($1, $2)"},
	{"^@", "tt", "STARTSWITH($1, $2)"},
	{"split_part", "tti", "SPLIT_PART($1, $2, $3)"},
	{"replace", "ttt", "REPLACE($1, $2, $3)"},
	{"translate", "ttt", "TRANSLATE($1, $2, $3)"},
	{"repeat", "ti", "REPEAT($1, GREATEST($2, 0))"},
	{"reverse", "t", "REVERSE($1)"},
	{"ascii", "t", "UNICODE($1)"},
	{"chr", "i", "CHR($1)"},
	{"md5", "t", "MD5($1)"},
	{NULL},
};
