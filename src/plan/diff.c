/*
 * diff.c
 *		Showing how two definitions differ.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/lists.h"
#include "common/names.h"
#include "model/fingerprint.h"
#include "plan/diff.h"

#define CONTEXT_LINES 3

/* Past this many pairs of lines, the part that differs is shown as replaced whole. */
#define MAX_PAIRS ((int64) 4000000)

typedef struct Edit
{
	char mark; /* ' ', '-' or '+' */
	const char *line;
} Edit;

static List *
split_lines(const char *text)
{
	List *lines = NIL;

	while (*text != '\0')
	{
		size_t length = strcspn(text, "\n");

		lines = lappend(lines, pnstrdup(text, length));
		text += length + (text[length] == '\n');
	}
	return lines;
}

static List *
add_edit(List *edits, char mark, const char *line)
{
	Edit *edit = palloc(sizeof(Edit));

	*edit = (Edit){mark, line};
	return lappend(edits, edit);
}

static bool
same_line(const List *old, int i, const List *new, int j)
{
	return strcmp(list_nth(old, i), list_nth(new, j)) == 0;
}

/* At [i * (length of new + 1) + j], how many lines the rests from i and j have in common.
 */
static int *
common_lengths(const List *old, const List *new)
{
	int width = list_length(new) + 1;
	int *common = palloc0(sizeof(int) * (list_length(old) + 1) * width);

	for (int i = list_length(old) - 1; i >= 0; i--)
	{
		CHECK_FOR_INTERRUPTS();
		for (int j = list_length(new) - 1; j >= 0; j--)
			common[i * width + j] =
				same_line(old, i, new, j)
					? common[(i + 1) * width + j + 1] + 1
					: Max(common[(i + 1) * width + j], common[i * width + j + 1]);
	}
	return common;
}

static List *
align_lines(List *edits, const List *old, const List *new)
{
	int width = list_length(new) + 1;
	int i = 0;
	int j = 0;

	if ((int64) list_length(old) * width <= MAX_PAIRS)
	{
		int *common = common_lengths(old, new);

		while (i < list_length(old) && j < list_length(new))
		{
			if (same_line(old, i, new, j))
			{
				edits = add_edit(edits, ' ', list_nth(old, i++));
				j++;
			}
			else if (common[(i + 1) * width + j] >= common[i * width + j + 1])
				edits = add_edit(edits, '-', list_nth(old, i++));
			else
				edits = add_edit(edits, '+', list_nth(new, j++));
		}
		pfree(common);
	}
	while (i < list_length(old))
		edits = add_edit(edits, '-', list_nth(old, i++));
	while (j < list_length(new))
		edits = add_edit(edits, '+', list_nth(new, j++));
	return edits;
}

static List *
slice(const List *lines, int head, int tail)
{
	return list_truncate(list_copy_tail(lines, head), list_length(lines) - head - tail);
}

static List *
edit_script(const List *old, const List *new)
{
	int shorter = Min(list_length(old), list_length(new));
	List *edits = NIL;
	int head = 0;
	int tail = 0;

	while (head < shorter && same_line(old, head, new, head))
		edits = add_edit(edits, ' ', list_nth(old, head++));
	while (head + tail < shorter &&
		   same_line(old, list_length(old) - 1 - tail, new, list_length(new) - 1 - tail))
		tail++;
	edits = align_lines(edits, slice(old, head, tail), slice(new, head, tail));
	for (; tail > 0; tail--)
		edits = add_edit(edits, ' ', list_nth(old, list_length(old) - tail));
	return edits;
}

static bool
is_shown(const List *edits, int at)
{
	for (int i = Max(at - CONTEXT_LINES, 0);
		 i <= at + CONTEXT_LINES && i < list_length(edits); i++)
	{
		if (((Edit *) list_nth(edits, i))->mark != ' ')
			return true;
	}
	return false;
}

