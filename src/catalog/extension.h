/*
 * extension.h
 *		Whether the installed schema is the one that this library was written for.
 *
 * After a package is upgraded and the server restarted, it is not, until
 * ALTER EXTENSION ... UPDATE.  Meanwhile only capture may touch the catalog.
 */
#ifndef MM_CATALOG_EXTENSION_H
#define MM_CATALOG_EXTENSION_H

/* The extension's OID if it is installed, and whether at this library's version. */
extern Oid mm_catalog_extension(bool *matches);

/* Raises an error, which names the command to run, unless they match. */
extern void mm_catalog_require_current(void);

#endif
