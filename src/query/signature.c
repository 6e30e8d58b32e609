/*
 * signature.c
 *		Describing the objects that a query uses, to notice when they change.
 *
 * Only what can change a result belongs here: a difference costs a full
 * refresh, so an added column or a GRANT must not make one.
 *
 * A reader's locks keep tables and views as they are, but not functions, labels
 * or the names of schemas.  What was seen of those is kept, to be compared again.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "common/lists.h"
#include "query/signature.h"

/* Functions can call one another in a circle, so each is signed once. */
typedef struct Signing
{
	Survey *survey;
	List *functions;
} Signing;

typedef struct Assumption
{
	Describer describe;
	Oid object;
	char *description;
} Assumption;

static bool sign_function(Oid function, void *arg);

static const char *
assume(Survey *survey, Describer describe, Oid object)
{
	Assumption *assumption;

	foreach_item(Assumption, known, survey->assumptions)
		if (known->describe == describe && known->object == object)
			return known->description;
	assumption = palloc(sizeof(Assumption));
	*assumption = (Assumption){describe, object, describe(object)};
	if (assumption->description == NULL)
		elog(ERROR, "cache lookup failed for object %u", object);
	survey->assumptions = lappend(survey->assumptions, assumption);
	return assumption->description;
}

void
mm_sign_description(Survey *survey, Describer describe, Oid object)
{
	int known = list_length(survey->assumptions);
	const char *description = assume(survey, describe, object);

	if (list_length(survey->assumptions) > known)
		appendStringInfoString(&survey->signature, description);
}

bool
mm_assumptions_hold(const Survey *survey)
{
	AcceptInvalidationMessages();
	foreach_item(Assumption, assumption, survey->assumptions)
	{
		const char *description = assumption->describe(assumption->object);

		if (description == NULL || strcmp(description, assumption->description) != 0)
			return false;
	}
	return true;
}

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

char *
mm_syscache_text(int cache, HeapTuple tuple, AttrNumber column)
{
	bool isnull;
	Datum value = SysCacheGetAttr(cache, tuple, column, &isnull);

	return isnull ? "" : TextDatumGetCString(value);
}

static char *
describe_settings(HeapTuple function)
{
	bool isnull;
	Datum settings = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);

	return isnull ? "" : OidOutputFunctionCall(F_ARRAY_OUT, settings);
}

static char *
describe_aggregate(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(function));
	Form_pg_aggregate aggregate;

	if (!HeapTupleIsValid(tuple))
		return "";
	aggregate = (Form_pg_aggregate) GETSTRUCT(tuple);
	return psprintf("%u %u %d %s", aggregate->aggtransfn, aggregate->aggfinalfn,
					heap_attisnull(tuple, Anum_pg_aggregate_agginitval, NULL),
					mm_syscache_text(AGGFNOID, tuple, Anum_pg_aggregate_agginitval));
}

static char *
describe_function(Oid function)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));

	if (!HeapTupleIsValid(tuple))
		return NULL;
	return psprintf(" function %u %d %s %s %s %s %s", function,
					((Form_pg_proc) GETSTRUCT(tuple))->proisstrict,
					mm_syscache_text(PROCOID, tuple, Anum_pg_proc_prosqlbody),
					mm_syscache_text(PROCOID, tuple, Anum_pg_proc_prosrc),
					mm_syscache_text(PROCOID, tuple, Anum_pg_proc_proargdefaults),
					describe_settings(tuple), describe_aggregate(function));
}

/* Only a body in standard SQL says which functions it calls in turn. */
static bool
sign_function(Oid function, void *arg)
{
	Signing *signing = arg;
	HeapTuple tuple;
	char *body;

	if (function < FirstNormalObjectId || list_member_oid(signing->functions, function))
		return false;
	signing->functions = lappend_oid(signing->functions, function);
	appendStringInfoString(&signing->survey->signature,
						   assume(signing->survey, describe_function, function));

	tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	body = mm_syscache_text(PROCOID, tuple, Anum_pg_proc_prosqlbody);
	if (*body != '\0')
		(void) sign_calls(stringToNode(body), signing);
	return false;
}

/* Text names an operator, a cast or a collation alike after it has been made anew. */
void
mm_sign_identity(Survey *survey, Oid object)
{
	appendStringInfo(&survey->signature, " uses %u", object);
}

void
mm_sign_function(Survey *survey, Oid function)
{
	Signing signing = {survey, NIL};

	mm_sign_identity(survey, function);
	(void) sign_function(function, &signing);
}

static char *
describe_labels(Oid type)
{
	CatCList *labels = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < labels->n_members; i++)
	{
		Form_pg_enum label = (Form_pg_enum) GETSTRUCT(&labels->members[i]->tuple);

		appendStringInfo(&text, " label %u %s", label->oid, NameStr(label->enumlabel));
	}
	ReleaseSysCacheList(labels);
	return text.data;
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
	mm_sign_identity(survey, type);
	type = getBaseType(type);
	if (get_typtype(type) == TYPTYPE_ENUM)
		appendStringInfoString(&survey->signature, assume(survey, describe_labels, type));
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

/* Generated SQL finds the source by the name that its schema has now. */
void
mm_sign_source(Survey *survey, const Source *source)
{
	Relation table = table_open(source->relid, NoLock);
	int column = -1;

	(void) assume(survey, get_namespace_name, RelationGetNamespace(table));
	appendStringInfo(&survey->signature, " source %u %d", source->relid,
					 source->inherited);
	while ((column = bms_next_member(source->columns, column)) >= 0)
		sign_attribute(survey, TupleDescAttr(RelationGetDescr(table), column - 1));
	table_close(table, NoLock);
}
