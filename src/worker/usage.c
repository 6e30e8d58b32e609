/*
 * usage.c
 *		How much of this worker's time each role has had lately.
 *
 * If each worker divides its own time fairly, so does the pool.  So nothing is shared.
 */
#include "postgres.h"

#include <math.h>

#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "worker/usage.h"

#define HALF_LIFE (10.0 * USECS_PER_SEC)

typedef struct RoleUsage
{
	Oid role;
	double microseconds;
	TimestampTz as_of;
} RoleUsage;

static HTAB *usages;

static RoleUsage *
usage_at(Oid role, TimestampTz now)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(RoleUsage)};
	RoleUsage *usage;
	bool found;

	if (usages == NULL)
		usages =
			hash_create("managed_models usage", 16, &control, HASH_ELEM | HASH_BLOBS);
	usage = hash_search(usages, &role, HASH_ENTER, &found);
	if (!found)
		usage->microseconds = 0;
	else if (now > usage->as_of)
		usage->microseconds *= exp2((double) (usage->as_of - now) / HALF_LIFE);
	usage->as_of = now;
	return usage;
}

void
mm_usage_charge(Oid role, int64 microseconds)
{
	usage_at(role, GetCurrentTimestamp())->microseconds += (double) microseconds;
}

double
mm_usage_of(Oid role, TimestampTz now)
{
	return usage_at(role, now)->microseconds;
}
