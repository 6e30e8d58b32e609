/*
 * survey.c
 *		One walk over an analysed query that inlines its views, checks rights,
 *		lists its sources and decides whether it can be maintained.
 *
 * Whatever is not listed here is refreshed in full, so that translation meets
 * nothing that it does not know.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_agg.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "catalog/neighbors.h"
#include "common/compat.h"
#include "common/identity.h"
#include "common/lists.h"
#include "query/clock.h"
#include "query/instant.h"
#include "query/language.h"
#include "query/lens.h"
#include "query/meaning.h"
#include "query/signature.h"
#include "query/sql_function.h"
#include "query/stability.h"
#include "query/survey.h"

/* Each grouping set becomes a stage, with a table of its own. */
#define MAX_GROUPING_SETS 64

#define CLOCK_LITERAL                                                                    \
	"a literal such as 'now' or 'today' depends on the clock; write now() or current_date instead"

typedef struct Walk
{
	Survey *survey;
	LOCKMODE partitions;
	List *views;		/* OIDs of those being inlined, innermost first */
	Oid view_owner;		/* of the innermost, whose policies may apply */
	bool in_lens;		/* so the next relation is lent to the role */
	const char *column; /* of the result, while in its expression */
	List *types;		/* OIDs of those already signed */
	List *functions;	/* and of those whose implied calls are checked */
	int implied;		/* how deep we are in what a call runs without showing it */
} Walk;

static bool walk_node(Node *node, Walk *walk);
static bool check_function(Oid function, void *arg);

static void
refuse(Walk *walk, const char *reason)
{
	if (walk->survey->refusal == NULL)
		walk->survey->refusal = pstrdup(reason);
}

static void
lose_track(Walk *walk, const char *reason)
{
	if (walk->survey->untracked == NULL)
		walk->survey->untracked = pstrdup(reason);
	refuse(walk, reason);
}

static void
meet_unstable_value(Walk *walk, const char *reason)
{
	if (walk->column != NULL)
		reason =
			psprintf("%s; if that changes column \"%s\", each refresh rewrites every row",
					 reason, walk->column);
	lose_track(walk, reason);
}

bool
mm_is_model_table(Oid relid)
{
	return get_rel_namespace(relid) == get_namespace_oid(DATA_SCHEMA, false);
}

/* A partition cannot go while its parent is locked, but a child by inheritance can. */
static List *
list_members(Oid relid, bool inherited, LOCKMODE partitions)
{
	LOCKMODE mode = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ? partitions
																		: AccessShareLock;
	List *members = NIL;
	ListCell *cell;

	foreach(cell,
			inherited ? find_all_inheritors(relid, mode, NULL) : list_make1_oid(relid))
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			LockRelationOid(lfirst_oid(cell), AccessShareLock);
		else
			members = lappend_oid(members, lfirst_oid(cell));
	return members;
}

List *
mm_source_members(Oid relid, bool inherited)
{
	return list_members(relid, inherited, AccessShareLock);
}

/* The attribute numbers that a range table entry reads, a whole row spelt out. */
static Bitmapset *
columns_read(Walk *walk, Relation table, const Bitmapset *selected)
{
	TupleDesc desc = RelationGetDescr(table);
	bool whole = bms_is_member(-FirstLowInvalidHeapAttributeNumber, selected);
	Bitmapset *columns = NULL;

	if (!bms_is_empty(selected) &&
		bms_next_member(selected, -1) < -FirstLowInvalidHeapAttributeNumber)
		lose_track(walk, psprintf("it reads a system column of \"%s\"",
								  RelationGetRelationName(table)));
	for (int column = 1; column <= desc->natts; column++)
		if (!TupleDescAttr(desc, column - 1)->attisdropped &&
			(whole ||
			 bms_is_member(column - FirstLowInvalidHeapAttributeNumber, selected)))
			columns = bms_add_member(columns, column);
	return columns;
}

