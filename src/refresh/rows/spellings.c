/*
 * spellings.c
 *		Counting the rows of a group by how they spell its key.
 *
 * The counts are an array of bigints: the hash of each spelling and then its count,
 * in order of hash.  Nearly every group has one spelling.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/array.h"

#include "common/compat.h"

typedef struct Spelling
{
	int64 hash;
	int64 count;
} Spelling;

static Spelling *
spellings_in(ArrayType *array, int *length)
{
	if (ARR_HASNULL(array))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("invalid counts of spellings")));
	*length = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) / 2;
	return (Spelling *) ARR_DATA_PTR(array);
}

static Spelling *
find_spelling(ArrayType *array, int64 hash)
{
	int length;
	Spelling *spellings = spellings_in(array, &length);

	for (int i = 0; i < length; i++)
		if (spellings[i].hash == hash)
			return &spellings[i];
	return NULL;
}

static ArrayType *
add_spellings(ArrayType *array, const Spelling *others, int other_length, int sign)
{
	int length;
	const Spelling *own = spellings_in(array, &length);
	Datum *items = palloc(sizeof(Datum) * 2 * (length + other_length));
	int count = 0;

	for (int i = 0, j = 0; i < length || j < other_length;)
	{
		bool own_first =
			j == other_length || (i < length && own[i].hash <= others[j].hash);
		Spelling sum = own_first ? own[i++] : (Spelling){others[j].hash, 0};

		if (j < other_length && others[j].hash == sum.hash)
			sum.count += sign * others[j++].count;
		if (sum.count == 0)
			continue;
		items[count++] = Int64GetDatum(sum.hash);
		items[count++] = Int64GetDatum(sum.count);
	}
	return construct_array(items, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL,
						   TYPALIGN_DOUBLE);
}

PG_FUNCTION_INFO_V1(mm_spellings_step);

/* Only an aggregate's own state may be changed in place. */
Datum
mm_spellings_step(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	Spelling *known = find_spelling(array, PG_GETARG_INT64(1));

	if (known == NULL || !AggCheckCallContext(fcinfo, NULL))
		PG_RETURN_ARRAYTYPE_P(
			add_spellings(array, &(Spelling){PG_GETARG_INT64(1), 1}, 1, 1));
	known->count++;
	PG_RETURN_ARRAYTYPE_P(array);
}

PG_FUNCTION_INFO_V1(mm_spellings_merge);

/* Takes the counts of what is stored, added and removed; or combines the first two. */
Datum
mm_spellings_merge(PG_FUNCTION_ARGS)
{
	ArrayType *array = construct_empty_array(INT8OID);

	for (int i = 0; i < PG_NARGS(); i++)
		if (!PG_ARGISNULL(i))
		{
			int length;
			const Spelling *others = spellings_in(PG_GETARG_ARRAYTYPE_P(i), &length);

			array = add_spellings(array, others, length, i == 2 ? -1 : 1);
		}
	PG_RETURN_ARRAYTYPE_P(array);
}

PG_FUNCTION_INFO_V1(mm_has_spelling);

Datum
mm_has_spelling(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(find_spelling(PG_GETARG_ARRAYTYPE_P(0), PG_GETARG_INT64(1)) != NULL);
}
