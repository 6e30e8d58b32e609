/*
 * meaning.c
 *		Where a query means something else in a model than by itself.
 *
 * The server rounds a sum of floats after each row, so its result depends on their
 * order, and a row cannot be taken out again.  A model adds them exactly, in a
 * tally, and rounds once on reading that.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"

#include "common/internal.h"
#include "query/instant.h"
#include "query/map.h"
#include "query/meaning.h"
#include "query/sql_function.h"

#define SUM_TALLY "float_tally"
#define SPREAD_TALLY "float_spread_tally"

static Node *
read_tally(Aggref *call, const char *tally, const char *reader)
{
	call->aggfnoid = mm_internal_function(tally);
	call->aggtype = BYTEAOID;
	return mm_call(mm_internal_function(reader), list_make1(call));
}

static Node *
sum_exactly(Node *node, void *arg)
{
	Aggref *call = (Aggref *) node;

	if (!IsA(node, Aggref))
		return node;
	switch (call->aggfnoid)
	{
		case F_SUM_FLOAT4:
			return read_tally(call, SUM_TALLY, "real_sum");
		case F_SUM_FLOAT8:
			return read_tally(call, SUM_TALLY, "float_sum");
		case F_AVG_FLOAT4:
		case F_AVG_FLOAT8:
			return read_tally(call, SUM_TALLY, "float_average");
		case F_VAR_POP_FLOAT4:
		case F_VAR_POP_FLOAT8:
			return read_tally(call, SPREAD_TALLY, "float_var_pop");
		case F_VAR_SAMP_FLOAT4:
		case F_VAR_SAMP_FLOAT8:
		case F_VARIANCE_FLOAT4:
		case F_VARIANCE_FLOAT8:
			return read_tally(call, SPREAD_TALLY, "float_var_samp");
		case F_STDDEV_POP_FLOAT4:
		case F_STDDEV_POP_FLOAT8:
			return read_tally(call, SPREAD_TALLY, "float_stddev_pop");
		case F_STDDEV_SAMP_FLOAT4:
		case F_STDDEV_SAMP_FLOAT8:
		case F_STDDEV_FLOAT4:
		case F_STDDEV_FLOAT8:
			return read_tally(call, SPREAD_TALLY, "float_stddev_samp");
		default:
			return node;
	}
}

bool
mm_is_float_tally(Oid aggregate)
{
	return aggregate >= FirstNormalObjectId &&
		   (aggregate == mm_internal_function(SUM_TALLY) ||
			aggregate == mm_internal_function(SPREAD_TALLY));
}

/* Functions come first, since one may read the clock. */
Query *
mm_model_meaning(const Query *query, List **inlined)
{
	return (Query *) mm_map_nodes(mm_read_instant(mm_inline_functions(query, inlined)),
								  sum_exactly, NULL);
}
