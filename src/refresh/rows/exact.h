/*
 * exact.h
 *		Binary fractions of any length, in which floats add up without rounding.
 */
#ifndef MM_EXACT_H
#define MM_EXACT_H

#include "lib/stringinfo.h"

/*
 * The sum of limbs[i] * 2^(32 * (low + i)).  Only the limbs in use are kept, so a
 * sum of prices has three or four.  All zeros but "memory" is the number zero.
 */
typedef struct ExactNumber
{
	MemoryContext memory;
	int low;
	int length;
	int additions; /* since carries were last passed on */
	int64 *limbs;
} ExactNumber;

/* These add to "sum".  The value must be finite, and a sign is 1 or -1. */
extern void mm_exact_add_float(ExactNumber *sum, double value);
extern void mm_exact_add_square(ExactNumber *sum, double value);
extern void mm_exact_add_multiple(ExactNumber *sum, ExactNumber *other, int64 factor);
extern void mm_exact_add_product(ExactNumber *sum, ExactNumber *one, ExactNumber *other,
								 int sign);

/*
 * Keeps more digits than a float has, and notes in the last whether any were dropped,
 * so that the quotient rounds as the exact one would.  The divisor is a count of rows.
 */
extern void mm_exact_divide(ExactNumber *number, int64 divisor);

/* The nearest float, or an infinity.  The last is within a unit of the last place. */
extern float8 mm_exact_to_float8(ExactNumber *number);
extern float4 mm_exact_to_float4(ExactNumber *number);
extern float8 mm_exact_square_root(ExactNumber *number);

/* Equal numbers are written alike.  Reading refuses what writing cannot have made. */
extern void mm_exact_write(StringInfo buffer, ExactNumber *number);
extern ExactNumber mm_exact_read(StringInfo buffer);

#endif
