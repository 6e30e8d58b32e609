/*
 * clauses.c
 *		A model's properties as the clauses of Snowflake's CREATE statements.
 *
 * A property that we do not know goes as it was written, since Snowflake gains
 * them faster than we could follow.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "utils/formatting.h"

#include "common/lists.h"
#include "common/names.h"
#include "snowflake/clauses.h"
#include "snowflake/dialect/written.h"

#define CURRENT_WAREHOUSE "CURRENT_WAREHOUSE()"
#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_$"

#define MAX_DAYS 90

#define is_among(key, keys) is_in_array(key, keys, lengthof(keys))

/* The first three become words between CREATE and TABLE; the last is for this database.
 */
static const char *const unsent_keys[] = {"creatable_type", "transient", "secure",
										  "audit_refreshes"};

static const char *const dynamic_keys[] = {"target_lag", "warehouse", "refresh_mode",
										   "initialize", "initialization_warehouse"};

/* Unlike those above, they would change the rows of another kind if left out. */
static const char *const dynamic_only_keys[] = {"scheduler",	 "require user",
												"frozen where",	 "immutable where",
												"backfill from", "execute as"};

static const char *const iceberg_keys[] = {
	"external_volume", "catalog",	  "base_location",	 "target_file_size",
	"partition by",	   "path_layout", "iceberg_version", "table_properties"};

static const char *const retention_keys[] = {"data_retention_time_in_days",
											 "max_data_extension_time_in_days"};

/*
 * The clauses that a preview keeps, so that its rows are as well protected as the
 * dynamic table's.  A clause's key is its first two words at most.
 */
static const char *const access_keys[] = {
	"row access",		"with row", "aggregation policy",
	"with aggregation", "tag",		"with tag"};

/* Their values are keywords, however they were written. */
static const char *const keyword_keys[] = {"refresh_mode", "initialize", "scheduler"};

static const struct
{
	const char *name;
	int64 seconds;
} lag_units[] = {{"day", SECS_PER_DAY},
				 {"hour", SECS_PER_HOUR},
				 {"minute", SECS_PER_MINUTE},
				 {"second", 1}};

static bool
is_in_array(const char *key, const char *const *keys, int count)
{
	for (int i = 0; i < count; i++)
		if (strcmp(key, keys[i]) == 0)
			return true;
	return false;
}

static char *
upper_case(const char *text)
{
	return asc_toupper(text, strlen(text));
}

static bool
is_word(const char *text)
{
	return text[0] != '\0' && strchr("0123456789$", text[0]) == NULL &&
		   text[strspn(text, WORD_CHARACTERS)] == '\0';
}

/* A fraction of a second is dropped, since the lag is a bound. */
char *
mm_snowflake_lag(int64 target_lag)
{
	int64 seconds = Max(target_lag / USECS_PER_SEC, 1);
	int unit = 0;

	if (target_lag == LAG_DOWNSTREAM)
		return pstrdup("DOWNSTREAM");
	while (seconds % lag_units[unit].seconds != 0)
		unit++;
	return psprintf(INT64_FORMAT " %s%s", seconds / lag_units[unit].seconds,
					lag_units[unit].name, seconds == lag_units[unit].seconds ? "" : "s");
}

static bool
is_snowflake_lag(const char *text)
{
	const char *rest = text + strspn(text, "0123456789");

	for (int i = 0; rest > text && i < lengthof(lag_units); i++)
		if (pg_strcasecmp(rest, psprintf(" %s", lag_units[i].name)) == 0 ||
			pg_strcasecmp(rest, psprintf(" %ss", lag_units[i].name)) == 0)
			return true;
	return false;
}

/*
 * A shared table gets the tightest lag of its environments, which may not be the one
 * written in this model.  So the written text serves only for people to read.
 */
static char *
lag_value(const RemoteTable *table, const char *written)
{
	if (table->model->target_lag == LAG_DOWNSTREAM)
		return mm_snowflake_lag(LAG_DOWNSTREAM);
	if (table->name == NULL && is_snowflake_lag(written))
		return mm_snowflake_literal(written);
	return mm_snowflake_literal(mm_snowflake_lag(table->model->target_lag));
}

/* Reads the quoted name or string at "start"; returns where it ends. */
static const char *
read_quoted(const char *start, StringInfo value)
{
	const char *c = start + 1;

	initStringInfo(value);
	for (; *c && (*c != *start || c[1] == *start); c++)
	{
		if (*c == *start || (*start == '\'' && *c == '\\' && c[1] != '\0'))
			c++;
		appendStringInfoChar(value, *c);
	}
	return *c ? c + 1 : c;
}

