/*
 * exact.c
 *		Binary fractions of any length, in which floats add up without rounding.
 *
 * Every finite float is a whole number times a power of two, and so is any sum or
 * product of them.  A limb stands for 32 bits but has room for 63, so that adding
 * need not pass carries on.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "libpq/pqformat.h"
#include "port/pg_bitutils.h"

#include "refresh/rows/exact.h"

#define LIMB_BITS 32
#define LIMB_BASE (INT64CONST(1) << LIMB_BITS)
#define LIMB_MASK (LIMB_BASE - 1)
#define MAX_ADDITIONS (1 << 28)

/* The square of the least float starts at limb -71, and of the greatest ends at 64. */
#define MAX_LIMB 80

/* A quotient is long enough with this many more limbs than its dividend. */
#define QUOTIENT_LIMBS 5

static void
cover(ExactNumber *number, int low, int end)
{
	int64 *limbs;

	if (number->length > 0)
	{
		if (low >= number->low && end <= number->low + number->length)
			return;
		low = Min(low, number->low);
		end = Max(end, number->low + number->length);
	}
	limbs = MemoryContextAllocZero(number->memory, sizeof(int64) * (end - low));
	if (number->length > 0)
		memcpy(limbs + (number->low - low), number->limbs,
			   sizeof(int64) * number->length);
	if (number->limbs != NULL)
		pfree(number->limbs);
	number->limbs = limbs;
	number->low = low;
	number->length = end - low;
}

/* Leaves every limb but the last between 0 and LIMB_MASK. */
static void
pass_carries(ExactNumber *number)
{
	for (int i = 0; i + 1 < number->length; i++)
	{
		int64 kept = number->limbs[i] & LIMB_MASK;

		number->limbs[i + 1] += (number->limbs[i] - kept) / LIMB_BASE;
		number->limbs[i] = kept;
	}
}

static void
negate(ExactNumber *number)
{
	for (int i = 0; i < number->length; i++)
		number->limbs[i] = -number->limbs[i];
}

static void
trim(ExactNumber *number)
{
	int zeros = 0;

	while (number->length > 0 && number->limbs[number->length - 1] == 0)
		number->length--;
	while (zeros < number->length && number->limbs[zeros] == 0)
		zeros++;
	number->length -= zeros;
	number->low = number->length > 0 ? number->low + zeros : 0;
	memmove(number->limbs, number->limbs + zeros, sizeof(int64) * number->length);
}

/* Gives every limb 32 bits and the number's sign, which it returns. */
static int
normalize(ExactNumber *number)
{
	int sign;

	number->additions = 0;
	if (number->length == 0)
		return 1;
	cover(number, number->low, number->low + number->length + 1);
	pass_carries(number);
	sign = number->limbs[number->length - 1] < 0 ? -1 : 1;
	if (sign < 0)
	{
		negate(number);
		pass_carries(number);
		negate(number);
	}
	trim(number);
	return sign;
}

/* Adds sign * amount * 2^exponent. */
static void
add_bits(ExactNumber *sum, uint64 amount, int exponent, int sign)
{
	int shift = exponent & (LIMB_BITS - 1);
	int first = (exponent - shift) / LIMB_BITS;
	uint64 lower = (amount & LIMB_MASK) << shift;
	uint64 upper = (amount >> LIMB_BITS) << shift;
	int64 *limbs;

	if (amount == 0)
		return;
	if (++sum->additions > MAX_ADDITIONS)
		(void) normalize(sum);
	cover(sum, first, first + 3);
	limbs = sum->limbs + (first - sum->low);
	limbs[0] += sign * (int64) (lower & LIMB_MASK);
	limbs[1] += sign * (int64) ((lower >> LIMB_BITS) + (upper & LIMB_MASK));
	limbs[2] += sign * (int64) (upper >> LIMB_BITS);
}

/* The magnitude of the value is the result times 2^exponent. */
static uint64
split(double value, int *exponent)
{
	double fraction = frexp(fabs(value), exponent);

	*exponent -= DBL_MANT_DIG;
	return (uint64) ldexp(fraction, DBL_MANT_DIG);
}

void
mm_exact_add_float(ExactNumber *sum, double value)
{
	int exponent;
	uint64 digits = split(value, &exponent);

	add_bits(sum, digits, exponent, value < 0 ? -1 : 1);
}

void
mm_exact_add_square(ExactNumber *sum, double value)
{
	int exponent;
	uint64 digits = split(value, &exponent);
	uint64 upper = digits >> LIMB_BITS;
	uint64 lower = digits & LIMB_MASK;

	add_bits(sum, lower * lower, 2 * exponent, 1);
	add_bits(sum, 2 * upper * lower, 2 * exponent + LIMB_BITS, 1);
	add_bits(sum, upper * upper, 2 * exponent + 2 * LIMB_BITS, 1);
}

