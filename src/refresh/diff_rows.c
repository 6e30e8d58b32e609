/*
 * diff_rows.c
 *		The rows of an environment's view, for managed.table_diff to compare.
 *
 * Planning a query on a table runs the immutable functions in its indexes, and reading
 * a view runs those in its query.  So the view is read as the model's role.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "common/call.h"
#include "common/command.h"
#include "common/compat.h"
#include "refresh/rows/execute.h"
#include "refresh/rows/json.h"
#include "refresh/rows/rowset.h"
#include "store/access.h"
#include "store/pointer.h"
#include "store/store.h"

typedef struct JsonRead
{
	FunctionCallInfo fcinfo;
	JsonShape *shape;
} JsonRead;

static const Model *
readable_model(Oid view)
{
	LocalPointer *pointer = mm_pointer_of_view(view);

	if (pointer == NULL)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("relation with OID %u is not the view of a deployed model",
							   view)));
	mm_access_require_view(pointer->model, pointer->environment);
	return pointer->model;
}

/*
 * A VIEW model may filter on current_user, and would show an outsider the rows of its
 * role.  Outsiders therefore read it as themselves, as their own SELECT would.
 */
static Oid
reading_role(const Model *model)
{
	Oid role = get_role_oid(model->role, false);

	return model->kind != KIND_VIEW || member_can_set_role(GetUserId(), role)
			   ? role
			   : GetUserId();
}

static void
return_row(Datum *values, bool *nulls, void *arg)
{
	JsonRead *read = arg;

	mm_return_row(read->fcinfo,
				  mm_arg_jsonb(mm_row_as_jsonb(read->shape, values, nulls)));
}

PG_FUNCTION_INFO_V1(mm_rows_as_json);
Datum
mm_rows_as_json(PG_FUNCTION_ARGS)
{
	Oid view = PG_GETARG_OID(0);
	JsonRead read = {fcinfo};
	Identity previous;
	TupleDesc desc;
	Query *query;
	char *sql;
	Oid role;

	LockRelationOid(view, AccessShareLock);
	role = reading_role(readable_model(view));

	/* It is the caller who needs USAGE on the schema. */
	sql = psprintf("TABLE %s", mm_relation_name(view));
	query = parse_analyze_fixedparams(linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql,
									  NULL, 0, NULL);
	if (linitial_node(RangeTblEntry, query->rtable)->relid != view)
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("the schema of a model was renamed while it was being read")));
	desc = mm_describe_columns(mm_store_columns(view));
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	previous = mm_become_role(role, NIL);
	read.shape = mm_json_shape(desc);
	mm_execute_query(query, sql, &(Consumer){desc, desc->natts, return_row, &read});
	mm_identity_restore(previous);
	return (Datum) 0;
}
