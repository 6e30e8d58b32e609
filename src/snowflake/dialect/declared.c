/*
 * declared.c
 *		The columns that a header declares, for a query that is not analysed.
 */
#include "postgres.h"

#include "parser/parse_type.h"
#include "utils/lsyscache.h"

#include "model/text/span.h"
#include "snowflake/dialect/translation.h"

/* Snowflake's names for types, and ours for the same values.  A modifier is dropped. */
static const struct
{
	const char *names;
	Oid type;
} snowflake_types[] = {
	{" number decimal dec numeric ", NUMERICOID},
	{" int integer smallint tinyint byteint ", INT4OID},
	{" bigint ", INT8OID},
	{" float float4 float8 double real ", FLOAT8OID},
	{" varchar char character string text nchar nvarchar nvarchar2 ", TEXTOID},
	{" binary varbinary ", BYTEAOID},
	{" boolean ", BOOLOID},
	{" date ", DATEOID},
	{" time ", TIMEOID},
	{" datetime timestamp timestamp_ntz timestampntz ", TIMESTAMPOID},
	{" timestamp_ltz timestampltz timestamp_tz timestamptz ", TIMESTAMPTZOID},
	{" variant object array ", JSONBOID},
};

/* InvalidOid if we have no such type. */
static Oid
find_type(Span written)
{
	char *name = psprintf(" %s ", mm_token_name(written.first));

	foreach_token(token, written)
	{
		if (mm_token_is(token, "with"))
			return TIMESTAMPTZOID; /* TIMESTAMP WITH [LOCAL] TIME ZONE */
	}
	for (int i = 0; i < lengthof(snowflake_types); i++)
		if (strstr(snowflake_types[i].names, name) != NULL)
			return snowflake_types[i].type;
	return InvalidOid;
}

static Column *
snowflake_column(const Model *model, const DefElem *declared)
{
	Span written = mm_span(strVal(declared->arg), SYNTAX_SNOWFLAKE);
	Span modifier = {written.first + 1, written.end};
	Column *column = palloc(sizeof(Column));

	*column = (Column){declared->defname, find_type(written), -1};
	if (!OidIsValid(column->type))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot translate a query that reads model \"%s\" for Snowflake",
					model->name),
			 errdetail(
				 "Its column \"%s\" has the type %s, which has no counterpart here.",
				 column->name, strVal(declared->arg)),
			 errhint(
				 "Write the reader in Snowflake's SQL too, with \"dialect snowflake\".")));

	/* A bare NUMBER has no fraction. */
	if (column->type == NUMERICOID)
		parseTypeString(
			psprintf("numeric%s", mm_token_is(modifier.first, "(")
									  ? mm_span_sql((Span){modifier.first,
														   mm_token_skip(modifier.first)})
									  : "(38, 0)"),
			&column->type, &column->typmod, 0);
	column->collation = get_typcollation(column->type);
	return column;
}

List *
mm_sf_declared_columns(const Model *model)
{
	List *columns = NIL;

	if (!mm_model_is_snowflake(model))
		return mm_model_declared_columns(model);
	foreach_item(DefElem, declared, model->declared_columns)
		columns = lappend(columns, snowflake_column(model, declared));
	return columns;
}

static char *
remote_type(const Model *model, const DefElem *declared, const Column *column)
{
	if (column == NULL)
		return strVal(declared->arg);
	if (mm_sf_family(column->type) == FAMILY_NONE ||
		mm_sf_family(column->type) == FAMILY_INTERVAL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("column \"%s\" of model \"%s\" cannot have the type %s on Snowflake",
					column->name, model->name, strVal(declared->arg)),
			 errhint(
				 "Declare another type, or one of Snowflake's with \"dialect snowflake\".")));
	return mm_sf_type_name(column->type, column->typmod);
}

/* Snowflake would match a list of columns with the query by position, not by name. */
char *
mm_sf_as_declared(const Model *model, char *query, bool readable)
{
	List *columns = mm_model_is_snowflake(model) ? NIL : mm_model_declared_columns(model);
	List *outputs = NIL;

	foreach_item(DefElem, declared, model->declared_columns)
	{
		char *name = readable ? mm_snowflake_readable(declared->defname)
							  : mm_snowflake_quote(mm_snowflake_fold(declared->defname));

		outputs =
			lappend(outputs,
					psprintf("%s::%s AS %s", name,
							 remote_type(model, declared,
										 columns ? list_nth(columns, item_index(declared))
												 : NULL),
							 name));
	}
	if (outputs == NIL)
		return query;
	return psprintf("SELECT\n  %s\nFROM (\n%s\n) AS query",
					mm_names_join(outputs, ",\n  "), query);
}
