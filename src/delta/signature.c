/*
 * signature.c
 *		Describing the objects that a query uses, to notice when they change.
 *
 * Only what can change a result belongs here: a difference costs a full
 * refresh, so an added column or a GRANT must not make one.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "delta/signature.h"

/* Functions can call one another in a circle, so each is signed once. */
typedef struct Signing
{
	Survey *survey;
	List *functions;
} Signing;

static bool sign_function(Oid function, void *arg);

static bool
sign_calls(Node *node, Signing *signing)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, sign_calls, signing, 0);
	(void) check_functions_in_node(node, sign_function, signing);
	return expression_tree_walker(node, sign_calls, signing);
}

static char *
function_text(HeapTuple tuple, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(PROCOID, tuple, column, &isnull);

	return isnull ? NULL : TextDatumGetCString(value);
}

/* Only a body in standard SQL says which functions it calls in turn. */
static bool
sign_function(Oid function, void *arg)
{
	Signing *signing = arg;
	StringInfo signature = &signing->survey->signature;
	HeapTuple tuple;
	char *body;

	if (function < FirstNormalObjectId || list_member_oid(signing->functions, function))
		return false;
	signing->functions = lappend_oid(signing->functions, function);

	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	body = function_text(tuple, Anum_pg_proc_prosqlbody);
	appendStringInfo(signature, " function %u %d %s", function,
					 ((Form_pg_proc) GETSTRUCT(tuple))->proisstrict,
					 body ? body : function_text(tuple, Anum_pg_proc_prosrc));
	ReleaseSysCache(tuple);
	if (body != NULL)
		(void) sign_calls(stringToNode(body), signing);
	return false;
}

void
mm_sign_function(Survey *survey, Oid function)
{
	Signing signing = {survey, NIL};

	(void) sign_function(function, &signing);
}

static void
sign_labels(Survey *survey, Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));

	for (int i = 0; i < labels->n_members; i++)
	{
		Form_pg_enum label = (Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple);

		appendStringInfo(&survey->signature, " label %u %s", label->oid,
						 NameStr(label->enumlabel));
	}
	ReleaseSysCacheList(labels);
}

static void
sign_attribute(Survey *survey, Form_pg_attribute attribute)
{
	appendStringInfo(&survey->signature, " column %d %s %u %d %u", attribute->attnum,
					 NameStr(attribute->attname), attribute->atttypid,
					 attribute->atttypmod, attribute->attcollation);
	if (!attribute->attisdropped)
		mm_sign_type(survey, attribute->atttypid);
}

/* Renaming a label or a field changes what a stored value prints as. */
void
mm_sign_type(Survey *survey, Oid type)
{
	check_stack_depth();
	if (type < FirstNormalObjectId)
		return;
	survey->has_own_types = true;
	type = getBaseType(type);
	if (get_typtype(type) == TYPTYPE_ENUM)
		sign_labels(survey, type);
	else if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);

		survey->relations = lappend_oid(survey->relations, get_typ_typrelid(type));
		for (int i = 0; i < fields->natts; i++)
			sign_attribute(survey, TupleDescAttr(fields, i));
	}
	else if (type_is_range(type))
		mm_sign_type(survey, get_range_subtype(type));
	else if (type_is_multirange(type))
		mm_sign_type(survey, get_multirange_range(type));
	else
		mm_sign_type(survey, get_element_type(type));
}

void
mm_sign_source(Survey *survey, const Source *source)
{
	Relation table = table_open(source->relid, NoLock);
	int column = -1;

	appendStringInfo(&survey->signature, " source %u %d", source->relid,
					 source->inherited);
	while ((column = bms_next_member(source->columns, column)) >= 0)
		sign_attribute(survey, TupleDescAttr(RelationGetDescr(table), column - 1));
	table_close(table, NoLock);
}