static bool
may_read(Oid role, Oid relid, const Bitmapset *columns)
{
	int column = -1;

	if (pg_class_aclcheck(relid, role, ACL_SELECT) == ACLCHECK_OK)
		return true;
	while ((column = bms_next_member(columns, column)) >= 0)
		if (pg_attribute_aclcheck(relid, (AttrNumber) column, role, ACL_SELECT) !=
			ACLCHECK_OK)
			return false;
	return pg_attribute_aclcheck_all(relid, role, ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

/* A view may lend its owner's rights, but its inlined text would not have them. */
static void
check_rights(Walk *walk, Relation table, const Bitmapset *columns)
{
	if (walk->views == NIL && !may_read(GetUserId(), RelationGetRelid(table), columns))
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(table->rd_rel->relkind),
					   RelationGetRelationName(table));
	if (walk->views != NIL &&
		!may_read(walk->view_owner, RelationGetRelid(table), columns))
		lose_track(walk, psprintf("the owner of view \"%s\" may not read \"%s\"",
								  get_rel_name(linitial_oid(walk->views)),
								  RelationGetRelationName(table)));
	if (walk->views != NIL && (!may_read(GetUserId(), RelationGetRelid(table), columns) ||
							   mm_schema_aclcheck(RelationGetNamespace(table),
												  GetUserId(), ACL_USAGE) != ACLCHECK_OK))
		lose_track(walk,
				   psprintf("view \"%s\" reads \"%s\", which the model's role may not",
							get_rel_name(linitial_oid(walk->views)),
							RelationGetRelationName(table)));
}

static void
check_member(Walk *walk, Oid relid)
{
	const char *name = get_rel_name(relid);
	char kind = get_rel_relkind(relid);
	const char *hidden =
		mm_is_model_table(relid) ? NULL : mm_catalog_hidden_writes(relid);

	walk->survey->relations =
		list_concat(walk->survey->relations, mm_catalog_compression_signals(relid));
	if (hidden != NULL)
		lose_track(walk, psprintf("\"%s\" %s", name, hidden));
	else if (kind == RELKIND_FOREIGN_TABLE)
		lose_track(walk, psprintf("\"%s\" is a foreign table", name));
	else if (kind == RELKIND_MATVIEW)
		lose_track(walk, psprintf("\"%s\" is a materialized view", name));
	else if (kind != RELKIND_RELATION || IsCatalogRelationOid(relid) ||
			 get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		lose_track(walk, psprintf("changes to \"%s\" cannot be captured", name));
}

static Source *
find_source(Walk *walk, Oid relid, bool inherited)
{
	Survey *survey = walk->survey;
	Source *source;
	ListCell *cell;

	foreach_item(Source, known, survey->sources)
		if (known->relid == relid && known->inherited == inherited)
			return known;

	source = palloc0(sizeof(Source));
	source->relid = relid;
	source->inherited = inherited;
	source->members = list_members(relid, inherited, walk->partitions);
	survey->sources = lappend(survey->sources, source);
	survey->relations =
		list_concat(survey->relations, find_all_inheritors(relid, NoLock, NULL));
	foreach(cell, source->members)
		check_member(walk, lfirst_oid(cell));

	if (!mm_is_model_table(relid) &&
		pg_class_aclcheck(relid, GetUserId(), ACL_TRIGGER) != ACLCHECK_OK)
		lose_track(walk,
				   psprintf("the model's role lacks the TRIGGER privilege on \"%s\"",
							get_rel_name(relid)));
	return source;
}

/* A virtual column has no value to capture, so its inputs stand for it. */
static void
add_column(Walk *walk, Source *source, Relation table, int column)
{
	Node *expression;

	if (!mm_column_is_virtual(TupleDescAttr(RelationGetDescr(table), column - 1)))
	{
		source->columns = bms_add_member(source->columns, column);
		return;
	}
	expression = build_column_default(table, column);
	appendStringInfoString(&walk->survey->signature, nodeToString(expression));
	(void) walk_node(expression, walk);
	foreach_item(Var, input, pull_var_clause(expression, 0))
		if (input->varattno > 0)
			source->columns = bms_add_member(source->columns, input->varattno);
		else
			lose_track(walk, "a virtual column reads a system column");
}

/* The functions that are no longer called can still be replaced. */
static Query *
meaning_of(Survey *survey, const Query *query)
{
	List *inlined = NIL;
	Query *meaning = mm_model_meaning(query, &inlined);
	ListCell *cell;

	foreach(cell, inlined)
		mm_sign_function(survey, lfirst_oid(cell));
	return meaning;
}

static void
inline_view(Walk *walk, RangeTblEntry *entry, Relation view)
{
	Query *query = copyObject(get_view_query(view));
	Oid outer_owner = walk->view_owner;

	if (list_member_oid(walk->views, entry->relid))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				 errmsg("view \"%s\" reads itself", RelationGetRelationName(view))));
	AcquireRewriteLocks(query, true, false);
	appendStringInfoString(&walk->survey->signature,
						   pg_get_querydef(copyObject(query), false));

	query = meaning_of(walk->survey, query);
	walk->views = lcons_oid(entry->relid, walk->views);
	walk->view_owner = view->rd_rel->relowner;
	(void) walk_node((Node *) query, walk);
	walk->view_owner = outer_owner;
	walk->views = list_delete_first(walk->views);

	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = query;
}

