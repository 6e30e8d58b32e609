/*
 * lens.h
 *		The views through which a model reads a model of another role.
 *
 * No role is granted another's table.  For each such parent, a reader gets a lens:
 * a view in DATA_SCHEMA of the parent's visible columns.  Every statement that reads
 * it first checks that the reader's role could still read the parent by hand.
 *
 * A reader is named by its version's digest, which an EXTERNAL model has too.
 */
#ifndef MM_LENS_H
#define MM_LENS_H

#include "catalog/versions.h"

/*
 * Refuses unless the child's role may read the parent, and gives it the lens if it
 * needs one.
 */
extern void mm_lens_provide(const Version *parent, const char *reader,
							const Model *child);

/* The same for all that a version reads, through VIEWs too. */
extern void mm_lens_provide_all(const Version *version);

/* The lens, or else the parent's relation, locked for reading; InvalidOid if none. */
extern Oid mm_lens_hold(const Version *parent, const char *reader);

/* The OIDs of the lenses on a relation. */
extern List *mm_lenses_on(Oid relid);

/* Renames a lens, and puts one on the parent's present relation in its place. */
extern void mm_lens_supersede(Oid lens, const Version *parent);

/* Once the reader's own relation has gone. */
extern void mm_lens_drop_all(const char *reader);

/*
 * Takes back, for the models that the caller may act on, what roles may no longer
 * read; and replaces what 0.1.0 granted.  What fails is left for the next time.
 */
extern void mm_lens_tidy(void);

#endif
