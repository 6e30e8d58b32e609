/*
 * instant.c
 *		The instant of a refresh, which is what the clock reads in a model's query.
 *
 * now() is the start of the transaction, which may be long before the refresh.  So
 * a query is made to call a function of ours instead.  A constant would do, but
 * would change the stages' SQL, and with it the digest, at every refresh.  The
 * function reads a setting, since settings reach parallel workers and are put
 * back after an error.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "common/internal.h"
#include "query/instant.h"
#include "query/map.h"

#define INSTANT_FUNCTION "data_timestamp"
#define INSTANT_SETTING "managed_models.refresh_instant"

static char *refresh_instant; /* a TimestampTz in decimal, or empty */
static char *test_clock;

void
mm_instant_init(void)
{
	int hidden = GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_NO_RESET_ALL;

	DefineCustomStringVariable(
		INSTANT_SETTING, "The data timestamp of the refresh that is running.", NULL,
		&refresh_instant, "", PGC_SUSET, hidden | GUC_DISALLOW_IN_FILE, NULL, NULL, NULL);
	DefineCustomStringVariable("managed_models.test_clock",
							   "For tests: the data timestamp that refreshes get.", NULL,
							   &test_clock, "", PGC_SUSET, hidden, NULL, NULL, NULL);
}

TimestampTz
mm_choose_instant(void)
{
	TimestampTz instant;

	if (test_clock[0] == '\0')
		return GetCurrentTimestamp();
	instant = DatumGetTimestampTz(
		DirectFunctionCall3(timestamptz_in, CStringGetDatum(test_clock),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));

	/* Zero stands for a version that was never refreshed. */
	if (instant <= 0 || TIMESTAMP_NOT_FINITE(instant))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("managed_models.test_clock must be a finite time after "
							   "the start of 2000")));
	return instant;
}

int
mm_instant_begin(TimestampTz instant)
{
	int level = NewGUCNestLevel();

	(void) set_config_option(INSTANT_SETTING, psprintf(INT64_FORMAT, instant), PGC_SUSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return level;
}

TimestampTz
mm_instant(void)
{
	if (refresh_instant[0] == '\0')
		return GetCurrentTransactionStartTimestamp();
	return strtoi64(refresh_instant, NULL, 10);
}

PG_FUNCTION_INFO_V1(mm_sql_data_timestamp);

Datum
mm_sql_data_timestamp(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(mm_instant());
}

static Node *
cast_to(Node *value, Oid type, int32 typmod)
{
	return coerce_to_target_type(NULL, value, exprType(value), type, typmod,
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

static Node *
instant_as(Oid type, int32 typmod)
{
	return cast_to(mm_call(mm_internal_function(INSTANT_FUNCTION), NIL), type, typmod);
}

/* With one argument, age() counts from midnight. */
static Node *
age_today(Oid function, Node *then)
{
	return mm_call(
		function, list_make2(cast_to(instant_as(DATEOID, -1), exprType(then), -1), then));
}

/* A function of the user's may have now() as a default, which the call does not show. */
static Node *
show_clock_defaults(FuncExpr *call)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(call->funcid));
	List *arguments;

	if (!HeapTupleIsValid(tuple) ||
		((Form_pg_proc) GETSTRUCT(tuple))->pronargs <= list_length(call->args))
		return (Node *) call;
	arguments = (List *) mm_read_instant(
		expand_function_arguments(call->args, false, call->funcresulttype, tuple));
	if (mm_reads_instant(arguments))
	{
		call->args = arguments;
		call->funcvariadic = OidIsValid(((Form_pg_proc) GETSTRUCT(tuple))->provariadic);
	}
	return (Node *) call;
}

static Node *
read_instant_in_call(FuncExpr *call)
{
	switch (call->funcid)
	{
		case F_NOW:
		case F_TRANSACTION_TIMESTAMP:
		case F_STATEMENT_TIMESTAMP:
		case F_CLOCK_TIMESTAMP:
			return instant_as(TIMESTAMPTZOID, -1);
		case F_AGE_TIMESTAMP:
			return age_today(F_AGE_TIMESTAMP_TIMESTAMP,
							 cast_to(linitial(call->args), TIMESTAMPOID, -1));
		case F_AGE_TIMESTAMPTZ:
			return age_today(F_AGE_TIMESTAMPTZ_TIMESTAMPTZ,
							 cast_to(linitial(call->args), TIMESTAMPTZOID, -1));
		default:
			return call->funcid < FirstNormalObjectId ? (Node *) call
													  : show_clock_defaults(call);
	}
}

/* Of current_date, current_user and the like, those of the session are names. */
static Node *
read_instant(Node *node, void *arg)
{
	if (IsA(node, SQLValueFunction) && exprType(node) != NAMEOID)
		return instant_as(exprType(node), exprTypmod(node));
	return IsA(node, FuncExpr) ? read_instant_in_call((FuncExpr *) node) : node;
}

Node *
mm_read_instant(const void *tree)
{
	return mm_map_nodes(tree, read_instant, NULL);
}

bool
mm_is_instant(const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;

	return IsA(node, FuncExpr) && call->args == NIL &&
		   call->funcid >= FirstNormalObjectId &&
		   call->funcid == mm_internal_function(INSTANT_FUNCTION);
}

static bool
find_instant(Node *node, void *arg)
{
	return node != NULL &&
		   (mm_is_instant(node) || expression_tree_walker(node, find_instant, arg));
}

bool
mm_reads_instant(const void *expression)
{
	return find_instant(unconstify(void *, expression), NULL);
}

static Node *
fix_instant(Node *node, void *instant)
{
	if (!mm_is_instant(node))
		return node;
	return (Node *) makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
							  TimestampTzGetDatum(*(TimestampTz *) instant), false,
							  FLOAT8PASSBYVAL);
}

Node *
mm_at_instant(const void *expression, TimestampTz instant)
{
	return mm_map_nodes(expression, fix_instant, &instant);
}