static void
write_hunks(StringInfo out, const List *edits)
{
	int old_line = 0;
	int new_line = 0;

	for (int at = 0; at < list_length(edits); at++, old_line++, new_line++)
	{
		StringInfoData hunk;
		int old_count = 0;
		int new_count = 0;

		if (!is_shown(edits, at))
			continue;
		initStringInfo(&hunk);
		for (; at < list_length(edits) && is_shown(edits, at); at++)
		{
			const Edit *edit = list_nth(edits, at);

			appendStringInfo(&hunk, "%c%s\n", edit->mark, edit->line);
			old_count += edit->mark != '+';
			new_count += edit->mark != '-';
		}
		appendStringInfo(out, "@@ -%d,%d +%d,%d @@\n%s", old_line + (old_count > 0),
						 old_count, new_line + (new_count > 0), new_count, hunk.data);
		old_line += old_count;
		new_line += new_count;
	}
}

/* What decides a version and yet is not in the model file, as comments. */
static List *
hidden_lines(const ModelSnapshot *snapshot)
{
	List *lines = list_make1(psprintf("-- runs as %s", snapshot->model->role));

	foreach_item(DefElem, setting, snapshot->model->settings)
		lines = lappend(
			lines, psprintf("-- with %s = %s", setting->defname, strVal(setting->arg)));
	foreach_item(char, parent, snapshot->parents)
		lines = lappend(lines, psprintf("-- reads %s, version %s", parent,
										(char *) list_nth(snapshot->parent_versions,
														  item_index(parent))));
	return lines;
}

static List *
file_lines(const ModelSnapshot *snapshot, const ModelSnapshot *other)
{
	List *lines = snapshot ? split_lines(mm_model_export(snapshot->model)) : NIL;
	List *shared;

	if (snapshot == NULL || other == NULL)
		return lines;
	shared = hidden_lines(other);
	foreach_item(char, line, hidden_lines(snapshot))
	{
		if (!mm_names_contain(shared, line))
			lines = list_concat(lines, split_lines(line));
	}
	return lines;
}

static const char *
file_label(const ModelSnapshot *snapshot)
{
	return snapshot ? psprintf("%s\t%s", snapshot->model->name, snapshot->version)
					: "/dev/null";
}

char *
mm_snapshot_diff(const ModelSnapshot *old, const ModelSnapshot *new)
{
	StringInfoData diff;

	initStringInfo(&diff);
	appendStringInfo(&diff, "--- %s\n+++ %s\n", file_label(old), file_label(new));
	write_hunks(&diff, edit_script(file_lines(old, new), file_lines(new, old)));
	return diff.data;
}

static Jsonb *
member(Jsonb *object, const char *key)
{
	JsonbValue *value =
		getKeyJsonValueFromContainer(&object->root, key, (int) strlen(key), NULL);

	return value ? JsonbValueToJsonb(value) : NULL;
}

/* Adds the keys of "object" that "other" lacks, or has another value for. */
static List *
add_changed_keys(List *keys, Jsonb *object, Jsonb *other)
{
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		char *key;
		Jsonb *mine;
		Jsonb *theirs;

		if (token != WJB_KEY)
			continue;
		key = pnstrdup(value.val.string.val, value.val.string.len);
		mine = member(object, key);
		theirs = member(other, key);
		if (strcmp(key, "query") == 0 || strcmp(key, "written_properties") == 0 ||
			mm_names_contain(keys, key) ||
			(theirs != NULL && compareJsonbContainers(&mine->root, &theirs->root) == 0))
			continue;
		if (strcmp(key, "physical_properties") == 0 && theirs != NULL &&
			JB_ROOT_IS_OBJECT(mine) && JB_ROOT_IS_OBJECT(theirs))
			keys = add_changed_keys(keys, mine, theirs);
		else
			keys = lappend(keys, key);
	}
	return keys;
}

char *
mm_changed_keys(const Model *old, const Model *new)
{
	List *keys =
		add_changed_keys(add_changed_keys(NIL, new->row, old->row), old->row, new->row);

	return psprintf("%s changed", keys ? mm_names_join(keys, ", ") : "the header");
}
