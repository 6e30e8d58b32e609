/*
 * tally.c
 *		Running totals of numeric values, and one other small aggregate.
 *
 * A sum alone cannot give a value back: NaN and the infinities absorb all else,
 * and a sum has the display scale of its finest input.  So a tally is the sum of
 * the finite values, with a count of the values of each class.  It is stored as
 * a numeric array: that sum, then each class and its count, in order of class.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "port/pg_bitutils.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "common/compat.h"

/* The class of a finite value is its display scale. */
#define CLASS_NAN (-3)
#define CLASS_ABOVE (-2)
#define CLASS_BELOW (-1)

typedef struct ClassCount
{
	int32 class;
	int64 count;
} ClassCount;

typedef struct Tally
{
	Numeric sum; /* NULL for zero */
	Size room;	 /* allocated for it */
	int length;
	ClassCount *counts;
} Tally;

/* The parts of a tally live where it does. */
static void *
reallocate(Tally *tally, void *part, Size size)
{
	return part ? repalloc(part, size)
				: MemoryContextAlloc(GetMemoryChunkContext(tally), size);
}

static void
add_count(Tally *tally, int32 class, int64 count)
{
	int at = 0;

	while (at < tally->length && tally->counts[at].class < class)
		at++;
	if (at == tally->length || tally->counts[at].class != class)
	{
		tally->counts =
			reallocate(tally, tally->counts, sizeof(ClassCount) * ++tally->length);
		memmove(tally->counts + at + 1, tally->counts + at,
				sizeof(ClassCount) * (tally->length - at - 1));
		tally->counts[at] = (ClassCount){class, 0};
	}
	tally->counts[at].count += count;
}

static void
add_amount(Tally *tally, Numeric amount)
{
	Numeric sum = amount;

	if (tally->sum != NULL)
		sum = DatumGetNumeric(DirectFunctionCall2(
			numeric_add, NumericGetDatum(tally->sum), NumericGetDatum(amount)));
	if (tally->sum == NULL || VARSIZE(sum) > tally->room)
	{
		tally->room = pg_nextpower2_32(VARSIZE(sum));
		tally->sum = reallocate(tally, tally->sum, tally->room);
	}
	memcpy(tally->sum, sum, VARSIZE(sum));
}

static void
add_array(Tally *tally, Datum stored)
{
	Datum *items;
	int length;

	deconstruct_array(DatumGetArrayTypeP(stored), NUMERICOID, -1, false, TYPALIGN_INT,
					  &items, NULL, &length);
	if (length > 0)
		add_amount(tally, DatumGetNumeric(items[0]));
	for (int i = 1; i + 1 < length; i += 2)
		add_count(tally, DatumGetInt32(DirectFunctionCall1(numeric_int4, items[i])),
				  DatumGetInt64(DirectFunctionCall1(numeric_int8, items[i + 1])));
}

static Tally *
read_array(Datum stored)
{
	Tally *tally = palloc0(sizeof(Tally));

	add_array(tally, stored);
	return tally;
}

static Datum
write_array(const Tally *tally)
{
	Datum *items = palloc(sizeof(Datum) * (1 + 2 * tally->length));
	int length = 0;

	items[length++] = NumericGetDatum(tally->sum ? tally->sum : int64_to_numeric(0));
	for (int i = 0; i < tally->length; i++)
		if (tally->counts[i].count != 0)
		{
			items[length++] = NumericGetDatum(int64_to_numeric(tally->counts[i].class));
			items[length++] = NumericGetDatum(int64_to_numeric(tally->counts[i].count));
		}
	return PointerGetDatum(
		construct_array(items, length, NUMERICOID, -1, false, TYPALIGN_INT));
}

static int32
class_of(Numeric value)
{
	if (numeric_is_nan(value))
		return CLASS_NAN;
	if (!numeric_is_inf(value))
		return DatumGetInt32(DirectFunctionCall1(numeric_scale, NumericGetDatum(value)));
	return DatumGetBool(DirectFunctionCall2(numeric_gt, NumericGetDatum(value),
											NumericGetDatum(int64_to_numeric(0))))
			   ? CLASS_ABOVE
			   : CLASS_BELOW;
}

static Tally *
aggregate_state(FunctionCallInfo fcinfo)
{
	MemoryContext memory;

	if (!AggCheckCallContext(fcinfo, &memory))
		elog(ERROR, "not called as part of an aggregate");
	return PG_ARGISNULL(0) ? MemoryContextAllocZero(memory, sizeof(Tally))
						   : (Tally *) PG_GETARG_POINTER(0);
}

