/*
 * pointers.c
 *		What environments point at in this database.
 */
#include "postgres.h"

#include <ctype.h>

#include "catalog/environments.h"
#include "catalog/models.h"
#include "catalog/pointers.h"
#include "catalog/statement.h"
#include "common/lists.h"

#define MAX_ENVIRONMENT_NAME 255

/* As in SQLMesh, so that the name of a branch will do. */
char *
mm_environment_name(const char *name)
{
	char *folded = pstrdup(name);

	if (name[0] == '\0' || strlen(name) > MAX_ENVIRONMENT_NAME)
		ereport(ERROR, (errcode(ERRCODE_INVALID_NAME),
						errmsg("the name of an environment must have 1 to %d bytes",
							   MAX_ENVIRONMENT_NAME)));
	for (char *c = folded; *c != '\0'; c++)
	{
		if (!IS_HIGHBIT_SET(*c))
			*c = isalnum((unsigned char) *c) ? (char) pg_ascii_tolower(*c) : '_';
	}
	return folded;
}

void
mm_report_not_deployed(const char *target, const char *model, const char *environment)
{
	if (strcmp(environment, PROD) != 0)
		(void) mm_catalog_require_environment(target, environment);
	(void) mm_catalog_require_model(model);
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("model \"%s\" is not deployed in environment \"%s\"", model,
						   environment),
					errhint("Deploy it with managed.apply().")));
}

int
mm_catalog_pointed_version(const char *model, const char *environment)
{
	char *name = mm_model_canonical_name(model);
	char *folded = mm_environment_name(environment);
	List *rows = mm_catalog_run("SELECT version_id FROM managed_internal.local_pointers"
								" WHERE environment = $1 AND model = $2",
								mm_arg_text(folded), mm_arg_text(name));
	int id;

	if (rows == NIL)
		mm_report_not_deployed(LOCAL_TARGET, name, folded);
	id = (int) mm_row_int64(linitial(rows), "version_id");
	if (id == 0)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("model \"%s\" is of kind EXTERNAL", name),
				 errdetail("It only declares a source, and has no table of its own.")));
	return id;
}

List *
mm_catalog_model_pointers(const char *model)
{
	List *rows = mm_catalog_run("SELECT environment, definition, version_id, snapshot_id"
								" FROM managed_internal.local_pointers WHERE model = $1"
								" ORDER BY environment <> 'prod', environment",
								mm_arg_text(model));
	List *pointers = NIL;

	foreach_item(Row, row, rows)
	{
		LocalPointer *pointer = palloc(sizeof(LocalPointer));

		pointer->environment = mm_row_text(row, "environment");
		pointer->model = mm_model_from_jsonb(mm_row_jsonb(row, "definition"));
		pointer->version_id = (int) mm_row_int64(row, "version_id");
		pointer->snapshot_id = (int) mm_row_int64(row, "snapshot_id");
		pointers = lappend(pointers, pointer);
	}
	return pointers;
}
