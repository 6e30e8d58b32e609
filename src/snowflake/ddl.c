/*
 * ddl.c
 *		The text of the statements that build and change models on Snowflake.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "common/lists.h"
#include "common/names.h"
#include "snowflake/clauses.h"
#include "snowflake/ddl.h"

static char *
database_of(const Model *model, const char *database)
{
	if (model->catalog != NULL)
		return mm_snowflake_fold(model->catalog);
	return database ? pstrdup(database) : NULL;
}

RemoteName *
mm_snowflake_physical_name(const Model *model, const char *version, bool preview,
						   const char *database)
{
	RemoteName *name = palloc(sizeof(RemoteName));
	const char *schema = mm_snowflake_fold(model->schema);

	name->database = database_of(model, database);
	name->schema = psprintf("MANAGED__%s", schema);
	name->table =
		psprintf("%s__%s__%s%s", schema, mm_snowflake_fold(model->table),
				 asc_toupper(version, strlen(version)), preview ? "__PREVIEW" : "");
	return name;
}

RemoteName *
mm_snowflake_view_name(const Model *model, const char *environment, const char *database)
{
	RemoteName *name = palloc(sizeof(RemoteName));

	name->database = database_of(model, database);
	name->schema =
		mm_snowflake_fold(strcmp(environment, "prod") == 0
							  ? model->schema
							  : psprintf("%s__%s", model->schema, environment));
	name->table = mm_snowflake_fold(model->table);
	return name;
}

const char *
mm_snowflake_object_type(ModelKind kind, bool preview)
{
	if (kind == KIND_VIEW)
		return "VIEW";
	return kind == KIND_MANAGED && !preview ? "DYNAMIC TABLE" : "TABLE";
}

char *
mm_snowflake_create_schema(const RemoteName *name)
{
	return psprintf("CREATE SCHEMA IF NOT EXISTS %s", mm_snowflake_quote_schema(name));
}

static const char *
column_description(const Model *model, const char *column)
{
	foreach_item(DefElem, description, model->column_descriptions)
	{
		if (strcmp(mm_snowflake_fold(description->defname), mm_snowflake_fold(column)) ==
			0)
			return strVal(description->arg);
	}
	return NULL;
}

/* To comment on one column, the statement must list them all. */
static char *
commented_columns(const RemoteTable *table, const RemoteQuery *query)
{
	List *columns = NIL;

	if (table->model->column_descriptions == NIL)
		return "";
	if (query->column_names == NIL)
	{
		ereport(
			NOTICE,
			(errmsg("the column descriptions of model \"%s\" are not sent to Snowflake",
					table->model->name),
			 errdetail("The names of its columns are not known."),
			 errhint("Declare them with the header key \"columns\".")));
		return "";
	}
	foreach_item(char, name, query->column_names)
	{
		const char *description = column_description(table->model, name);
		char *column = table->name ? mm_snowflake_quote(mm_snowflake_fold(name))
								   : mm_snowflake_readable(name);

		if (description != NULL)
			column = psprintf("%s COMMENT %s", column, mm_snowflake_literal(description));
		columns = lappend(columns, column);
	}
	return psprintf(" (\n  %s\n)", mm_names_join(columns, ",\n  "));
}

static char *
create_statement(const RemoteTable *table, const char *name, const RemoteQuery *query)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "CREATE OR REPLACE %s %s%s", mm_snowflake_created_type(table),
					 name, commented_columns(table, query));
	foreach_item(Clause, clause, mm_snowflake_clauses(table))
		appendStringInfo(&out, "\n  %s", clause->text);
	appendStringInfo(&out, "\nAS %s", query->text);
	return out.data;
}

char *
mm_snowflake_create(const RemoteTable *table, const RemoteQuery *query)
{
	return create_statement(table, mm_snowflake_quote_name(table->name), query);
}

char *
mm_snowflake_readable_create(const Model *model, const RemoteQuery *query)
{
	RemoteTable table = {.model = model};

	return create_statement(
		&table, mm_snowflake_readable_name(model->catalog, model->schema, model->table),
		query);
}

/* Only the AS before the query starts a line, outside brackets and strings. */
RemoteQuery *
mm_snowflake_query_in(const char *creation)
{
	const Token *token = mm_tokenize(creation, SYNTAX_SNOWFLAKE);
	RemoteQuery *query = palloc0(sizeof(RemoteQuery));

	for (; !mm_token_is(token, "as") || token->start[-1] != '\n';
		 token = mm_token_skip(token))
	{
		if (token->kind == TOKEN_END)
			elog(ERROR, "could not find the query in \"%s\"", creation);
		if (token->closer > 0 && memchr(creation, '\n', token->start - creation) == NULL)
			foreach_item(Span, column, mm_span_items((Span){token, mm_token_skip(token)}))
				query->column_names =
					lappend(query->column_names, mm_token_value(column->first));
	}
	query->text = pstrdup(token[1].start);
	return query;
}