static char *
warehouse_value(const RemoteTable *table, const char *name, PropertyForm form)
{
	StringInfoData unquoted;

	if (form == PROPERTY_QUOTED)
		return mm_snowflake_quote(name);
	if (pg_strcasecmp(name, CURRENT_WAREHOUSE) == 0)
		return pstrdup(CURRENT_WAREHOUSE);
	if (name[0] == '"' && *read_quoted(name, &unquoted) == '\0')
		return mm_snowflake_quote(unquoted.data);
	return mm_snowflake_quote(table->name && is_word(name) ? upper_case(name) : name);
}

char *
mm_snowflake_resolve_warehouses(const char *statement,
								char *(*spell)(const char *name, void *arg), void *arg)
{
	static const char marker[] = "WAREHOUSE = ";
	const char *c = statement;
	StringInfoData out, quoted;

	/* The properties end where the query starts. */
	initStringInfo(&out);
	while (*c && strncmp(c, "\nAS ", 4) != 0)
	{
		const char *next = c + 1;
		bool is_value = out.len >= strlen(marker) &&
						strcmp(out.data + out.len - strlen(marker), marker) == 0;

		if (*c == '"' || *c == '\'')
			next = read_quoted(c, &quoted);
		if (is_value && *c == '"')
			appendStringInfoString(&out, mm_snowflake_quote(spell(quoted.data, arg)));
		else if (is_value &&
				 strncmp(c, CURRENT_WAREHOUSE, strlen(CURRENT_WAREHOUSE)) == 0)
		{
			appendStringInfoString(&out, mm_snowflake_quote(spell(NULL, arg)));
			next = c + strlen(CURRENT_WAREHOUSE);
		}
		else
			appendBinaryStringInfo(&out, c, (int) (next - c));
		c = next;
	}
	appendStringInfoString(&out, c);
	return out.data;
}

static char *
property_value(const RemoteTable *table, const Property *property)
{
	const char *key = property->key;

	if (strcmp(key, "target_lag") == 0)
		return lag_value(table, property->value);
	if (strcmp(key, "warehouse") == 0 || strcmp(key, "initialization_warehouse") == 0)
		return warehouse_value(table, property->value, property->form);
	if (is_among(key, keyword_keys) && is_word(property->value))
		return upper_case(property->value);
	if (strcmp(key, "data_retention_time_in_days") == 0)
		return psprintf("%d", table->model->retention_days);
	if (strcmp(key, "max_data_extension_time_in_days") == 0)
		return psprintf("%d", table->model->max_extension_days);

	switch (property->form)
	{
		case PROPERTY_STRING:
			return mm_snowflake_literal(property->value);
		case PROPERTY_QUOTED:
			return mm_snowflake_quote(property->value);
		case PROPERTY_BOOLEAN:
			return upper_case(property->value);
		default:
			return mm_snowflake_respell(table->model, property->value);
	}
}

static Clause *
make_clause(const char *key, const char *value, bool assigns)
{
	Clause *clause = palloc(sizeof(Clause));

	clause->key = key;
	clause->assigns = assigns;
	clause->text =
		value[0] == '\0' ? key : psprintf("%s %s%s", key, assigns ? "= " : "", value);
	return clause;
}

static bool
applies(const RemoteTable *table, const char *key)
{
	if (is_among(key, unsent_keys) ||
		(strcmp(key, "comment") == 0 && table->model->description != NULL))
		return false;
	if (is_among(key, retention_keys))
		return table->model->kind != KIND_VIEW;
	if (table->model->kind != KIND_MANAGED)
		return !is_among(key, dynamic_keys);
	return !table->preview || is_among(key, access_keys);
}

static Clause *
cluster_by_clause(const Model *model)
{
	List *keys = NIL;

	foreach_item(char, key, model->clustered_by)
		keys = lappend(keys, mm_snowflake_respell(model, key));
	return make_clause(CLUSTER_BY_KEY, psprintf("(%s)", mm_names_join(keys, ", ")),
					   false);
}

List *
mm_snowflake_clauses(const RemoteTable *table)
{
	const Model *model = table->model;
	List *clauses = NIL;

	if (model->kind == KIND_MANAGED && !table->preview &&
		mm_model_property(model, "warehouse") == NULL)
	{
		const char *name = table->warehouse ? table->warehouse : CURRENT_WAREHOUSE;

		clauses = list_make1(make_clause(
			"WAREHOUSE", warehouse_value(table, name, PROPERTY_STRING), true));
	}
	foreach_item(Property, property, model->properties)
	{
		if (applies(table, property->key))
			clauses = lappend(clauses, make_clause(upper_case(property->key),
												   property_value(table, property),
												   property->form != PROPERTY_CLAUSE));
	}
	if (model->clustered_by != NIL && model->kind != KIND_VIEW)
		clauses = lappend(clauses, cluster_by_clause(model));
	if (model->description != NULL)
		clauses =
			lappend(clauses, make_clause("COMMENT",
										 mm_snowflake_literal(model->description), true));
	return clauses;
}

