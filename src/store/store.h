/*
 * store.h
 *		The relations that stand for versions.
 *
 * All are created by the extension's owner in DATA_SCHEMA, and handed to the
 * model's role with no grants.
 */
#ifndef MM_STORE_H
#define MM_STORE_H

#include "catalog/snapshots.h"
#include "catalog/versions.h"
#include "query/analysis.h"

/* table.c */

/* InvalidOid if there is none.  Takes no lock. */
extern Oid mm_store_relation(const char *name);

/* Finds a relation in any schema and locks it as a reader does; InvalidOid if none. */
extern Oid mm_store_hold(const char *schema, const char *name);

/* An empty table of Columns that refuses writes from SQL. */
extern Oid mm_store_create_table(const char *name, List *columns, Oid owner,
								 int fillfactor);

/* Makes the model's role the owner of a table, which may be InvalidOid. */
extern void mm_store_hand_to_role(Oid relid, const Model *model);

/* The Columns of a table or view by attribute number; a dropped one has no type. */
extern List *mm_store_columns(Oid relid);

/* The same without the dropped and the bookkeeping ones. */
extern List *mm_store_visible_columns(Oid relid);

/* In name, type and order. */
extern bool mm_same_columns(List *some, List *others);

/* Undoes what default privileges granted on a relation just created. */
extern void mm_store_revoke_all(Oid relid);

/* view.c */

/*
 * Makes the relation of a VIEW version a view of this query, in which parents
 * are their relations.  Does nothing if it already is; otherwise creates or
 * replaces it, and restores any pointers that a cascade took.
 */
extern void mm_store_ensure_view(const Version *version, const Analysis *analysis);
extern bool mm_store_view_is_current(const Version *version, const Analysis *analysis);

/* Analyses the query of a VIEW version afresh, and ensures its view. */
extern void mm_store_rebind_view(const Version *version);

/*
 * Takes the query from the view of a superseded version, so that it no longer blocks
 * DDL on its sources, unless something is using it.  Ensuring the view undoes this.
 */
extern void mm_store_unbind_view(const Version *version);

/* The same for any VIEW version, whose readers it waits for.  They then get an error. */
extern void mm_store_detach_view(const Version *version);

/* The name that the relation of a snapshot's version has, or will have. */
extern char *mm_store_relation_name(const ModelSnapshot *snapshot);

/* The version's relation, which must exist, locked in ACCESS SHARE. */
extern Oid mm_store_open(const Version *version);

/* A query for the visible columns of that relation, or of any. */
extern char *mm_store_select_from(Oid relid);
extern char *mm_store_select_all(const Version *version);

extern List *mm_column_names(const List *columns);

/* replace.c */

/*
 * Puts a filled table, whose columns may differ, in the place of the version's
 * relation (if that still exists) and under its name.  Pointers, VIEW versions,
 * grants and indexes follow.  Refuses if a user's object would be lost.
 */
extern void mm_store_replace(const Version *version, Oid replacement);

/* Takes ACCESS EXCLUSIVE on it, and on every view through which readers come to it. */
extern void mm_store_lock_out_readers(Oid relid);

/* Drops the relation of a superseded version, which a rollback would build again. */
extern void mm_store_discard(const Version *version);

/* Drops a table or a view, with its lenses.  Refuses if anything else depends on it. */
extern void mm_store_drop(Oid relid);

/* indexes.c */

/*
 * Builds an index that maintenance wants.  "definition" is what follows the table's name
 * in CREATE INDEX.  The caller has become the model that wants it.
 */
extern void mm_store_create_lookup(Oid relid, const char *definition);

/* Builds and drops indexes until the table has those that the model declares. */
extern void mm_store_sync_indexes(const Model *model, Oid relid);

/* Its first half, which does not disturb readers, and the OIDs that the second drops. */
extern void mm_store_build_indexes(const Model *model, Oid relid);
extern List *mm_store_stale_indexes(const Model *model, Oid relid);

/* Gives a new table the indexes made by hand on an old one, warning of any that fail. */
extern void mm_store_copy_indexes(const Model *model, Oid from, Oid to);

/* The first drops every index, and returns those made by hand for the second to build. */
extern List *mm_store_lift_indexes(const Model *model, Oid relid);
extern void mm_store_put_indexes(List *copies, Oid relid);

/* Refuses an index on a column that is not among these Columns. */
extern void mm_store_check_indexes(const Model *model, const List *columns);

#endif
