/*
 * grants.h
 *		Reading and granting privileges on the relations that we keep.
 */
#ifndef MM_GRANTS_H
#define MM_GRANTS_H

#include "nodes/pg_list.h"
#include "utils/acl.h"

/* The privileges on a relation, or on one column of it; NULL if the default. */
extern Acl *mm_relation_acl(Oid relid, const char *column);

/* Adds privileges, which may be NULL, with the owner as their grantor. */
extern void mm_grant_acl(Oid relid, const char *column, const Acl *acl);

/* The roles, the owner apart, that were granted SELECT; ACL_ID_PUBLIC among them. */
extern List *mm_relation_readers(Oid relid);
extern void mm_grant_select(Oid relid, Oid role);
extern void mm_revoke_select(Oid relid, Oid role);

/* The quoted name of a role, or PUBLIC. */
extern const char *mm_grantee_name(Oid role);

extern Oid mm_relation_owner(Oid relid);

#endif
