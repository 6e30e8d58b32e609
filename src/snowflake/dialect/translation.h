/*
 * translation.h
 *		What the files of the translator share.
 *
 * Each function returns the Snowflake text for a piece of the analysed query,
 * or refuses it.  The text depends on no session parameter of Snowflake's, and
 * holds values in these forms:
 *
 *	timestamptz		TIMESTAMP_LTZ, converted to the model's zone before any use
 *					of its calendar fields
 *	char(n)			without its padding
 *	uuid, enums		text
 *	json, jsonb		VARIANT
 *	arrays			ARRAY, with JSON's null for a NULL element
 *	interval		none: it is allowed only where it can be taken apart
 *
 * An argument's text may be repeated, since no volatile function is allowed.
 */
#ifndef MM_TRANSLATION_H
#define MM_TRANSLATION_H

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "common/compat.h"
#include "common/lists.h"
#include "common/names.h"
#include "snowflake/dialect/written.h"

/* Snowflake keeps no more decimal places than this in a product or a quotient. */
#define WIDE_SCALE 12
#define WIDE_NUMBER "NUMBER(38,12)"

/* Types that translate alike.  The letters are those of CallRule.arguments. */
typedef enum Family
{
	FAMILY_NONE = '\0',
	FAMILY_BOOLEAN = 'b',
	FAMILY_INTEGER = 'i',
	FAMILY_NUMERIC = 'n',
	FAMILY_FLOAT = 'f',
	FAMILY_TEXT = 't',
	FAMILY_CHAR = 'c',
	FAMILY_UUID = 'u',
	FAMILY_ENUM = 'e',
	FAMILY_BYTES = 'x',
	FAMILY_DATE = 'd',
	FAMILY_TIMESTAMP = 's',
	FAMILY_INSTANT = 'z',
	FAMILY_TIME = 'h',
	FAMILY_INTERVAL = 'v',
	FAMILY_JSON = 'j',
	FAMILY_ARRAY = 'a'
} Family;

typedef struct Translation
{
	const Model *model;
	const Analysis *analysis;
	const SelectStmt *select; /* as it was written */
	Placer *placer;
	bool readable;
	List *aliases;		/* in use; no two ranges share one, so none can hide another */
	List *cte_names;	/* likewise, and the names of tables written without a schema */
	List *cast_columns; /* locations of the result's columns that were written with a cast
						 */
	bool prints_json;
} Translation;

/* What a range table entry and its columns are called in the output. */
typedef struct RangeNames
{
	const char *alias;
	List *columns;
} RangeNames;

/* One level of the query. */
typedef struct QueryLevel
{
	Translation *translation;
	struct QueryLevel *outer;
	Query *query;
	int depth;			/* of indentation */
	RangeNames *ranges; /* by range table index */
	List *cte_names;	/* in step with query->cteList */
	bool bare_columns;	/* a column's name alone can mean nothing else */
	const char *case_operand;
} QueryLevel;

/* A call of one of PostgreSQL's own functions or operators. */
typedef struct Call
{
	QueryLevel *scope;
	Node *node;
	const char *name;
	List *args;
	Oid type;
	Oid collation;
} Call;

/* A line of the allow-list.  The first that matches is used. */
typedef struct CallRule
{
	const char *name;

	/*
	 * A Family for each argument, or N for any number, T for text or char(n),
	 * D for a date or either timestamp, and ? for anything.  A last * matches
	 * any further arguments.
	 */
	const char *arguments;

	/* See mm_sf_fill.  It is the translation, unless there is a handler to pass it to. */
	const char *form;
	char *(*handler)(const Call *call, const char *form);
} CallRule;

/* Each ends with an empty CallRule. */
extern const CallRule mm_sf_number_rules[];
extern const CallRule mm_sf_string_rules[];
extern const CallRule mm_sf_pattern_rules[];
extern const CallRule mm_sf_datetime_rules[];
extern const CallRule mm_sf_format_rules[];
extern const CallRule mm_sf_json_rules[];

#define call_arg(call, n) ((Node *) list_nth((call)->args, n))
#define call_text(call, n) mm_sf_expression((call)->scope, call_arg(call, n))
#define family_of(node) mm_sf_family(exprType((const Node *) (node)))

/* translation.c */
pg_noreturn extern void mm_sf_refuse(const QueryLevel *scope, const void *node,
									 const char *construct, const char *hint);
