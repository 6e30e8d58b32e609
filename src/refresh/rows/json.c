/*
 * json.c
 *		Rows as jsonb, without running another role's code.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "refresh/rows/json.h"

struct JsonShape
{
	TupleDesc given;
	TupleDesc shown; /* the same, with text for the columns that are not to be cast */
};

static bool has_foreign_cast(Oid type);

static bool
field_has_foreign_cast(Oid type)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped &&
			has_foreign_cast(TupleDescAttr(desc, i)->atttypid))
			return true;
	return false;
}

/* Takes the type apart as to_json does. */
static bool
has_foreign_cast(Oid type)
{
	Oid base = getBaseType(type);
	Oid function;
	Oid owner;

	check_stack_depth();
	if (OidIsValid(get_element_type(base)))
		return has_foreign_cast(get_element_type(base));
	if (type_is_rowtype(base))
		return field_has_foreign_cast(base);
	if (find_coercion_pathway(JSONOID, base, COERCION_EXPLICIT, &function) !=
		COERCION_PATH_FUNC)
		return false;
	owner = GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, ObjectIdGetDatum(function));
	return owner != GetUserId() && !superuser_arg(owner);
}

JsonShape *
mm_json_shape(TupleDesc desc)
{
	JsonShape *shape = palloc(sizeof(JsonShape));

	*shape = (JsonShape){desc, CreateTupleDescCopy(desc)};
	for (int i = 0; i < desc->natts; i++)
		if (has_foreign_cast(TupleDescAttr(desc, i)->atttypid))
			TupleDescInitEntry(shape->shown, (AttrNumber) (i + 1),
							   NameStr(TupleDescAttr(desc, i)->attname), TEXTOID, -1, 0);
	(void) BlessTupleDesc(shape->shown);
	return shape;
}

/* Only a superuser can give a type an output function. */
static Datum
as_text(Datum value, Oid type)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return CStringGetTextDatum(OidOutputFunctionCall(output, value));
}

Jsonb *
mm_row_as_jsonb(const JsonShape *shape, const Datum *values, const bool *nulls)
{
	Datum *shown = palloc(sizeof(Datum) * shape->given->natts);
	HeapTuple row;
	Datum json;

	for (int i = 0; i < shape->given->natts; i++)
	{
		Oid type = TupleDescAttr(shape->given, i)->atttypid;
		bool stays = nulls[i] || type == TupleDescAttr(shape->shown, i)->atttypid;

		shown[i] = stays ? values[i] : as_text(values[i], type);
	}
	row = heap_form_tuple(shape->shown, shown, unconstify(bool *, nulls));
	json = DirectFunctionCall1(row_to_json, HeapTupleGetDatum(row));
	return DatumGetJsonbP(
		DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(json))));
}
