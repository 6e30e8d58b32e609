/*
 * image.c
 *		Comparing and hashing values, by their bytes or by their type's equality.
 *
 * The writer and the generated SQL must agree on these hashes, so the SQL
 * functions are here too.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "query/equality.h"
#include "refresh/rows/image.h"

#define NULL_HASH UINT64CONST(0x9E3779B97F4A7C15)

/* One argument of a SQL function below. */
typedef struct Part
{
	KeyHasher hasher;
	int16 length;
	bool by_value;
} Part;

/* Every bit of either argument reaches every bit of the result. */
static uint64
mix(uint64 hash, uint64 value)
{
	hash = (hash ^ value) * UINT64CONST(0xD6E8FEB86659FD93);
	hash = (hash ^ (hash >> 32)) * UINT64CONST(0xD6E8FEB86659FD93);
	return (hash ^ (hash >> 32)) + NULL_HASH;
}

/* Above a short value, a Datum holds zeros or ones depending on who made it. */
static uint64
significant_bits(Datum value, int length)
{
	return length >= 8 ? value : value & ((UINT64CONST(1) << (8 * length)) - 1);
}

static uint64
hash_value(Datum value, bool by_value, int length)
{
	struct varlena *plain;
	uint64 hash;

	if (by_value)
		return significant_bits(value, length);
	if (length != -1)
		return hash_bytes_extended((unsigned char *) DatumGetPointer(value),
								   (int) datumGetSize(value, false, length), 0);
	plain = PG_DETOAST_DATUM_PACKED(value);
	hash = hash_bytes_extended((unsigned char *) VARDATA_ANY(plain),
							   (int) VARSIZE_ANY_EXHDR(plain), 0);
	if ((Pointer) plain != DatumGetPointer(value))
		pfree(plain);
	return hash;
}

static inline uint64
mix_column(uint64 hash, TupleDesc desc, int index, const Datum *values, const bool *nulls)
{
	Form_pg_attribute column = TupleDescAttr(desc, index);

	return mix(hash, nulls[index]
						 ? NULL_HASH
						 : hash_value(values[index], column->attbyval, column->attlen));
}

int64
mm_image_hash(TupleDesc desc, int count, const Datum *values, const bool *nulls)
{
	uint64 hash = 0;

	for (int i = 0; i < count; i++)
		hash = mix_column(hash, desc, i, values, nulls);
	return (int64) hash;
}

int64
mm_identifying_key(TupleDesc desc, const List *columns, const Datum *values,
				   const bool *nulls)
{
	int first = linitial_int(columns) - 1;
	Form_pg_attribute column = TupleDescAttr(desc, first);
	uint64 hash = 0;

	for (int i = 0; i < list_length(columns); i++)
		hash = mix_column(hash, desc, list_nth_int(columns, i) - 1, values, nulls);
	if (!column->attbyval || nulls[first])
		return (int64) hash;
	return (int64) (significant_bits(values[first], column->attlen) << 32 | hash >> 32);
}

static bool
values_equal(Form_pg_attribute column, Datum one, Datum other)
{
	if (column->attbyval)
		return significant_bits(one, column->attlen) ==
			   significant_bits(other, column->attlen);
	return datum_image_eq(one, other, false, column->attlen);
}

bool
mm_images_equal(TupleDesc desc, int count, const Datum *values, const bool *nulls,
				const Datum *other_values, const bool *other_nulls)
{
	for (int i = 0; i < count; i++)
		if (nulls[i] != other_nulls[i] ||
			(!nulls[i] &&
			 !values_equal(TupleDescAttr(desc, i), values[i], other_values[i])))
			return false;
	return true;
}

/* In 15, the 64-bit hash of a char counts padding under a nondeterministic collation. */
static bool
has_sound_long_hash(Oid type, Oid collation)
{
	return !list_member_oid(mm_types_within(type), BPCHAROID) ||
		   mm_equal_is_identical(getBaseType(type), VARHDRSZ, collation);
}

/* Geometry has only a 32-bit hash function; money, bit and tsvector have none. */
void
mm_key_hasher_init(KeyHasher *hasher, Oid type, Oid collation, MemoryContext memory)
{
	TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC | TYPECACHE_HASH_PROC);
	Oid function = InvalidOid;
	bool is_varlena;

	*hasher = (KeyHasher){.method = HASH_BY_NOTHING, .collation = collation};
	if (OidIsValid(entry->hash_extended_proc) && has_sound_long_hash(type, collation))
	{
		hasher->method = HASH_BY_LONG_FUNCTION;
		function = entry->hash_extended_proc;
	}
	else if (OidIsValid(entry->hash_proc))
	{
		hasher->method = HASH_BY_SHORT_FUNCTION;
		function = entry->hash_proc;
	}
	else if (mm_equal_is_identical(type, -1, collation))
	{
		hasher->method = HASH_BY_TEXT;
		getTypeOutputInfo(type, &function, &is_varlena);
	}
	if (OidIsValid(function))
		fmgr_info_cxt(function, &hasher->function, memory);
}