extern char *mm_sf_operand(const char *text);
extern char *mm_sf_fill(const char *form, const List *texts);
#define mm_sf_apply(form, text) mm_sf_fill(form, list_make1((char *) (text)))
extern char *mm_sf_name(const QueryLevel *scope, const char *name);
extern char *mm_sf_unique_name(List **taken, const char *name);
extern List *mm_sf_unique_names(const QueryLevel *scope, const List *names);
extern char *mm_sf_newline(const QueryLevel *scope);

/* declared.c */
extern List *mm_sf_declared_columns(const Model *model);
extern char *mm_sf_as_declared(const Model *model, char *query, bool readable);

/* query.c */
extern char *mm_sf_query(Translation *translation, Query *query);
extern char *mm_sf_subquery(QueryLevel *outer, Query *query, List *names, List *types);
extern char *mm_sf_recursive_query(QueryLevel *outer, const CommonTableExpr *cte);
extern bool mm_sf_is_group_key(const QueryLevel *scope, const void *node);

/* from.c */
extern char *mm_sf_with(QueryLevel *scope);
extern char *mm_sf_from(QueryLevel *scope);
extern char *mm_sf_column(QueryLevel *scope, const Var *var);

/* flatten.c */
extern char *mm_sf_function_source(QueryLevel *scope, const RangeTblEntry *entry,
								   RangeNames *range);
extern void mm_sf_move_set_function(Query *query);

/* expression.c */
extern char *mm_sf_expression(QueryLevel *scope, const void *node);
extern List *mm_sf_expressions(QueryLevel *scope, const List *nodes);
extern Node *mm_sf_fold(const void *node);

/* comparison.c */
extern char *mm_sf_comparison(const Call *call);
extern char *mm_sf_array_comparison(QueryLevel *scope, const ScalarArrayOpExpr *node);
extern char *mm_sf_sublink(QueryLevel *scope, const SubLink *link);
extern void mm_sf_check_order(const QueryLevel *scope, const void *node, Oid collation);
extern bool mm_sf_is_icu(Oid collation);
extern char *mm_sf_direction(const QueryLevel *scope, const SortGroupClause *clause,
							 const void *key);

/* calls.c */
extern Call *mm_sf_function_call(QueryLevel *scope, const void *node, Oid function,
								 List *args);
extern Call *mm_sf_operator_call(QueryLevel *scope, const void *node, Oid operator,
								 List * args);
extern char *mm_sf_call(const Call *call);
extern bool mm_sf_matches(const Call *call, const char *name, const char *arguments);
pg_noreturn extern void mm_sf_refuse_call(const Call *call, const char *qualifier);
extern char *mm_sf_constant_text(const Call *call, int n);
extern bool mm_sf_is_at_least(const void *node, int64 minimum);
extern int64 mm_sf_integer(const Const *value);
pg_noreturn extern void
mm_sf_refuse_call_with_hint(const Call *call, const char *qualifier, const char *hint);

/* aggregates.c */
extern char *mm_sf_aggregate(QueryLevel *scope, const Aggref *aggregate);
extern char *mm_sf_window_function(QueryLevel *scope, const WindowFunc *function);

/* types.c */
extern Family mm_sf_family(Oid type);
extern char *mm_sf_type_name(Oid type, int32 typmod);
extern int mm_sf_typmod_scale(int32 typmod);
extern char *mm_sf_constant(QueryLevel *scope, const Const *constant);
extern char *mm_sf_cast(QueryLevel *scope, const void *node, Oid type, int32 typmod);
extern char *mm_sf_text_form(QueryLevel *scope, const void *node);

/* numbers.c */
extern int mm_sf_scale(const void *node);
extern char *mm_sf_widen(QueryLevel *scope, const void *node);
extern char *mm_sf_round_to_even(const char *text);

/* datetime.c */
extern char *mm_sf_wall_clock(QueryLevel *scope, const void *node);
extern char *mm_sf_instant(QueryLevel *scope, const char *wall_clock);
extern char *mm_sf_duration(QueryLevel *scope, const void *node);
extern char *mm_sf_clock(QueryLevel *scope, const SQLValueFunction *function);
extern bool mm_sf_zone_is_utc(void);
extern bool mm_sf_is_whole_field(const void *name);

/* strings.c */
extern char *mm_sf_padded(QueryLevel *scope, const void *node);

/* json.c */
extern char *mm_sf_element(QueryLevel *scope, const void *node);
extern char *mm_sf_from_variant(QueryLevel *scope, const void *element, const char *text);
extern char *mm_sf_array(QueryLevel *scope, const List *elements);
extern List *mm_sf_array_elements(const QueryLevel *scope, const void *node);
extern char *mm_sf_subscript(QueryLevel *scope, const SubscriptingRef *reference);

#endif
