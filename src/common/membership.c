/*
 * membership.c
 *		Whether the caller may act for the role that a definition names.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "common/compat.h"
#include "common/membership.h"

bool
mm_acts_for(const char *role)
{
	Oid oid = get_role_oid(role, true);

	return OidIsValid(oid) ? member_can_set_role(GetUserId(), oid) : superuser();
}