void
mm_exact_add_product(ExactNumber *sum, ExactNumber *one, ExactNumber *other, int sign)
{
	sign *= normalize(one);
	sign *= normalize(other);
	for (int i = 0; i < one->length; i++)
		for (int j = 0; j < other->length; j++)
			add_bits(sum, (uint64) llabs(one->limbs[i]) * (uint64) llabs(other->limbs[j]),
					 LIMB_BITS * (one->low + i + other->low + j), sign);
}

void
mm_exact_add_multiple(ExactNumber *sum, ExactNumber *other, int64 factor)
{
	ExactNumber multiplier = {CurrentMemoryContext};

	add_bits(&multiplier, (uint64) llabs(factor), 0, 1);
	mm_exact_add_product(sum, other, &multiplier, factor < 0 ? -1 : 1);
}

/* Bit by bit, since the remainder and a whole limb need not fit in 64. */
void
mm_exact_divide(ExactNumber *number, int64 divisor)
{
	int sign = normalize(number);
	uint64 remainder = 0;

	if (number->length == 0)
		return;
	cover(number, number->low - QUOTIENT_LIMBS, number->low);
	for (int i = number->length - 1; i >= 0; i--)
	{
		int64 limb = llabs(number->limbs[i]);
		int64 quotient = 0;

		for (int bit = LIMB_BITS - 1; bit >= 0; bit--)
		{
			remainder = remainder << 1 | (limb >> bit & 1);
			quotient = quotient << 1 | (remainder >= (uint64) divisor);
			remainder -= (quotient & 1) * divisor;
		}
		number->limbs[i] = sign * (quotient | (i == 0 && remainder != 0));
	}
}

/* Of a normalized number that is not zero: its magnitude is below 2 to this power. */
static int
magnitude(const ExactNumber *number)
{
	return LIMB_BITS * (number->low + number->length - 1) + 1 +
		   pg_leftmost_one_pos64(llabs(number->limbs[number->length - 1]));
}

static bool
bit_at(const ExactNumber *number, int exponent)
{
	int offset = exponent - LIMB_BITS * number->low;

	return offset >= 0 && offset < LIMB_BITS * number->length &&
		   (llabs(number->limbs[offset / LIMB_BITS]) >> (offset % LIMB_BITS) & 1);
}

/* To so many binary digits, none below 2^least, and to the even one of two as near. */
static double
round_off(ExactNumber *number, int digits, int least)
{
	int sign = normalize(number);
	uint64 kept = 0;
	int last;
	int lowest;

	if (number->length == 0)
		return 0;
	last = Max(magnitude(number) - digits, least);
	lowest = LIMB_BITS * number->low + pg_rightmost_one_pos64(llabs(number->limbs[0]));
	for (int exponent = magnitude(number) - 1; exponent >= last; exponent--)
		kept = kept << 1 | bit_at(number, exponent);
	kept += bit_at(number, last - 1) && (lowest < last - 1 || (kept & 1));
	return sign * ldexp((double) kept, last);
}

float8
mm_exact_to_float8(ExactNumber *number)
{
	return round_off(number, DBL_MANT_DIG, DBL_MIN_EXP - DBL_MANT_DIG);
}

float4
mm_exact_to_float4(ExactNumber *number)
{
	return (float4) round_off(number, FLT_MANT_DIG, FLT_MIN_EXP - FLT_MANT_DIG);
}

/* A root can be a float although its square is too large or small for one. */
float8
mm_exact_square_root(ExactNumber *number)
{
	int shift;
	float8 root;

	(void) normalize(number);
	shift = number->low + number->length;
	number->low -= shift;
	root = sqrt(mm_exact_to_float8(number));
	number->low += shift;
	return ldexp(root, shift * (LIMB_BITS / 2));
}

void
mm_exact_write(StringInfo buffer, ExactNumber *number)
{
	int sign = normalize(number);

	pq_sendint16(buffer, (uint16) number->low);
	pq_sendint16(buffer, (uint16) (sign * number->length));
	for (int i = 0; i < number->length; i++)
		pq_sendint32(buffer, (uint32) llabs(number->limbs[i]));
}

ExactNumber
mm_exact_read(StringInfo buffer)
{
	ExactNumber number = {CurrentMemoryContext};
	int low = (int16) pq_getmsgint(buffer, 2);
	int length = (int16) pq_getmsgint(buffer, 2);

	if (low < -MAX_LIMB || low + abs(length) > MAX_LIMB)
		ereport(ERROR, (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
						errmsg("invalid tally of floats")));
	cover(&number, low, low + abs(length));
	for (int i = 0; i < number.length; i++)
		number.limbs[i] = (length < 0 ? -1 : 1) * (int64) pq_getmsgint(buffer, 4);
	return number;
}