/* Unlike a new table, it may be read at once, so it does not wait for its schedule. */
char *
mm_snowflake_recreate(const RemoteTable *table, const char *creation)
{
	Model model = *table->model;
	RemoteTable copy = *table;

	model.properties =
		list_delete_ptr(list_copy(model.properties),
						unconstify(Property *, mm_model_property(&model, "initialize")));
	copy.model = &model;
	return mm_snowflake_create(&copy, mm_snowflake_query_in(creation));
}

char *
mm_snowflake_create_pointer(const RemoteName *view, const RemoteTable *table)
{
	const char *description = table->model->description;

	return psprintf(
		"CREATE OR REPLACE VIEW %s COPY GRANTS%s\nAS SELECT * FROM %s",
		mm_snowflake_quote_name(view),
		description ? psprintf(" COMMENT = %s", mm_snowflake_literal(description)) : "",
		mm_snowflake_quote_name(table->name));
}

static void
refuse_change(const Model *model, const char *what)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot change %s of model \"%s\" in place on Snowflake", what,
					model->name),
			 errhint("Change the model's stamp as well, to build a new version.")));
}

/* Returns what follows the name in ALTER, or NULL if there is nothing to do. */
static const char *
clause_action(const Model *model, const Clause *clause, bool removed)
{
	const char *key = clause->key;

	/* These count at creation only, or have one value; another refresh_mode is another
	 * version. */
	if (strcmp(key, "INITIALIZE") == 0 || strcmp(key, "REFRESH_MODE") == 0 ||
		strcmp(key, "COPY GRANTS") == 0 || strcmp(key, "SCHEDULER") == 0)
		return NULL;
	if (strcmp(key, CLUSTER_BY_KEY) == 0)
		return removed ? "DROP CLUSTERING KEY" : clause->text;
	if (strcmp(key, "EXTERNAL_VOLUME") == 0 || strcmp(key, "CATALOG") == 0 ||
		strcmp(key, "BASE_LOCATION") == 0)
		refuse_change(model, key);
	if (!clause->assigns && strcmp(key, "FROZEN WHERE") != 0 &&
		strcmp(key, "IMMUTABLE WHERE") != 0)
		refuse_change(model, key);
	return removed ? psprintf("UNSET %s", key) : psprintf("SET %s", clause->text);
}

static List *
clause_actions(const RemoteTable *table, const RemoteTable *old_table)
{
	List *clauses = mm_snowflake_clauses(table);
	List *old_clauses = mm_snowflake_clauses(old_table);
	List *actions = NIL;
	const char *action;

	foreach_item(Clause, old, old_clauses)
	{
		if (mm_snowflake_find_clause(clauses, old->key) == NULL &&
			(action = clause_action(table->model, old, true)) != NULL)
			actions = lappend(actions, pstrdup(action));
	}
	foreach_item(Clause, clause, clauses)
	{
		const Clause *old = mm_snowflake_find_clause(old_clauses, clause->key);

		if ((old == NULL || strcmp(old->text, clause->text) != 0) &&
			(action = clause_action(table->model, clause, false)) != NULL)
			actions = lappend(actions, pstrdup(action));
	}
	return actions;
}

static List *
column_actions(const Model *model, const Model *before)
{
	List *actions = NIL;

	foreach_item(DefElem, old, before->column_descriptions)
	{
		if (column_description(model, old->defname) == NULL)
			actions = lappend(
				actions, psprintf("ALTER COLUMN %s UNSET COMMENT",
								  mm_snowflake_quote(mm_snowflake_fold(old->defname))));
	}
	foreach_item(DefElem, new, model->column_descriptions)
	{
		const char *old = column_description(before, new->defname);

		if (old == NULL || strcmp(old, strVal(new->arg)) != 0)
			actions = lappend(
				actions, psprintf("ALTER COLUMN %s COMMENT %s",
								  mm_snowflake_quote(mm_snowflake_fold(new->defname)),
								  mm_snowflake_literal(strVal(new->arg))));
	}
	return actions;
}

List *
mm_snowflake_alter(const RemoteTable *table, const Model *before)
{
	const Model *model = table->model;
	const char *type = mm_snowflake_object_type(model->kind, table->preview);
	RemoteTable old_table = *table;
	List *statements = NIL;

	old_table.model = before;
	if (strcmp(mm_snowflake_created_type(table), mm_snowflake_created_type(&old_table)) !=
		0)
		refuse_change(model, "the creatable_type");
	if (model->kind == KIND_FULL && model->table_format != NULL && !table->preview)
		type = "ICEBERG TABLE";

	foreach_item(
		char, action,
		list_concat(clause_actions(table, &old_table), column_actions(model, before)))
		statements =
			lappend(statements, psprintf("ALTER %s %s %s", type,
										 mm_snowflake_quote_name(table->name), action));
	return statements;
}
