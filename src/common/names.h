/*
 * names.h
 *		Looking things up by a name of any length.
 */
#ifndef MM_NAMES_H
#define MM_NAMES_H

#include "nodes/pg_list.h"
#include "utils/hsearch.h"

/* Lives in the memory context that is current, and copies neither names nor values. */
typedef HTAB NameMap;

extern NameMap *mm_name_map(void);
extern void mm_name_map_put(NameMap *map, const char *name, void *value);

/* NULL if there is none. */
extern void *mm_name_map_get(NameMap *map, const char *name);

/* For short lists of char *. */
extern bool mm_names_contain(const List *names, const char *name);
extern char *mm_names_join(const List *names, const char *separator);

/* "head" followed by "tail", with as much cut off the head as an identifier needs. */
extern char *mm_clipped_identifier(const char *head, const char *tail);

#endif
