/*
 * roles.h
 *		The roles that definitions name.
 *
 * A definition has its role by name, so that a dump carries it.  A role can be renamed
 * from any database, and no trigger tells us.  So we keep each name's OID too: reading
 * a definition goes by that at once, and the next deployment corrects the stored names.
 */
#ifndef MM_ROLES_H
#define MM_ROLES_H

#include "utils/jsonb.h"

/* What the role that the catalog has under this name is called now. */
extern char *mm_catalog_current_role(char *name);

/* The row of managed.models, with that name in it. */
extern Jsonb *mm_catalog_with_current_role(Jsonb *definition);

/* For a model that gets a name or a role.  "author" is who did it, or InvalidOid. */
extern void mm_catalog_record_role(const char *model, const char *role, Oid author);

/* That author; InvalidOid if unknown. */
extern Oid mm_catalog_model_author(const char *model);

/* Corrects the stored names.  The caller holds the deployment lock. */
extern void mm_catalog_follow_renames(void);

/* Records the roles that a restore brought, and forgets the authors of what has gone. */
extern void mm_catalog_tidy_roles(void);

#endif
