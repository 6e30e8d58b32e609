/*
 * builtin_audits.h
 *		The audits that need no AUDIT definition.
 */
#ifndef MM_BUILTIN_AUDITS_H
#define MM_BUILTIN_AUDITS_H

/*
 * "query" is written like an AUDIT's, and its macros are its parameters.  One
 * that takes a list may also use @items, which is that list without brackets,
 * and @any, which is true if "each" is true of any @item.
 */
typedef struct BuiltinAudit
{
	const char *name;
	const char *query;
	const char *defaults;
	const char *list; /* the name of the parameter that is a list */
	const char *each;
} BuiltinAudit;

/* Finishes with one that has no name. */
extern const BuiltinAudit mm_builtin_audits[];

#endif
