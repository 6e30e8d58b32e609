/*
 * blame.c
 *		Making errors say which model they are about, and where in its text.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/varlena.h"

#include "common/lists.h"
#include "model/text/blame.h"

/* Clients print the whole text of an error, so a longer one is left out. */
#define MAX_SHOWN_TEXT 8192

/* The byte of the text that the error is about, or -1. */
static int
error_offset(const Blame *blame, const ErrorData *error)
{
	const char *place;

	if (blame->text == NULL)
		return -1;
	if (error->internalquery == NULL || error->internalquery[0] == '\0' ||
		error->internalpos <= 0)
		return blame->anchor;

	if (strncmp(blame->text, error->internalquery, strlen(error->internalquery)) == 0)
		place = blame->text;
	else
		place = strstr(blame->text + Max(blame->anchor, 0), error->internalquery);
	if (place == NULL)
		return blame->anchor;
	for (int i = 1; i < error->internalpos && *place != '\0'; i++)
		place += pg_mblen(place);
	return (int) (place - blame->text);
}

static char *
line_and_column(const char *text, int offset)
{
	int line = 1;
	int line_start = 0;

	for (int i = 0; i < offset; i++)
	{
		if (text[i] == '\n')
		{
			line++;
			line_start = i + 1;
		}
	}
	return psprintf("line %d, column %d", line,
					pg_mbstrlen_with_len(text + line_start, offset - line_start) + 1);
}

static void
add_blame(const Blame *blame, ErrorData *error)
{
	int offset = error_offset(blame, error);
	StringInfoData where;

	initStringInfo(&where);
	if (blame->file != NULL)
		appendStringInfo(&where, ", file \"%s\"", blame->file);
	if (blame->model != NULL)
		appendStringInfo(&where, ", model \"%s\"", blame->model);
	if (offset >= 0)
	{
		bool shown = strlen(blame->text) <= MAX_SHOWN_TEXT;

		appendStringInfo(&where, ", %s", line_and_column(blame->text, offset));
		error->internalquery = shown ? pstrdup(blame->text) : NULL;
		error->internalpos = shown ? pg_mbstrlen_with_len(blame->text, offset) + 1 : 0;
	}
	error->cursorpos = 0;
	if (where.len > 0)
		error->message = psprintf("%s: %s", where.data + strlen(", "), error->message);
}

void
mm_blame(Blame *blame, void (*work)(void *arg), void *arg)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		work(arg);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		if (error->sqlerrcode != ERRCODE_QUERY_CANCELED)
			add_blame(blame, error);
		ReThrowError(error);
	}
	PG_END_TRY();
}

void
mm_errors_point_into(void *text)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(text);
	}
}

/* Whether "name" is most of "known", or the start of it, with letters left out. */
static bool
is_abbreviation(const char *name, const char *known)
{
	size_t length = strlen(name);

	if (length < 6 ||
		(strncmp(name, known, length) != 0 && 3 * length < 2 * strlen(known)))
		return false;
	for (; *known != '\0'; known++)
		name += *name == *known;
	return *name == '\0';
}

/* A slip is a letter or two amiss, or an abbreviation. */
const char *
mm_nearest_name(const char *name, const List *names)
{
	int length = (int) strlen(name);
	int best = length < 4 ? 2 : length < 16 ? 3 : 4;
	const char *nearest = NULL;

	if (length >= NAMEDATALEN)
		return NULL;
	foreach_item(char, known, names)
	{
		int distance =
			varstr_levenshtein(name, length, known, (int) strlen(known), 1, 1, 1, true);

		if (is_abbreviation(name, known))
			distance = Min(distance, 2);
		if (distance < best)
		{
			best = distance;
			nearest = known;
		}
	}
	return nearest;
}