PG_FUNCTION_INFO_V1(mm_tally_step);

/* Only the sign of the weight counts. */
Datum
mm_tally_step(PG_FUNCTION_ARGS)
{
	Tally *tally = aggregate_state(fcinfo);
	Numeric value;
	bool removes;
	int32 class;

	if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
		PG_RETURN_POINTER(tally);
	value = PG_GETARG_NUMERIC(1);
	removes = PG_GETARG_INT64(2) < 0;
	class = class_of(value);
	add_count(tally, class, removes ? -1 : 1);
	if (class >= 0)
		add_amount(tally, removes ? DatumGetNumeric(DirectFunctionCall1(
										numeric_uminus, NumericGetDatum(value)))
								  : value);
	PG_RETURN_POINTER(tally);
}

PG_FUNCTION_INFO_V1(mm_tally_combine);

Datum
mm_tally_combine(PG_FUNCTION_ARGS)
{
	Tally *tally = aggregate_state(fcinfo);
	const Tally *other = PG_ARGISNULL(1) ? NULL : (Tally *) PG_GETARG_POINTER(1);

	if (other != NULL && other->sum != NULL)
		add_amount(tally, other->sum);
	for (int i = 0; other != NULL && i < other->length; i++)
		add_count(tally, other->counts[i].class, other->counts[i].count);
	PG_RETURN_POINTER(tally);
}

PG_FUNCTION_INFO_V1(mm_tally_write);

/* Both the final function and, for parallel workers, the serial one. */
Datum
mm_tally_write(PG_FUNCTION_ARGS)
{
	return write_array((Tally *) PG_GETARG_POINTER(0));
}

PG_FUNCTION_INFO_V1(mm_tally_read);

Datum
mm_tally_read(PG_FUNCTION_ARGS)
{
	if (!AggCheckCallContext(fcinfo, NULL))
		elog(ERROR, "not called as part of an aggregate");
	PG_RETURN_POINTER(read_array(PG_GETARG_DATUM(0)));
}

PG_FUNCTION_INFO_V1(mm_tally_merge);

/* A stored tally and its change; the sum sheds the digits of values that have left. */
Datum
mm_tally_merge(PG_FUNCTION_ARGS)
{
	Tally *tally = palloc0(sizeof(Tally));
	int32 scale = 0;

	for (int i = 0; i < PG_NARGS(); i++)
		if (!PG_ARGISNULL(i))
			add_array(tally, PG_GETARG_DATUM(i));
	for (int i = 0; i < tally->length; i++)
		if (tally->counts[i].count != 0)
			scale = Max(scale, tally->counts[i].class);
	if (tally->sum != NULL && class_of(tally->sum) > scale)
		tally->sum = DatumGetNumeric(DirectFunctionCall2(
			numeric_round, NumericGetDatum(tally->sum), Int32GetDatum(scale)));
	return write_array(tally);
}

static Datum
special_value(const char *name)
{
	return DirectFunctionCall3(numeric_in, CStringGetDatum(name),
							   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
}

/* Classes are in order, so the special ones come first. */
static Datum
total_of(const Tally *tally)
{
	int32 first = tally->counts[0].class;
	bool both_infinities = tally->length > 1 && tally->counts[1].class == CLASS_BELOW;

	if (first >= 0)
		return NumericGetDatum(tally->sum);
	if (first == CLASS_NAN || both_infinities)
		return special_value("NaN");
	return special_value(first == CLASS_ABOVE ? "Infinity" : "-Infinity");
}

PG_FUNCTION_INFO_V1(mm_tally_sum);

Datum
mm_tally_sum(PG_FUNCTION_ARGS)
{
	Tally *tally = read_array(PG_GETARG_DATUM(0));

	if (tally->length == 0)
		PG_RETURN_NULL();
	return total_of(tally);
}

PG_FUNCTION_INFO_V1(mm_tally_average);

Datum
mm_tally_average(PG_FUNCTION_ARGS)
{
	Tally *tally = read_array(PG_GETARG_DATUM(0));
	int64 count = 0;

	if (tally->length == 0)
		PG_RETURN_NULL();
	for (int i = 0; i < tally->length; i++)
		count += tally->counts[i].count;
	return DirectFunctionCall2(numeric_div, total_of(tally),
							   NumericGetDatum(int64_to_numeric(count)));
}

PG_FUNCTION_INFO_V1(mm_keep_first);

/* The step of any_value, which is strict and so starts with the first value. */
Datum
mm_keep_first(PG_FUNCTION_ARGS)
{
	PG_RETURN_DATUM(PG_GETARG_DATUM(0));
}