const Clause *
mm_snowflake_find_clause(const List *clauses, const char *key)
{
	foreach_item(Clause, clause, clauses)
	{
		if (strcmp(clause->key, key) == 0)
			return clause;
	}
	return NULL;
}

const char *
mm_snowflake_own_warehouse(const Model *model)
{
	const Property *property = mm_model_property(model, "warehouse");

	if (property == NULL || pg_strcasecmp(property->value, CURRENT_WAREHOUSE) == 0)
		return NULL;
	return property->form == PROPERTY_QUOTED ? psprintf("\"%s\"", property->value)
											 : property->value;
}

/* "transient", "transient = true" and SQLMesh's "creatable_type = TRANSIENT" agree. */
static bool
has_modifier(const Model *model, const char *word)
{
	const Property *flag = mm_model_property(model, word);
	const Property *type = mm_model_property(model, "creatable_type");

	return (flag && pg_strcasecmp(flag->value, "false") != 0) ||
		   (type && pg_strcasecmp(type->value, word) == 0);
}

char *
mm_snowflake_created_type(const RemoteTable *table)
{
	const Model *model = table->model;
	const char *modifier = model->kind == KIND_VIEW ? "secure" : "transient";
	const Property *type = mm_model_property(model, "creatable_type");
	const char *object = mm_snowflake_object_type(model->kind, table->preview);

	if (type && pg_strcasecmp(type->value, modifier) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("model \"%s\" cannot have creatable_type %s on Snowflake",
							   model->name, type->value),
						errhint("A model of kind %s can be %s.",
								mm_model_kind_name(model->kind), upper_case(modifier))));
	if (model->table_format != NULL && model->kind != KIND_VIEW && !table->preview)
		object = model->kind == KIND_MANAGED ? "DYNAMIC ICEBERG TABLE" : "ICEBERG TABLE";
	if (has_modifier(model, modifier))
		return psprintf("%s %s", upper_case(modifier), object);
	return pstrdup(object);
}

bool
mm_snowflake_view_is_guarded(const Model *model)
{
	foreach_item(Property, property, model->properties)
	{
		if (property->form == PROPERTY_CLAUSE && strncmp(property->key, "copy ", 5) != 0)
			return true;
	}
	return has_modifier(model, "secure");
}

/* Why Snowflake would refuse it, or NULL. */
static const char *
objection(const Model *model, const Property *property)
{
	const char *key = property->key;
	bool is_retention = strcmp(key, "data_retention_time_in_days") == 0;

	if (is_among(key, dynamic_only_keys) && model->kind != KIND_MANAGED)
		return "Only a dynamic table has it, so the kind must be MANAGED.";
	if (is_among(key, iceberg_keys) && model->table_format == NULL)
		return "Only an Iceberg table has it, which takes table_format iceberg.";
	if (is_among(key, retention_keys) && model->kind != KIND_VIEW &&
		(is_retention ? model->retention_days : model->max_extension_days) > MAX_DAYS)
		return "It can be at most " CppAsString2(MAX_DAYS) " days.";
	if (is_retention && model->retention_days > 1 && has_modifier(model, "transient"))
		return "A transient table keeps at most 1 day.";
	if (model->kind != KIND_MANAGED)
		return NULL;
	if (strcmp(key, "scheduler") == 0 && pg_strcasecmp(property->value, "enable") != 0)
		return "A table with a target lag must have its scheduler enabled.";
	if (strcmp(key, "require user") == 0 && !model->initialize_on_schedule)
		return "It takes initialize = ON_SCHEDULE.";
	if (strcmp(key, "start at") == 0 || strcmp(key, "refresh using") == 0)
		return "It is for a table that is refreshed by a statement, not from a query.";
	if (strcmp(key, "catalog") == 0 && pg_strcasecmp(property->value, "snowflake") != 0)
		return "The catalog of a dynamic Iceberg table is 'SNOWFLAKE'.";
	if ((strcmp(key, "transient") == 0 || strcmp(key, "creatable_type") == 0) &&
		model->table_format != NULL && has_modifier(model, "transient"))
		return "A dynamic Iceberg table cannot be transient.";
	return NULL;
}

void
mm_snowflake_check_properties(const Model *model)
{
	foreach_item(Property, property, model->properties)
	{
		const char *why = objection(model, property);

		if (why != NULL)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("model \"%s\" cannot have this %s on Snowflake",
								   model->name, property->key),
							errdetail("%s", why)));
	}
}
