/*
 * names.c
 *		Looking things up by a name of any length.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "common/lists.h"
#include "common/names.h"

typedef struct NameEntry
{
	const char *name;
	void *value;
} NameEntry;

static uint32
hash_name(const void *key, Size size)
{
	const char *name = *(const char *const *) key;

	return hash_bytes((const unsigned char *) name, (int) strlen(name));
}

static int
compare_names(const void *a, const void *b, Size size)
{
	return strcmp(*(const char *const *) a, *(const char *const *) b);
}

NameMap *
mm_name_map(void)
{
	HASHCTL control = {.keysize = sizeof(char *),
					   .entrysize = sizeof(NameEntry),
					   .hash = hash_name,
					   .match = compare_names,
					   .hcxt = CurrentMemoryContext};

	return hash_create("managed_models names", 64, &control,
					   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

void
mm_name_map_put(NameMap *map, const char *name, void *value)
{
	NameEntry *entry = hash_search(map, &name, HASH_ENTER, NULL);

	entry->value = value;
}

void *
mm_name_map_get(NameMap *map, const char *name)
{
	NameEntry *entry = hash_search(map, &name, HASH_FIND, NULL);

	return entry ? entry->value : NULL;
}

bool
mm_names_contain(const List *names, const char *name)
{
	foreach_item(char, other, names)
	{
		if (strcmp(other, name) == 0)
			return true;
	}
	return false;
}

char *
mm_names_join(const List *names, const char *separator)
{
	StringInfoData text;

	initStringInfo(&text);
	foreach_item(char, name, names)
		appendStringInfo(&text, "%s%s", item_index(name) > 0 ? separator : "", name);
	return text.data;
}

char *
mm_clipped_identifier(const char *head, const char *tail)
{
	int room = NAMEDATALEN - 1 - (int) strlen(tail);

	return psprintf("%.*s%s", pg_mbcliplen(head, (int) strlen(head), room), head, tail);
}