/* Its condition only checks rights, and every refresh does that for itself. */
static void
inline_lens(Walk *walk, RangeTblEntry *entry, Relation lens)
{
	Query *query = copyObject(get_view_query(lens));

	query->jointree->quals = NULL;
	query->hasSubLinks = false;
	AcquireRewriteLocks(query, true, false);
	walk->in_lens = true;
	(void) walk_node((Node *) query, walk);
	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = query;
}

static void
walk_relation(Walk *walk, Query *query, RangeTblEntry *entry)
{
	Relation table = table_open(entry->relid, AccessShareLock);
	Bitmapset *columns = columns_read(walk, table, mm_selected_columns(query, entry));

	if (!walk->in_lens)
		check_rights(walk, table, columns);
	walk->in_lens = false;
	if (check_enable_rls(entry->relid, InvalidOid, true) == RLS_ENABLED ||
		check_enable_rls(entry->relid, walk->view_owner, true) == RLS_ENABLED)
		lose_track(walk,
				   psprintf("\"%s\" has row security", RelationGetRelationName(table)));
	walk->survey->relations = lappend_oid(walk->survey->relations, entry->relid);
	if (entry->tablesample != NULL)
		lose_track(walk, "it uses TABLESAMPLE");
	if (walk->views == NIL && mm_is_lens(entry->relid))
		inline_lens(walk, entry, table);
	else if (table->rd_rel->relkind == RELKIND_VIEW)
		inline_view(walk, entry, table);
	else
	{
		Source *source = find_source(walk, entry->relid, entry->inh);
		int column = -1;

		while ((column = bms_next_member(columns, column)) >= 0)
			add_column(walk, source, table, column);
	}
	table_close(table, NoLock);
}

static void
check_clauses(Walk *walk, Query *query)
{
	if (query->rowMarks != NIL)
		lose_track(walk, "it locks rows");
	if (query->groupingSets != NIL &&
		list_length(expand_grouping_sets(query->groupingSets, query->groupDistinct, -1)) >
			MAX_GROUPING_SETS)
		refuse(walk, psprintf("it has more than %d grouping sets", MAX_GROUPING_SETS));

	foreach_item(WindowClause, window, query->windowClause)
	{
		List *clauses = list_concat_copy(window->partitionClause, window->orderClause);

		if (checkExprHasSubLink(window->startOffset) ||
			checkExprHasSubLink(window->endOffset))
			refuse(walk, "a window frame is bounded by a subquery");
		if (expression_returns_set(
				(Node *) get_sortgrouplist_exprs(clauses, query->targetList)))
			refuse(walk, "a window is defined by a set-returning function");
	}
}

