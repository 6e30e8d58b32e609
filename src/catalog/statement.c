/*
 * statement.c
 *		Statements over the extension's tables: bound arguments, kept plans,
 *		and results read by column name.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/roles.h"
#include "catalog/statement.h"
#include "common/identity.h"
#include "common/lists.h"

typedef struct KeptPlan
{
	const char *sql;
	SPIPlanPtr plan;
} KeptPlan;

static HTAB *kept_plans;

static SPIPlanPtr
kept_plan(const char *sql, const Argument *args, int nargs)
{
	KeptPlan *entry;
	SPIPlanPtr plan;
	Oid *types;

	if (kept_plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(char *), .entrysize = sizeof(KeptPlan)};

		kept_plans = hash_create("managed_models catalog plans", 64, &control,
								 HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(kept_plans, &sql, HASH_FIND, NULL);
	if (entry != NULL)
		return entry->plan;

	types = palloc(sizeof(Oid) * nargs);
	for (int i = 0; i < nargs; i++)
		types[i] = args[i].type;
	plan = SPI_prepare_cursor(sql, nargs, types, CURSOR_OPT_GENERIC_PLAN);
	if (plan == NULL || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\"", sql);
	entry = hash_search(kept_plans, &sql, HASH_ENTER, NULL);
	entry->plan = plan;
	return plan;
}

static List *
copy_result(MemoryContext context)
{
	MemoryContext previous = MemoryContextSwitchTo(context);
	TupleDesc desc = CreateTupleDescCopy(SPI_tuptable->tupdesc);
	List *rows = NIL;

	for (uint64 i = 0; i < SPI_tuptable->numvals; i++)
	{
		Row *row = palloc(sizeof(Row));

		row->desc = desc;
		row->tuple = heap_copytuple(SPI_tuptable->vals[i]);
		rows = lappend(rows, row);
	}
	MemoryContextSwitchTo(previous);
	return rows;
}

List *
mm_catalog_run_array(const char *sql, const Argument *args, int nargs)
{
	MemoryContext caller = CurrentMemoryContext;
	Identity previous = mm_become_extension_owner();
	List *rows = NIL;
	Datum *values;
	char *nulls;
	int result;

	mm_catalog_require_current();
	mm_identity_set("jit", "off");
	SPI_connect();
	values = palloc(sizeof(Datum) * nargs);
	nulls = palloc(nargs);
	for (int i = 0; i < nargs; i++)
	{
		values[i] = args[i].value;
		nulls[i] = args[i].isnull ? 'n' : ' ';
	}
	result = SPI_execute_plan(kept_plan(sql, args, nargs), values, nulls, false, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(result));
	if (SPI_tuptable != NULL)
		rows = copy_result(caller);
	SPI_finish();
	mm_identity_restore(previous);
	return rows;
}

static int
column_number(const Row *row, const char *column)
{
	int number = SPI_fnumber(row->desc, column);

	if (number <= 0)
		elog(ERROR, "catalog statement returned no column \"%s\"", column);
	return number;
}

Datum
mm_row_datum(const Row *row, const char *column, bool *isnull)
{
	return heap_getattr(row->tuple, column_number(row, column), row->desc, isnull);
}

char *
mm_row_text(const Row *row, const char *column)
{
	return SPI_getvalue(row->tuple, row->desc, column_number(row, column));
}

bool
mm_row_bool(const Row *row, const char *column)
{
	bool isnull;
	Datum value = mm_row_datum(row, column, &isnull);

	return !isnull && DatumGetBool(value);
}

int64
mm_row_int64(const Row *row, const char *column)
{
	bool isnull;
	Datum value = mm_row_datum(row, column, &isnull);

	if (isnull)
		return 0;
	switch (SPI_gettypeid(row->desc, column_number(row, column)))
	{
		case INT4OID:
			return DatumGetInt32(value);
		case OIDOID:
			return DatumGetObjectId(value);
		default:
			return DatumGetInt64(value);
	}
}

TimestampTz
mm_row_timestamp(const Row *row, const char *column)
{
	return mm_row_int64(row, column);
}

int64
mm_row_interval(const Row *row, const char *column)
{
	bool isnull;
	Datum value = mm_row_datum(row, column, &isnull);
	const Interval *span;

	if (isnull)
		return 0;
	span = DatumGetIntervalP(value);
	return span->time +
		   ((int64) span->month * DAYS_PER_MONTH + span->day) * USECS_PER_DAY;
}

/* Every definition is read here, and so follows a role that has been renamed. */
Jsonb *
mm_row_jsonb(const Row *row, const char *column)
{
	bool isnull;
	Datum value = mm_row_datum(row, column, &isnull);

	if (isnull)
		return NULL;
	return strcmp(column, "definition") == 0
			   ? mm_catalog_with_current_role(DatumGetJsonbP(value))
			   : DatumGetJsonbP(value);
}

/* The elements of an array without NULLs. */
static int
row_elements(const Row *row, const char *column, Datum **elements)
{
	bool isnull;
	Datum value = mm_row_datum(row, column, &isnull);
	ArrayType *array;
	int16 length;
	bool byval;
	char align;
	int count;

	if (isnull)
		return 0;
	array = DatumGetArrayTypeP(value);
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &byval, &align);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, byval, align, elements, NULL,
					  &count);
	return count;
}

List *
mm_row_texts(const Row *row, const char *column)
{
	Datum *elements;
	int count = row_elements(row, column, &elements);
	List *strings = NIL;

	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(elements[i]));
	return strings;
}

List *
mm_row_ids(const Row *row, const char *column)
{
	Datum *elements;
	int count = row_elements(row, column, &elements);
	List *ids = NIL;

	for (int i = 0; i < count; i++)
		ids = lappend_int(ids, (int) DatumGetInt64(elements[i]));
	return ids;
}

List *
mm_rows_oids(List *rows, const char *column)
{
	List *oids = NIL;

	foreach_item(Row, row, rows)
		oids = lappend_oid(oids, (Oid) mm_row_int64(row, column));
	return oids;
}
