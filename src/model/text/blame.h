/*
 * blame.h
 *		Making errors say which model they are about, and where in its text.
 */
#ifndef MM_BLAME_H
#define MM_BLAME_H

#include "nodes/pg_list.h"

/* The work that is blamed may keep this up to date as it goes. */
typedef struct Blame
{
	const char *model; /* NULL until it is known */
	const char *file;  /* the name of the file, if it has one */

	/*
	 * An error that points into a piece of SQL is placed where that piece is
	 * next found in "text", from the byte "anchor" on.  Any other is placed at
	 * the anchor, unless that is negative.
	 */
	const char *text;
	int anchor;
} Blame;

/* Runs "work", and starts the message of any error with the model and the place. */
extern void mm_blame(Blame *blame, void (*work)(void *arg), void *arg);

/* An error context callback: the parser's positions are positions in "text". */
extern void mm_errors_point_into(void *text);

/* The string in "names" for which "name" is probably a slip, or NULL. */
extern const char *mm_nearest_name(const char *name, const List *names);

#endif