static uint64
hash_text(char *text)
{
	uint64 hash = hash_value(CStringGetDatum(text), false, -2);

	pfree(text);
	return hash;
}

static uint64
hash_key_part(KeyHasher *hasher, Datum value)
{
	switch (hasher->method)
	{
		case HASH_BY_LONG_FUNCTION:
			return DatumGetUInt64(FunctionCall2Coll(&hasher->function, hasher->collation,
													value, Int64GetDatum(0)));
		case HASH_BY_SHORT_FUNCTION:
			return DatumGetUInt32(
				FunctionCall1Coll(&hasher->function, hasher->collation, value));
		case HASH_BY_TEXT:
			return hash_text(OutputFunctionCall(&hasher->function, value));
		default:
			return NULL_HASH;
	}
}

int64
mm_key_hash_add(int64 hash, KeyHasher *hasher, Datum value, bool isnull)
{
	return (int64) mix(hash, isnull ? NULL_HASH : hash_key_part(hasher, value));
}

/* The keys are the arguments from "first" on.  For a single one, see hashes.c. */
static Part *
argument_parts(FunctionCallInfo fcinfo, int first)
{
	FmgrInfo *function = fcinfo->flinfo;
	Part *parts = function->fn_extra;

	if (parts != NULL)
		return parts;
	if (function->fn_expr == NULL || !IsA(function->fn_expr, FuncExpr))
		elog(ERROR, "could not determine the types to hash");
	parts = MemoryContextAlloc(function->fn_mcxt, sizeof(Part) * PG_NARGS());
	for (int i = first; i < PG_NARGS(); i++)
	{
		Node *argument = list_nth(((FuncExpr *) function->fn_expr)->args, i);
		Oid collation =
			PG_NARGS() == first + 1 ? PG_GET_COLLATION() : exprCollation(argument);

		mm_key_hasher_init(&parts[i].hasher, exprType(argument), collation,
						   function->fn_mcxt);
		get_typlenbyval(exprType(argument), &parts[i].length, &parts[i].by_value);
	}
	function->fn_extra = parts;
	return parts;
}

static int64
hash_arguments(FunctionCallInfo fcinfo, int first, int64 hash)
{
	Part *parts = argument_parts(fcinfo, first);

	for (int i = first; i < PG_NARGS(); i++)
		hash =
			mm_key_hash_add(hash, &parts[i].hasher, PG_GETARG_DATUM(i), PG_ARGISNULL(i));
	return hash;
}

PG_FUNCTION_INFO_V1(mm_sql_key_hash);

Datum
mm_sql_key_hash(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(hash_arguments(fcinfo, 0, 0));
}

PG_FUNCTION_INFO_V1(mm_sql_key_hash_on);

Datum
mm_sql_key_hash_on(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(hash_arguments(fcinfo, 1, PG_ARGISNULL(0) ? 0 : PG_GETARG_INT64(0)));
}

PG_FUNCTION_INFO_V1(mm_sql_image_hash);

Datum
mm_sql_image_hash(PG_FUNCTION_ARGS)
{
	Part *parts = argument_parts(fcinfo, 0);
	uint64 hash = 0;

	for (int i = 0; i < PG_NARGS(); i++)
		hash =
			mix(hash, PG_ARGISNULL(i) ? NULL_HASH
									  : hash_value(PG_GETARG_DATUM(i), parts[i].by_value,
												   parts[i].length));
	PG_RETURN_INT64((int64) hash);
}

PG_FUNCTION_INFO_V1(mm_sql_row_hash);

Datum
mm_sql_row_hash(PG_FUNCTION_ARGS)
{
	HeapTupleHeader row = PG_GETARG_HEAPTUPLEHEADER(0);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};
	TupleDesc desc = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row),
											HeapTupleHeaderGetTypMod(row));
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];
	int64 hash;

	heap_deform_tuple(&tuple, desc, values, nulls);
	hash = mm_image_hash(desc, desc->natts, values, nulls);
	ReleaseTupleDesc(desc);
	PG_RETURN_INT64(hash);
}
