/*
 * window.h
 *		The views through which a model reads a model of another role.
 *
 * No role is granted another's table.  For each such parent, a reader gets a window:
 * a view in DATA_SCHEMA of the parent's visible columns.  Every statement that reads
 * it first checks that the reader's role could still read the parent by hand.
 *
 * A reader is named by its version's digest, which an EXTERNAL model has too.
 */
#ifndef MM_WINDOW_H
#define MM_WINDOW_H

#include "catalog/versions.h"

/*
 * Refuses unless the child's role may read the parent, and gives it the window if it
 * needs one.
 */
extern void mm_window_provide(const Version *parent, const char *reader,
							  const Model *child);

/* The same for all that a version reads, through VIEWs too. */
extern void mm_window_provide_all(const Version *version);

/* The window, or else the parent's relation, locked for reading; InvalidOid if none. */
extern Oid mm_window_hold(const Version *parent, const char *reader);

/* The OIDs of the windows on a relation. */
extern List *mm_windows_on(Oid relid);

/* Renames a window, and puts one on the parent's present relation in its place. */
extern void mm_window_supersede(Oid window, const Version *parent);

/* Once the reader's own relation has gone. */
extern void mm_window_drop_all(const char *reader);

/*
 * Takes back, for the models that the caller may act on, what roles may no longer
 * read; and replaces what 0.1.0 granted.  What fails is left for the next time.
 */
extern void mm_window_tidy(void);

#endif
