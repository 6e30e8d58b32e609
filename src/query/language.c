/*
 * language.c
 *		Signing the text search configurations, dictionaries and collations of a query.
 *
 * to_tsvector('words', body) is declared immutable, yet ALTER TEXT SEARCH CONFIGURATION
 * changes its result.  Where a call names its configuration or dictionary by a constant,
 * that one is signed.  Where it takes it from a column, or happens inside a function,
 * any might be meant, and all are.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "tsearch/ts_cache.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "query/language.h"
#include "query/signature.h"

typedef struct LanguageWalk
{
	Survey *survey;
	List *functions; /* OIDs of those already looked into */
} LanguageWalk;

/* What a function body that is only a string would say, if it searched text. */
static const char *const telltales[] = {"tsvector",	 "tsquery",		 "ts_headline",
										"ts_lexize", "@@",			 "unaccent",
										"regconfig", "regdictionary"};

static bool walk_language(Node *node, LanguageWalk *walk);

/*
 * After editing a dictionary's files, one runs an ALTER that changes nothing, to have
 * them read again.  That shows only in the row's xmin.
 */
static char *
describe_dictionary(Oid dictionary)
{
	HeapTuple tuple = SearchSysCacheCopy1(TSDICTOID, ObjectIdGetDatum(dictionary));

	if (!HeapTupleIsValid(tuple))
		return "";
	return psprintf(" dictionary %u %u %s", dictionary,
					HeapTupleHeaderGetRawXmin(tuple->t_data),
					mm_syscache_text(TSDICTOID, tuple, Anum_pg_ts_dict_dictinitoption));
}

/* InvalidOid stands for every configuration. */
static char *
describe_configuration(Oid configuration)
{
	Relation map = table_open(TSConfigMapRelationId, AccessShareLock);
	List *dictionaries = NIL;
	StringInfoData text;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	initStringInfo(&text);
	ScanKeyInit(&key, Anum_pg_ts_config_map_mapcfg, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(configuration));
	scan = systable_beginscan(map, TSConfigMapIndexId, true, NULL,
							  OidIsValid(configuration) ? 1 : 0, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_ts_config_map mapping = (Form_pg_ts_config_map) GETSTRUCT(tuple);

		appendStringInfo(&text, " maps %u %d %u", mapping->mapcfg, mapping->maptokentype,
						 mapping->mapdict);
		dictionaries = list_append_unique_oid(dictionaries, mapping->mapdict);
	}
	systable_endscan(scan);
	table_close(map, AccessShareLock);
	for (int i = 0; i < list_length(dictionaries); i++)
		appendStringInfoString(&text, describe_dictionary(list_nth_oid(dictionaries, i)));
	return text.data;
}

static char *
describe_all_dictionaries(Oid unused)
{
	Relation catalog = table_open(TSDictionaryRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, TSDictionaryOidIndexId, true, NULL, 0, NULL);
	StringInfoData text;
	HeapTuple tuple;

	initStringInfo(&text);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		appendStringInfoString(
			&text, describe_dictionary(((Form_pg_ts_dict) GETSTRUCT(tuple))->oid));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return text.data;
}

/* After an upgrade of the C library or ICU, REFRESH VERSION records the new rules. */
static char *
describe_collation(Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;
	int cache = is_default ? DATABASEOID : COLLOID;
	HeapTuple tuple = SearchSysCacheCopy1(
		cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));

	if (!HeapTupleIsValid(tuple))
		return "";
	return psprintf(" collation %u %s", collation,
					mm_syscache_text(cache, tuple,
									 is_default ? Anum_pg_database_datcollversion
												: Anum_pg_collation_collversion));
}

static void
sign_all_text_search(Survey *survey)
{
	mm_sign_description(survey, describe_configuration, InvalidOid);
	mm_sign_description(survey, describe_all_dictionaries, InvalidOid);
}

static void
sign_named_object(Survey *survey, Node *node)
{
	bool is_configuration = exprType(node) == REGCONFIGOID;

	if (!IsA(node, Const))
		sign_all_text_search(survey);
	else if (!((Const *) node)->constisnull)
		mm_sign_description(
			survey, is_configuration ? describe_configuration : describe_dictionary,
			DatumGetObjectId(((Const *) node)->constvalue));
}

static bool
has_telltale(char *body)
{
	for (char *c = body; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	for (size_t i = 0; i < lengthof(telltales); i++)
		if (strstr(body, telltales[i]) != NULL)
			return true;
	return false;
}

/* The forms that take no configuration are the stable ones. */
static bool
uses_default_configuration(HeapTuple function)
{
	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(function);
	const char *name = NameStr(form->proname);

	return form->provolatile == PROVOLATILE_STABLE &&
		   (strstr(name, "to_ts") != NULL || strncmp(name, "ts_", strlen("ts_")) == 0);
}

static bool
look_into_function(Oid function, void *arg)
{
	LanguageWalk *walk = arg;
	HeapTuple tuple;
	char *body;

	if (list_member_oid(walk->functions, function))
		return false;
	walk->functions = lappend_oid(walk->functions, function);
	tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	if (function < FirstNormalObjectId)
	{
		if (uses_default_configuration(tuple))
			mm_sign_description(walk->survey, describe_configuration,
								getTSCurrentConfig(false));
		return false;
	}
	body = mm_syscache_text(PROCOID, tuple, Anum_pg_proc_prosqlbody);
	if (*body != '\0')
		return walk_language(stringToNode(body), walk);
	if (has_telltale(mm_syscache_text(PROCOID, tuple, Anum_pg_proc_prosrc)))
		sign_all_text_search(walk->survey);
	return false;
}

static bool
walk_language(Node *node, LanguageWalk *walk)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, walk_language, walk,
								 QTW_IGNORE_JOINALIASES);
	if (IsA(node, Const) || IsA(node, Var) || IsA(node, Param) || IsA(node, FuncExpr) ||
		IsA(node, CoerceViaIO) || IsA(node, RelabelType) || IsA(node, CollateExpr))
	{
		if (exprType(node) == REGCONFIGOID || exprType(node) == REGDICTIONARYOID)
			sign_named_object(walk->survey, node);
		if (OidIsValid(exprCollation(node)))
			mm_sign_description(walk->survey, describe_collation, exprCollation(node));
	}
	(void) check_functions_in_node(node, look_into_function, walk);
	return expression_tree_walker(node, walk_language, walk);
}

void
mm_sign_language(Survey *survey)
{
	(void) walk_language((Node *) survey->query, &(LanguageWalk){survey, NIL});
}