static void
walk_query(Walk *walk, Query *query)
{
	if (mm_placeholder_model(query) != NULL)
		return;
	query->targetList = (List *) mm_flatten_group_keys(query, (Node *) query->targetList);
	query->havingQual = mm_flatten_group_keys(query, query->havingQual);
	check_clauses(walk, query);
	(void) query_tree_walker(query, walk_node, walk, QTW_IGNORE_JOINALIASES);

	/* Up to version 15, the query of a view also lists the view itself. */
	foreach_item(RangeTblEntry, entry, query->rtable)
		if (entry->rtekind == RTE_RELATION && entry->inFromCl)
			walk_relation(walk, query, entry);
}

/*
 * An aggregate is marked IMMUTABLE whatever it is made of.  But parts that share an
 * internal state are in C and cannot be called otherwise, so few authors mark them.
 */
static void
check_aggregate(Walk *walk, HeapTuple tuple)
{
	Form_pg_aggregate aggregate = (Form_pg_aggregate) GETSTRUCT(tuple);

	if (aggregate->aggtranstype == INTERNALOID)
		return;
	(void) check_function(aggregate->aggtransfn, walk);
	if (OidIsValid(aggregate->aggfinalfn))
		(void) check_function(aggregate->aggfinalfn, walk);
}

/* What a call runs that the query does not show: a default such as now(), say. */
static void
check_implied_calls(Walk *walk, Oid function, Node *expression)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	bool isnull;
	Datum defaults =
		SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proargdefaults, &isnull);

	walk->implied++;
	(void) walk_node(expression, walk);
	if (!isnull)
		(void) walk_node(stringToNode(TextDatumGetCString(defaults)), walk);
	tuple = SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(function));
	if (HeapTupleIsValid(tuple))
		check_aggregate(walk, tuple);
	walk->implied--;
}

static bool
check_function(Oid function, void *arg)
{
	Walk *walk = arg;
	Node *expression = mm_function_expression(function, NULL);
	char *reason = expression ? NULL : mm_function_instability(function);

	if (reason != NULL)
		meet_unstable_value(walk, reason);
	mm_sign_function(walk->survey, function);
	if (function >= FirstNormalObjectId && !list_member_oid(walk->functions, function))
	{
		walk->functions = lappend_oid(walk->functions, function);
		check_implied_calls(walk, function, expression);
	}
	return false;
}

static void
check_type(Walk *walk, Oid type)
{
	if (list_member_oid(walk->types, type))
		return;
	walk->types = lappend_oid(walk->types, type);
	mm_sign_type(walk->survey, type);
}

static void
check_value_function(Walk *walk, SQLValueFunction *function)
{
	char *name = deparse_expression((Node *) function, NIL, false, false);

	meet_unstable_value(
		walk,
		psprintf("%s depends on the %s", name,
				 exprType((Node *) function) == NAMEOID
					 ? "session"
					 : "clock, and is hidden in a function; pass it as an argument"));
}

/*
 * Some syntax has no room for the schema of its operator.  If a view found that
 * by another search_path, the text that we generate would find a different one.
 */
static void
check_implied_operator(Walk *walk, Oid opno)
{
	if (!OperatorIsVisible(opno))
		refuse(walk, psprintf("a view relies on operator %s, which is not in the model's "
							  "search_path",
							  format_operator(opno)));
}

static void
check_case(Walk *walk, const CaseExpr *choice)
{
	foreach_item(CaseWhen, arm, choice->args)
		if (choice->arg != NULL && IsA(arm->expr, OpExpr))
			check_implied_operator(walk, ((OpExpr *) arm->expr)->opno);
}

static void
check_row_comparison(Walk *walk, const RowCompareExpr *comparison)
{
	ListCell *cell;

	foreach(cell, comparison->opnos)
		check_implied_operator(walk, lfirst_oid(cell));
}

