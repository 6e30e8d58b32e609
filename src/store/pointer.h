/*
 * pointer.h
 *		The views through which an environment shows its versions.
 */
#ifndef MM_POINTER_H
#define MM_POINTER_H

#include "catalog/pointers.h"
#include "catalog/versions.h"

/* pointer.c */

/* The view that we made for the model there, or InvalidOid.  Takes no lock. */
extern Oid mm_pointer_find(const Model *model, const char *environment);

/* The same, but locked as by a reader, so that no deployment moves it. */
extern Oid mm_pointer_hold(const Model *model, const char *environment);

/*
 * Refuses unless the view could be made to show these Columns, or be dropped,
 * with nothing of a user's lost.
 */
extern void mm_pointer_check_move(const Model *model, Oid view, const List *columns);
extern void mm_pointer_check_drop(const Model *model, Oid view);

/* Refuses if something that is not the model's view has its name. */
extern void mm_pointer_check_name(const Model *model, const char *environment);

/*
 * Creates or moves the view, and gives it the model's owner, comments and
 * grants.  "previous" is the model that it showed so far, or NULL.  The caller
 * has locked an existing view.
 */
extern void mm_pointer_write(const Model *model, const Model *previous,
							 const char *environment, const Version *version);

/* Makes a view one of ours, and read-only. */
extern void mm_pointer_mark(Oid view, const char *model, const char *environment);

/* Only the comments and grants, which does not disturb readers. */
extern void mm_pointer_describe(const Model *model, const Model *previous,
								const char *environment);

/* Whether a view is one of ours; if so, moves it to the version's relation. */
extern bool mm_is_pointer(Oid view);

/* What the catalog has for this view; NULL unless it shows a version. */
extern LocalPointer *mm_pointer_of_view(Oid view);
extern char *mm_pointer_model(Oid view); /* the name that it claims, or NULL */
extern void mm_pointer_retarget(Oid view, const Version *version);

/* Re-creates the views of a version that a cascade has taken. */
extern void mm_pointer_restore_all(const Version *version);

/*
 * A restore with --no-owner leaves everything to whoever ran it.  This gives the model's
 * role the version's relation again, with its views.
 */
extern void mm_pointer_hand_over(const Version *version, const Model *model);

/* The OIDs of the roles that the model grants to; raises an error for a missing one. */
extern List *mm_declared_readers(const Model *model);

/* schema.c */

/* The unquoted name of the schema that holds the model's view. */
extern char *mm_pointer_schema(const Model *model, const char *environment);

/* Refuses unless the model's role, or both its author and the caller, may have a view
 * created there. */
extern void mm_schema_require_create(const Model *model, const char *environment);

/* Creates that schema if need be, and returns it. */
extern Oid mm_schema_ensure(const Model *model, const char *environment);

/* If that schema is our doing, lets the model's declared readers use it. */
extern void mm_schema_admit_readers(const Model *model, const char *environment);

/* Gives the role its schema in prod, if that is our doing and "holder" has it. */
extern void mm_schema_hand_over(const Model *model, Oid holder);

/* Drops the schemas that were created for an environment, if they are empty. */
extern void mm_schema_drop_all(const char *environment);

#endif
