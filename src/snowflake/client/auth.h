/*
 * auth.h
 *		The bearer token of a request.
 */
#ifndef MM_AUTH_H
#define MM_AUTH_H

#include "snowflake/client/account.h"

/* The mapping's token, or a newly signed JWT.  Raises an error if the key is unusable. */
extern char *mm_bearer_token(const Account *account);

#endif