static void
check_node(Walk *walk, Node *node)
{
	switch (nodeTag(node))
	{
		case T_CoerceViaIO:
			if (mm_is_clock_cast((CoerceViaIO *) node))
				meet_unstable_value(walk, CLOCK_LITERAL);
			check_type(walk, exprType(node));
			break;
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_CoerceToDomain:
		case T_ConvertRowtypeExpr:
		case T_RelabelType:
		case T_Const:
		case T_Var:
		case T_FuncExpr:
		case T_RowExpr:
			check_type(walk, exprType(node));
			break;
		case T_CollateExpr:
			mm_sign_identity(walk->survey, exprCollation(node));
			break;
		case T_SQLValueFunction:
			check_value_function(walk, (SQLValueFunction *) node);
			break;
		case T_DistinctExpr:
		case T_NullIfExpr:
			check_implied_operator(walk, ((OpExpr *) node)->opno);
			break;
		case T_CaseExpr:
			check_case(walk, (CaseExpr *) node);
			break;
		case T_RowCompareExpr:
			check_row_comparison(walk, (RowCompareExpr *) node);
			break;
		case T_SubLink:
			if (contain_windowfuncs(((SubLink *) node)->testexpr))
				refuse(walk, "it compares a window function with a subquery");
			break;
		case T_TableFunc:
			refuse(walk, "it uses XMLTABLE or JSON_TABLE");
			break;
		case T_Aggref:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseTestExpr:
		case T_CaseWhen:
		case T_CTECycleClause:
		case T_CTESearchClause:
		case T_CoalesceExpr:
		case T_CommonTableExpr:
		case T_FieldSelect:
		case T_FromExpr:
		case T_GroupingFunc:
		case T_JoinExpr:
		case T_List:
		case T_MinMaxExpr:
		case T_NamedArgExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_Param:
		case T_RangeTblFunction:
		case T_RangeTblRef:
		case T_ScalarArrayOpExpr:
		case T_SetOperationStmt:
		case T_SortGroupClause:
		case T_SubscriptingRef:
		case T_TableSampleClause:
		case T_TargetEntry:
		case T_WindowFunc:
		case T_XmlExpr:
			break;
		default:
			if (!mm_is_json_function(node))
				refuse(walk, "it uses an expression that has no incremental rule, "
							 "such as JSON_ARRAYAGG");
	}
}

static bool
walk_node(Node *node, Walk *walk)
{
	if (node == NULL)
		return false;
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (IsA(node, Query))
	{
		walk_query(walk, (Query *) node);
		return false;
	}
	if (IsA(node, TargetEntry) && list_member_ptr(walk->survey->query->targetList, node))
	{
		walk->column = ((TargetEntry *) node)->resname;
		(void) walk_node((Node *) ((TargetEntry *) node)->expr, walk);
		walk->column = NULL;
		return false;
	}
	if (mm_is_instant(node) && walk->implied == 0)
	{
		walk->survey->reads_clock = true;
		return false;
	}
	check_node(walk, node);
	(void) check_functions_in_node(node, check_function, walk);
	return expression_tree_walker(node, walk_node, walk);
}

Survey *
mm_survey_locking(const Analysis *analysis, LOCKMODE partitions)
{
	Survey *survey = palloc0(sizeof(Survey));
	Walk walk = {survey, partitions};

	mm_require_model_identity();
	initStringInfo(&survey->signature);
	survey->query = meaning_of(survey, analysis->query);
	if (analysis->has_clock_literal)
		lose_track(&walk, CLOCK_LITERAL);
	(void) walk_node((Node *) survey->query, &walk);
	foreach_item(Source, source, survey->sources)
		mm_sign_source(survey, source);
	mm_sign_language(survey);
	return survey;
}

Survey *
mm_survey(const Analysis *analysis)
{
	return mm_survey_locking(analysis, AccessShareLock);
}
