/*
 * formats.c
 *		to_char, to_date and to_timestamp.
 *
 * The two systems give the same letters different meanings, and Snowflake
 * copies what it does not know, so each element is looked up.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "snowflake/dialect/translation.h"

#define SEPARATORS " -/:.,"

/* Longer elements come before those that they start with. */
static const struct Element
{
	const char *name;
	const char *format;		/* Snowflake's element */
	const char *expression; /* where it has none */
	bool can_be_read;
} elements[] = {
	{"YYYY", "YYYY", NULL, true},
	{"YY", "YY"},
	{"MM", "MM", NULL, true},
	{"DDD", NULL, "LPAD(DAYOFYEAR($1)::TEXT, 3, '0')"},
	{"DD", "DD", NULL, true},
	{"HH24", "HH24", NULL, true},
	{"HH12", "HH12"},
	{"HH", "HH12"},
	{"MI", "MI", NULL, true},
	{"SSSS"},
	{"SS", "SS", NULL, true},
	{"MS", "FF3"},
	{"US", "FF6"},
	{"AM", "AM"},
	{"PM", "AM"},
	{"Dy", "DY"},
	{"DY", NULL, "UPPER(TO_CHAR($1, 'DY'))"},
	{"FMMonth", NULL, "TO_CHAR($1, 'MMMM')"},
	{"Month", NULL, "RPAD(TO_CHAR($1, 'MMMM'), 9)"},
	{"Mon", NULL, "TO_CHAR($1, 'MON')"},
	{"MONTH", NULL, "RPAD(UPPER(TO_CHAR($1, 'MMMM')), 9)"},
	{"MON", NULL, "UPPER(TO_CHAR($1, 'MON'))"},
	{"Q", NULL, "DATE_PART(quarter, $1)::TEXT"},
	{"IYYY", NULL, "YEAROFWEEKISO($1)::TEXT"},
	{"IW", NULL, "LPAD(WEEKISO($1)::TEXT, 2, '0')"},
};

/* Numbers may be asked for in lower case too. */
static const struct Element *
find_element(const Call *call, const char *format)
{
	for (int i = 0; i < lengthof(elements); i++)
	{
		const struct Element *element = &elements[i];
		size_t length = strlen(element->name);

		if (strncmp(format, element->name, length) != 0 &&
			!(element->can_be_read &&
			  strncmp(format, asc_tolower(element->name, length), length) == 0 &&
			  format[length] != format[length - 1]))
			continue;
		if (element->format == NULL && element->expression == NULL)
			break;
		return element;
	}
	mm_sf_refuse_call(call, psprintf("with the format element at '%s'", format));
}

/* Returns the length of the separator or quoted text that starts "format", or zero. */
static size_t
literal_length(const char *format)
{
	size_t length = strcspn(format + 1, "\"\\");

	if (format[0] == '"' && format[length + 1] == '"')
		return length + 2;
	return strspn(format, SEPARATORS);
}

/* Ends the run of elements that one TO_CHAR can print. */
static List *
flush_format(List *pieces, StringInfo format, const char *value)
{
	if (format->len == 0)
		return pieces;
	pieces = lappend(
		pieces, psprintf("TO_CHAR(%s, %s)", value, mm_snowflake_literal(format->data)));
	resetStringInfo(format);
	return pieces;
}

static char *
print(const Call *call, const char *form)
{
	const char *value = mm_sf_wall_clock(call->scope, call_arg(call, 0));
	const char *c = mm_sf_constant_text(call, 1);
	List *pieces = NIL;
	StringInfoData format;

	initStringInfo(&format);
	while (*c)
	{
		size_t length = literal_length(c);
		const struct Element *element = length == 0 ? find_element(call, c) : NULL;

		if (element == NULL)
			appendBinaryStringInfo(&format, c, (int) length);
		else if (element->format == NULL)
			pieces = lappend(flush_format(pieces, &format, value),
							 mm_sf_apply(element->expression, value));
		else
		{
			/* MM twice would be the name of the month. */
			if (format.len > 0 && format.data[format.len - 1] == element->format[0])
				pieces = flush_format(pieces, &format, value);
			appendStringInfoString(&format, element->format);
		}
		c += element ? strlen(element->name) : length;
	}
	pieces = flush_format(pieces, &format, value);
	if (pieces == NIL)
		mm_sf_refuse_call(call, "with an empty format");
	return mm_names_join(pieces, " || ");
}

static char *
parse(const Call *call, const char *function)
{
	const char *c = mm_sf_constant_text(call, 1);
	StringInfoData format;
	char *text;

	initStringInfo(&format);
	while (*c)
	{
		size_t length = literal_length(c);
		const struct Element *element = length == 0 ? find_element(call, c) : NULL;

		if (element != NULL && !element->can_be_read)
			mm_sf_refuse_call(call,
							  psprintf("with the format element %s", element->name));
		appendStringInfoString(&format, element ? element->format : pnstrdup(c, length));
		c += element ? strlen(element->name) : length;
	}
	if (strstr(format.data, "YYYY") == NULL)
		mm_sf_refuse_call(call, "with a format that has no year");
	text = psprintf("%s(%s, %s)", function, call_text(call, 0),
					mm_snowflake_literal(format.data));
	return call->type == TIMESTAMPTZOID ? mm_sf_instant(call->scope, text) : text;
}

const CallRule mm_sf_format_rules[] = {
	{"to_char", "Dt", NULL, print},
	{"to_date", "tt", "TO_DATE", parse},
	{"to_timestamp", "tt", "TO_TIMESTAMP_NTZ", parse},
	{NULL},
};
