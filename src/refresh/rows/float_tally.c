/*
 * float_tally.c
 *		Running totals of floats.
 *
 * A tally has the exact sum of the finite values, that of their squares if a variance
 * is wanted, and counts of the values that no sum can give back.  What is read from
 * it is rounded once, and so depends on nothing but the values that are in it.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "libpq/pqformat.h"
#include "utils/float.h"

#include "common/compat.h"
#include "refresh/rows/exact.h"

/* No table has so many rows, so sums of a few such counts cannot overflow. */
#define MAX_COUNT (INT64CONST(1) << 56)

typedef enum FloatClass
{
	FLOATS_ALL,
	FLOATS_NAN,
	FLOATS_ABOVE,
	FLOATS_BELOW,
	FLOATS_MINUS_ZERO,
	FLOAT_CLASSES
} FloatClass;

typedef struct FloatTally
{
	int64 counts[FLOAT_CLASSES];
	ExactNumber sum;
	ExactNumber squares;
} FloatTally;

static FloatTally *
new_tally(MemoryContext memory)
{
	FloatTally *tally = MemoryContextAllocZero(memory, sizeof(FloatTally));

	tally->sum.memory = tally->squares.memory = memory;
	return tally;
}

static void
add_tally(FloatTally *tally, FloatTally *other, int sign)
{
	for (int i = 0; i < FLOAT_CLASSES; i++)
		tally->counts[i] += sign * other->counts[i];
	mm_exact_add_multiple(&tally->sum, &other->sum, sign);
	mm_exact_add_multiple(&tally->squares, &other->squares, sign);
}

/* Most counts are zero, so a first byte has a bit for each that follows. */
static bytea *
write_tally(FloatTally *tally)
{
	StringInfoData buffer;
	uint8 present = 0;

	for (int i = 0; i < FLOAT_CLASSES; i++)
		present |= (tally->counts[i] != 0) << i;
	pq_begintypsend(&buffer);
	pq_sendbyte(&buffer, present);
	for (int i = 0; i < FLOAT_CLASSES; i++)
		if (tally->counts[i] != 0)
			pq_sendint64(&buffer, tally->counts[i]);
	mm_exact_write(&buffer, &tally->sum);
	mm_exact_write(&buffer, &tally->squares);
	return pq_endtypsend(&buffer);
}

static FloatTally *
read_tally(Datum stored)
{
	bytea *bytes = DatumGetByteaPP(stored);
	StringInfoData buffer = {VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes)};
	FloatTally *tally = new_tally(CurrentMemoryContext);
	int present = pq_getmsgbyte(&buffer);

	for (int i = 0; i < FLOAT_CLASSES; i++)
	{
		tally->counts[i] = present >> i & 1 ? pq_getmsgint64(&buffer) : 0;
		if (tally->counts[i] < (i == FLOATS_ALL) || tally->counts[i] > MAX_COUNT)
			ereport(ERROR, (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
							errmsg("invalid tally of floats")));
	}
	tally->sum = mm_exact_read(&buffer);
	tally->squares = mm_exact_read(&buffer);
	return tally;
}

static FloatTally *
aggregate_state(FunctionCallInfo fcinfo)
{
	MemoryContext memory;

	if (!AggCheckCallContext(fcinfo, &memory))
		elog(ERROR, "not called as part of an aggregate");
	return PG_ARGISNULL(0) ? new_tally(memory) : (FloatTally *) PG_GETARG_POINTER(0);
}

/* The state of an aggregate stays NULL until it has had a value. */
static Datum
unchanged_state(FunctionCallInfo fcinfo)
{
	fcinfo->isnull = PG_ARGISNULL(0);
	return PG_GETARG_DATUM(0);
}

static Datum
take_value(FunctionCallInfo fcinfo, bool with_square)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 1);
	FloatTally *tally;
	float8 value;

	if (type != FLOAT4OID && type != FLOAT8OID)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("a tally of floats takes real or double precision")));
	if (PG_ARGISNULL(1))
		return unchanged_state(fcinfo);
	tally = aggregate_state(fcinfo);
	value = type == FLOAT4OID ? PG_GETARG_FLOAT4(1) : PG_GETARG_FLOAT8(1);
	tally->counts[FLOATS_ALL]++;
	if (isnan(value))
		tally->counts[FLOATS_NAN]++;
	else if (isinf(value))
		tally->counts[value > 0 ? FLOATS_ABOVE : FLOATS_BELOW]++;
	else if (value == 0)
		tally->counts[FLOATS_MINUS_ZERO] += signbit(value) != 0;
	else
	{
		mm_exact_add_float(&tally->sum, value);
		if (with_square)
			mm_exact_add_square(&tally->squares, value);
	}
	PG_RETURN_POINTER(tally);
}

PG_FUNCTION_INFO_V1(mm_float_step);

Datum
mm_float_step(PG_FUNCTION_ARGS)
{
	return take_value(fcinfo, false);
}

PG_FUNCTION_INFO_V1(mm_float_spread_step);

Datum
mm_float_spread_step(PG_FUNCTION_ARGS)
{
	return take_value(fcinfo, true);
}

PG_FUNCTION_INFO_V1(mm_float_combine);

