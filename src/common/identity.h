/*
 * identity.h
 *		Running code as somebody else.
 *
 * An error needs no cleanup: aborting a transaction or subtransaction puts
 * back both the user and the settings.
 */
#ifndef MM_IDENTITY_H
#define MM_IDENTITY_H

#include "nodes/pg_list.h"

#define API_SCHEMA "managed"
#define INTERNAL_SCHEMA "managed_internal"
#define DATA_SCHEMA "managed_data"

typedef struct Identity
{
	Oid user;
	int security_context;
	int guc_level;
} Identity;

/* Each returns the identity to go back to. */
extern Identity mm_become_role(Oid role, List *settings);
extern Identity mm_become_extension_owner(void);
extern void mm_identity_restore(Identity previous);

/*
 * Raises unless the innermost identity came from mm_become_role.  Whatever analyses,
 * folds or runs a user's SQL calls this first: even reading a literal can run the
 * CHECK of a domain.
 */
extern void mm_require_model_identity(void);

/* Changes a setting until the innermost identity is restored. */
extern void mm_identity_set(const char *name, const char *value);

extern Oid mm_extension_owner(void);

#endif
