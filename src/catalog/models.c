/*
 * models.c
 *		The table managed.models.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "catalog/extension.h"
#include "catalog/models.h"
#include "catalog/roles.h"
#include "catalog/statement.h"
#include "common/lists.h"
#include "common/locks.h"
#include "common/names.h"
#include "model/name.h"
#include "model/text/blame.h"

static List *
row_models(const List *rows)
{
	List *models = NIL;

	foreach_item(Row, row, rows)
		models = lappend(models, mm_model_from_jsonb(mm_row_jsonb(row, "definition")));
	return models;
}

List *
mm_catalog_models(void)
{
	return row_models(
		mm_catalog_run("SELECT to_jsonb(m) AS definition FROM managed.models m "
					   "ORDER BY name COLLATE \"C\""));
}

Model *
mm_catalog_model(const char *name)
{
	List *models = row_models(mm_catalog_run(
		"SELECT to_jsonb(m) AS definition FROM managed.models m WHERE name = $1",
		mm_arg_text(name)));

	return models ? linitial(models) : NULL;
}

const char *
mm_catalog_similar_model(const char *schema, const char *table)
{
	char *written = schema ? mm_name_text(schema, table) : NULL;
	List *names = NIL;

	foreach_item(Row, row,
				 mm_catalog_run("SELECT name FROM managed.models ORDER BY name"))
	{
		char *name = mm_row_text(row, "name");

		if (schema == NULL && strcmp(mm_name_parse(name).table, table) == 0)
			return name;
		names = lappend(names, name);
	}
	return written && !mm_names_contain(names, written) ? mm_nearest_name(written, names)
														: NULL;
}

Model *
mm_catalog_require_model(const char *name)
{
	char *canonical = mm_model_canonical_name(name);
	ModelName parts = mm_name_parse(canonical);
	Model *model = mm_catalog_model(canonical);
	const char *nearest;

	if (model != NULL)
		return model;
	nearest = mm_catalog_similar_model(NULL, parts.table);
	if (nearest == NULL)
		nearest = mm_catalog_similar_model(parts.schema, parts.table);
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("model \"%s\" does not exist", canonical),
					nearest ? errhint("Perhaps you meant \"%s\".", nearest)
							: errhint("The table managed.models lists the models.")));
}

/* Returns the number of rows written.  The caller's search_path is in force. */
static uint64
write_as_caller(const char *sql, Oid type, Datum argument)
{
	uint64 count;

	SPI_connect();
	if (SPI_execute_with_args(sql, 1, &type, &argument, NULL, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	count = SPI_processed;
	SPI_finish();
	return count;
}

/* All but those that come from the session. */
static char *
column_list(const char *prefix)
{
	StringInfoData list;

	initStringInfo(&list);
	for (FieldId id = 0; id < FIELD_COUNT; id++)
		if (mm_fields[id].use != USE_SESSION)
			appendStringInfo(&list, "%s%s%s", list.len > 0 ? ", " : "", prefix,
							 quote_identifier(mm_fields[id].name));
	return list.data;
}

static Oid
models_row_type(void)
{
	mm_catalog_require_current();
	return get_rel_type_id(
		get_relname_relid("models", get_namespace_oid(API_SCHEMA, false)));
}

static Datum
definition_row(const Definition *definition)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(models_row_type(), -1);

	return heap_copy_tuple_as_datum(mm_definition_to_tuple(definition, desc), desc);
}

Model *
mm_catalog_model_of(const Definition *definition)
{
	char *json =
		TextDatumGetCString(DirectFunctionCall1(row_to_json, definition_row(definition)));

	return mm_model_from_jsonb(
		DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json))));
}

/* A new role may have the name that the catalog still has for a renamed one. */
static void
free_callers_name(void)
{
	char *name = GetUserNameFromId(GetUserId(), false);

	if (strcmp(mm_catalog_current_role(name), name) == 0)
		return;
	mm_lock(LOCK_DEPLOYMENT, 0, ExclusiveLock);
	mm_catalog_follow_renames();
}

/* The update comes first since an upsert would fire the trigger twice. */
void
mm_catalog_save_model(const Definition *definition)
{
	Oid type = models_row_type();
	Datum row = definition_row(definition);
	char *columns = column_list("");
	char *values = column_list("($1).");

	free_callers_name();
	if (write_as_caller(psprintf("UPDATE managed.models SET (%s) = (%s) "
								 "WHERE name OPERATOR(pg_catalog.=) ($1).name",
								 columns, values),
						type, row) == 0)
		write_as_caller(psprintf("INSERT INTO managed.models (%s) VALUES (%s) "
								 "ON CONFLICT (name) DO UPDATE SET (%s) = (%s)",
								 columns, values, columns, values),
						type, row);
}

/*
 * An update that changed the query would take the session's settings.  The trigger takes
 * an insert that has its own for a restore's, and forgets the author.
 */
void
mm_catalog_put_model(const Model *model)
{
	const Model *stored = mm_catalog_model(model->name);
	Oid author = mm_catalog_model_author(model->name);

	if (stored != NULL &&
		compareJsonbContainers(&stored->row->root, &model->row->root) == 0)
		return;
	mm_catalog_delete_model(model->name);
	write_as_caller("INSERT INTO managed.models SELECT ($1).*", models_row_type(),
					definition_row(model->definition));
	if (stored != NULL && strcmp(stored->role, model->role) == 0)
		mm_catalog_record_role(model->name, model->role, author);
}

void
mm_catalog_delete_model(const char *name)
{
	mm_catalog_require_current();
	write_as_caller("DELETE FROM managed.models WHERE name OPERATOR(pg_catalog.=) $1",
					TEXTOID, CStringGetTextDatum(name));
}