Datum
mm_float_combine(PG_FUNCTION_ARGS)
{
	FloatTally *tally;

	if (PG_ARGISNULL(1))
		return unchanged_state(fcinfo);
	tally = aggregate_state(fcinfo);
	add_tally(tally, (FloatTally *) PG_GETARG_POINTER(1), 1);
	PG_RETURN_POINTER(tally);
}

PG_FUNCTION_INFO_V1(mm_float_write);

/* Both the final function and, for parallel workers, the serial one. */
Datum
mm_float_write(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(write_tally((FloatTally *) PG_GETARG_POINTER(0)));
}

PG_FUNCTION_INFO_V1(mm_float_read);

Datum
mm_float_read(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(read_tally(PG_GETARG_DATUM(0)));
}

PG_FUNCTION_INFO_V1(mm_float_merge);

/* Takes the tallies of what is stored, added and removed.  That of nothing is NULL. */
Datum
mm_float_merge(PG_FUNCTION_ARGS)
{
	FloatTally *tally = new_tally(CurrentMemoryContext);

	for (int i = 0; i < PG_NARGS(); i++)
		if (!PG_ARGISNULL(i))
			add_tally(tally, read_tally(PG_GETARG_DATUM(i)), i == 2 ? -1 : 1);
	if (tally->counts[FLOATS_ALL] == 0)
		PG_RETURN_NULL();
	PG_RETURN_BYTEA_P(write_tally(tally));
}

/* The sum of the values that are not finite, which is zero if there are none. */
static float8
special_sum(const FloatTally *tally)
{
	bool above = tally->counts[FLOATS_ABOVE] > 0;
	bool below = tally->counts[FLOATS_BELOW] > 0;

	if (tally->counts[FLOATS_NAN] > 0 || (above && below))
		return get_float8_nan();
	if (above || below)
		return above ? get_float8_infinity() : -get_float8_infinity();
	return 0;
}

/* Like the server, we raise an error if finite values lead to an infinity. */
static float8
in_range(float8 result)
{
	if (isinf(result))
		float_overflow_error();
	return result;
}

static float8
total(FloatTally *tally, bool is_real)
{
	if (special_sum(tally) != 0)
		return special_sum(tally);
	if (tally->counts[FLOATS_MINUS_ZERO] == tally->counts[FLOATS_ALL])
		return -0.0;
	return in_range(is_real ? mm_exact_to_float4(&tally->sum)
							: mm_exact_to_float8(&tally->sum));
}

PG_FUNCTION_INFO_V1(mm_float_sum);

Datum
mm_float_sum(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(total(read_tally(PG_GETARG_DATUM(0)), false));
}

PG_FUNCTION_INFO_V1(mm_real_sum);

Datum
mm_real_sum(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT4((float4) total(read_tally(PG_GETARG_DATUM(0)), true));
}

PG_FUNCTION_INFO_V1(mm_float_average);

Datum
mm_float_average(PG_FUNCTION_ARGS)
{
	FloatTally *tally = read_tally(PG_GETARG_DATUM(0));

	if (special_sum(tally) != 0)
		PG_RETURN_FLOAT8(special_sum(tally));
	mm_exact_divide(&tally->sum, tally->counts[FLOATS_ALL]);
	PG_RETURN_FLOAT8(mm_exact_to_float8(&tally->sum));
}

/* In floats, n * sum(x * x) - sum(x)^2 would cancel to noise; here it is exact. */
static Datum
spread(FunctionCallInfo fcinfo, bool of_sample, float8 (*finish)(ExactNumber *variance))
{
	FloatTally *tally = read_tally(PG_GETARG_DATUM(0));
	int64 count = tally->counts[FLOATS_ALL];
	ExactNumber variance = {CurrentMemoryContext};

	if (count - of_sample == 0)
		PG_RETURN_NULL();
	if (special_sum(tally) != 0)
		PG_RETURN_FLOAT8(get_float8_nan());
	mm_exact_add_multiple(&variance, &tally->squares, count);
	mm_exact_add_product(&variance, &tally->sum, &tally->sum, -1);
	mm_exact_divide(&variance, count);
	mm_exact_divide(&variance, count - of_sample);
	PG_RETURN_FLOAT8(in_range(finish(&variance)));
}

PG_FUNCTION_INFO_V1(mm_float_var_pop);

Datum
mm_float_var_pop(PG_FUNCTION_ARGS)
{
	return spread(fcinfo, false, mm_exact_to_float8);
}

PG_FUNCTION_INFO_V1(mm_float_var_samp);

Datum
mm_float_var_samp(PG_FUNCTION_ARGS)
{
	return spread(fcinfo, true, mm_exact_to_float8);
}

PG_FUNCTION_INFO_V1(mm_float_stddev_pop);

Datum
mm_float_stddev_pop(PG_FUNCTION_ARGS)
{
	return spread(fcinfo, false, mm_exact_square_root);
}

PG_FUNCTION_INFO_V1(mm_float_stddev_samp);

Datum
mm_float_stddev_samp(PG_FUNCTION_ARGS)
{
	return spread(fcinfo, true, mm_exact_square_root);
}
