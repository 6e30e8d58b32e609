/*
 * lens.c
 *		Telling the views through which a model reads a model of another role.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "common/identity.h"
#include "query/lens.h"

/* The relation of a version may start alike, but has "__" in its name. */
bool
mm_is_lens(Oid relid)
{
	char *name = get_rel_name(relid);

	return name != NULL && strncmp(name, LENS_PREFIX, strlen(LENS_PREFIX)) == 0 &&
		   strstr(name, "__") == NULL &&
		   get_rel_namespace(relid) == get_namespace_oid(DATA_SCHEMA, false);
}
