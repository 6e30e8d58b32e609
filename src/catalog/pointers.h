/*
 * pointers.h
 *		What environments point at in this database.
 */
#ifndef MM_POINTERS_H
#define MM_POINTERS_H

/*
 * The id of the version behind a model in an environment.  Takes both names as
 * a user passed them, and raises an error with a hint if there is none.
 */
extern int mm_catalog_pointed_version(const char *model, const char *environment);

#endif
