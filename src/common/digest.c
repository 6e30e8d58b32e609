/*
 * digest.c
 *		SHA-256 in hexadecimal.
 */
#include "postgres.h"

#include "common/sha2.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "common/digest.h"

char *
mm_digest(const char *input, int digits)
{
	bytea *digest =
		DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(input)));
	char hex[PG_SHA256_DIGEST_STRING_LENGTH] = {0};

	hex_encode(VARDATA_ANY(digest), PG_SHA256_DIGEST_LENGTH, hex);
	return pnstrdup(hex, digits);
}
