/*
 * aggregates.c
 *		Aggregates and window functions.
 */
#include "postgres.h"

#include "catalog/pg_aggregate.h"
#include "optimizer/optimizer.h"
#include "utils/timestamp.h"

#include "snowflake/dialect/translation.h"

/* In a form, $1 to $3 are the arguments; these follow, and may be empty. */
#define DISTINCT "$4"
#define WITHIN_GROUP "$5"
#define OVER "$6"
#define ROWS "$7" /* what COUNT takes to count the rows that FILTER lets through */

#define PLAIN(name) name "(" DISTINCT "$1)" OVER
#define PAIR(name) name "($1, $2)" OVER
#define ARRAY_AGG                                                                        \
	"IFF(COUNT(" ROWS ")" OVER " = 0, NULL, ARRAY_AGG(" DISTINCT "$1)" WITHIN_GROUP OVER \
	")"

typedef enum Trait
{
	TRAIT_WIDENS = 1 << 0,	 /* the scale of the result follows that of the argument */
	TRAIT_INEXACT = 1 << 1,	 /* Snowflake may return a float for an exact argument */
	TRAIT_COMPARES = 1 << 2, /* the order of the argument's type decides the result */
	TRAIT_COLLECTS = 1 << 3, /* NULLs must be kept */
	TRAIT_ORDERED = 1 << 4,	 /* the order of the rows decides the result */
	TRAIT_FRAMED = 1 << 5,	 /* Snowflake can compute it over a frame */
	TRAIT_RANKS = 1 << 6,	 /* it needs ORDER BY, and has no use for a frame */
	TRAIT_BOXES = 1 << 7 /* Snowflake would skip JSON's null, unless it is in an array */
} Trait;

#define STATISTIC (TRAIT_WIDENS | TRAIT_INEXACT | TRAIT_FRAMED)

typedef struct AggregateRule
{
	const char *name;
	const char *arguments; /* as in CallRule */
	const char *form;
	int traits;
} AggregateRule;

static const AggregateRule aggregate_rules[] = {
	{"count", "", "COUNT($1)" OVER, TRAIT_FRAMED},
	{"count", "j", PLAIN("COUNT"), TRAIT_BOXES | TRAIT_FRAMED},
	{"count", "?", PLAIN("COUNT"), TRAIT_FRAMED},
	{"sum", "N", PLAIN("SUM"), TRAIT_FRAMED},
	{"avg", "N", PLAIN("AVG"), TRAIT_WIDENS | TRAIT_FRAMED},
	{"min", "?", "MIN($1)" OVER, TRAIT_COMPARES | TRAIT_FRAMED},
	{"max", "?", "MAX($1)" OVER, TRAIT_COMPARES | TRAIT_FRAMED},
	{"stddev", "N", PLAIN("STDDEV_SAMP"), STATISTIC},
	{"stddev_samp", "N", PLAIN("STDDEV_SAMP"), STATISTIC},
	{"stddev_pop", "N", PLAIN("STDDEV_POP"), STATISTIC},
	{"variance", "N", PLAIN("VAR_SAMP"), STATISTIC},
	{"var_samp", "N", PLAIN("VAR_SAMP"), STATISTIC},
	{"var_pop", "N", PLAIN("VAR_POP"), STATISTIC},
	{"corr", "ff", PAIR("CORR")},
	{"covar_pop", "ff", PAIR("COVAR_POP")},
	{"covar_samp", "ff", PAIR("COVAR_SAMP")},
	{"regr_slope", "ff", PAIR("REGR_SLOPE")},
	{"regr_intercept", "ff", PAIR("REGR_INTERCEPT")},
	{"bool_and", "b", "BOOLAND_AGG($1)" OVER},
	{"every", "b", "BOOLAND_AGG($1)" OVER},
	{"bool_or", "b", "BOOLOR_AGG($1)" OVER},
	{"string_agg", "tt",
	 "IFF(COUNT($1)" OVER " = 0, NULL, LISTAGG(" DISTINCT "$1, $2)" WITHIN_GROUP OVER ")",
	 TRAIT_ORDERED},
	{"array_agg", "?", ARRAY_AGG, TRAIT_COLLECTS | TRAIT_ORDERED},
	{"jsonb_agg", "?", ARRAY_AGG "::VARIANT", TRAIT_COLLECTS | TRAIT_ORDERED},
	{"percentile_cont", "ff", "PERCENTILE_CONT($2)" WITHIN_GROUP, TRAIT_ORDERED},
	{"percentile_disc", "Nf", "PERCENTILE_DISC($2)" WITHIN_GROUP, TRAIT_ORDERED},
	{"row_number", "", "ROW_NUMBER()" OVER, TRAIT_RANKS},
	{"rank", "", "RANK()" OVER, TRAIT_RANKS},
	{"dense_rank", "", "DENSE_RANK()" OVER, TRAIT_RANKS},
	{"percent_rank", "", "PERCENT_RANK()" OVER, TRAIT_RANKS},
	{"cume_dist", "", "CUME_DIST()" OVER, TRAIT_RANKS},
	{"ntile", "i", "NTILE($1)" OVER, TRAIT_RANKS},
	{"lag", "?", "LAG($1)" OVER, TRAIT_RANKS},
	{"lag", "?i", PAIR("LAG"), TRAIT_RANKS},
	{"lag", "?i?", "LAG($1, $2, $3)" OVER, TRAIT_RANKS},
	{"lead", "?", "LEAD($1)" OVER, TRAIT_RANKS},
	{"lead", "?i", PAIR("LEAD"), TRAIT_RANKS},
	{"lead", "?i?", "LEAD($1, $2, $3)" OVER, TRAIT_RANKS},
	{"first_value", "?", "FIRST_VALUE($1)" OVER, TRAIT_FRAMED | TRAIT_ORDERED},
	{"last_value", "?", "LAST_VALUE($1)" OVER, TRAIT_FRAMED | TRAIT_ORDERED},
	{"nth_value", "?i", PAIR("NTH_VALUE"), TRAIT_FRAMED | TRAIT_ORDERED},
};

static const AggregateRule *
find_rule(const Call *call)
{
	for (int i = 0; i < lengthof(aggregate_rules); i++)
		if (mm_sf_matches(call, aggregate_rules[i].name, aggregate_rules[i].arguments))
			return &aggregate_rules[i];
	mm_sf_refuse_call(call, NULL);
}

/* Every aggregate skips a row whose first argument is NULL, which does for FILTER. */
static char *
filtered(const Call *call, char *text, const Expr *filter)
{
	if (filter == NULL)
		return text;
	return psprintf("CASE WHEN %s THEN %s END", mm_sf_expression(call->scope, filter),
					text);
}

static char *
counted_rows(const Call *call, const Expr *filter)
{
	return filtered(call, filter ? "1" : "*", filter);
}

static char *
first_argument(const Call *call, const AggregateRule *rule, const Expr *filter)
{
	Node *arg = call->args != NIL ? call_arg(call, 0) : NULL;
	char *text;

	if (arg == NULL)
		return counted_rows(call, filter);
	if (rule->traits & TRAIT_BOXES)
		text =
			mm_sf_apply("IFF(@1 IS NULL, NULL, ARRAY_CONSTRUCT($1))", call_text(call, 0));
	else if (rule->traits & TRAIT_COLLECTS)
		text = mm_sf_element(call->scope, arg);
	else if (rule->traits & TRAIT_WIDENS)
		text = mm_sf_widen(call->scope, arg);
	else
		text = mm_sf_expression(call->scope, arg);

	if (rule->traits & TRAIT_COMPARES)
		mm_sf_check_order(call->scope, arg, call->collation);
	return filtered(call, text, filter);
}

/* A delimiter, a fraction and the like must be constants there. */
static char *
further_argument(const Call *call, const AggregateRule *rule, int n)
{
	Node *value;

	if (n >= list_length(call->args))
		return "";
	if (!(rule->traits & TRAIT_ORDERED))
		return call_text(call, n);
	value = mm_sf_fold(call_arg(call, n));
	if (!IsA(value, Const) || ((Const *) value)->constisnull)
		mm_sf_refuse_call(call, "with a parameter that is not a constant");
	if (family_of(value) == FAMILY_FLOAT)
		return psprintf("%.15g", DatumGetFloat8(((Const *) value)->constvalue));
	return mm_sf_expression(call->scope, value);
}

static char *
fill_rule(const Call *call, const AggregateRule *rule, char *first, List *clauses)
{
	List *args = list_make3(first, further_argument(call, rule, 1),
							further_argument(call, rule, 2));
	char *text = mm_sf_fill(rule->form, list_concat(args, clauses));

	if ((rule->traits & TRAIT_INEXACT) && call->type == NUMERICOID)
		return mm_sf_apply("@1::" WIDE_NUMBER, text);
	return text;
}

/* "first" is the text to use for the first of "entries", unless it is NULL. */
static char *
sort_keys(QueryLevel *scope, const List *clauses, List *entries, const char *first)
{
	List *keys = NIL;

	foreach_item(SortGroupClause, clause, clauses)
	{
		TargetEntry *entry = get_sortgroupclause_tle(clause, entries);
		Node *key = (Node *) entry->expr;

		mm_sf_check_order(scope, key, exprCollation(key));
		keys = lappend(
			keys,
			psprintf("%s%s",
					 first && entry->resno == 1 ? first : mm_sf_expression(scope, key),
					 mm_sf_direction(scope, clause, key)));
	}
	return mm_names_join(keys, ", ");
}

char *
mm_sf_aggregate(QueryLevel *scope, const Aggref *aggregate)
{
	bool is_distinct = aggregate->aggdistinct != NIL;
	List *args = NIL;
	const AggregateRule *rule;
	Call *call;
	char *first, *order = "";

	foreach_item(TargetEntry, entry, aggregate->args)
	{
		if (!entry->resjunk)
			args = lappend(args, entry->expr);
	}
	call = mm_sf_function_call(scope, aggregate, aggregate->aggfnoid,
							   list_concat(args, aggregate->aggdirectargs));
	rule = find_rule(call);
	if (aggregate->agglevelsup > 0)
		mm_sf_refuse_call(call, "over the rows of an outer query");
	if (is_distinct && !strstr(rule->form, DISTINCT) && list_length(args) > 1)
		mm_sf_refuse_call(call, "with DISTINCT");
	if (is_distinct && (rule->traits & TRAIT_COLLECTS) && aggregate->aggorder != NIL)
		mm_sf_refuse_call(call, "with both DISTINCT and ORDER BY");

	first = first_argument(call, rule, aggregate->aggfilter);
	if ((rule->traits & TRAIT_ORDERED) && aggregate->aggorder != NIL)
		order = psprintf(" WITHIN GROUP (ORDER BY %s)",
						 sort_keys(scope, aggregate->aggorder, aggregate->args,
								   rule->traits & TRAIT_COLLECTS ? NULL : first));
	return fill_rule(call, rule, first,
					 list_make4(is_distinct ? "DISTINCT " : "", order, "",
								counted_rows(call, aggregate->aggfilter)));
}

/* The length of a day would depend on the time zone of Snowflake's session. */
static char *
interval_offset(const Call *call, const Interval *offset, Family key)
{
	if (offset->day == 0 && offset->time == 0 && key != FAMILY_INSTANT &&
		key != FAMILY_TIME)
		return psprintf("INTERVAL '%d months'", offset->month);
	if (offset->month == 0 && offset->time == 0 && key != FAMILY_TIME &&
		(key != FAMILY_INSTANT || mm_sf_zone_is_utc()))
		return key == FAMILY_INSTANT ? psprintf("INTERVAL '" INT64_FORMAT " hours'",
												(int64) offset->day * HOURS_PER_DAY)
									 : psprintf("INTERVAL '%d days'", offset->day);
	if (offset->month == 0 && offset->day == 0 && offset->time % USECS_PER_SEC == 0 &&
		(key == FAMILY_TIMESTAMP || key == FAMILY_INSTANT))
		return psprintf("INTERVAL '" INT64_FORMAT " seconds'",
						offset->time / USECS_PER_SEC);
	mm_sf_refuse_call(call, "over a RANGE frame with this interval");
}

static char *
frame_offset(const Call *call, const WindowClause *window, const Node *node)
{
	Const *offset = (Const *) mm_sf_fold(node);

	if (!IsA(offset, Const) || offset->constisnull)
		mm_sf_refuse_call(call, "over a frame whose offset is not a constant");
	if ((window->frameOptions & FRAMEOPTION_RANGE) &&
		strcmp(call->name, "nth_value") == 0)
		mm_sf_refuse_call(call, "over a RANGE frame with an offset");
	if (family_of(offset) == FAMILY_FLOAT)
		return psprintf("%.17g", DatumGetFloat8(offset->constvalue));
	if (family_of(offset) != FAMILY_INTERVAL)
		return mm_sf_expression(call->scope, offset);
	return interval_offset(
		call, DatumGetIntervalP(offset->constvalue),
		family_of(get_sortgroupclause_expr(linitial(window->orderClause),
										   call->scope->query->targetList)));
}

static char *
frame(const Call *call, const WindowClause *window)
{
	int options = window->frameOptions;
	char *start =
		options & FRAMEOPTION_START_CURRENT_ROW ? "CURRENT ROW" : "UNBOUNDED PRECEDING";
	char *end =
		options & FRAMEOPTION_END_CURRENT_ROW ? "CURRENT ROW" : "UNBOUNDED FOLLOWING";

	if (options & FRAMEOPTION_START_OFFSET)
		start = psprintf("%s %s", frame_offset(call, window, window->startOffset),
						 options & FRAMEOPTION_START_OFFSET_PRECEDING ? "PRECEDING"
																	  : "FOLLOWING");
	if (options & FRAMEOPTION_END_OFFSET)
		end = psprintf("%s %s", frame_offset(call, window, window->endOffset),
					   options & FRAMEOPTION_END_OFFSET_PRECEDING ? "PRECEDING"
																  : "FOLLOWING");
	return psprintf("%s BETWEEN %s AND %s", options & FRAMEOPTION_ROWS ? "ROWS" : "RANGE",
					start, end);
}

static bool
is_whole_partition(const WindowClause *window)
{
	int options = window->frameOptions;

	return ((options & FRAMEOPTION_START_UNBOUNDED_PRECEDING) &&
			(options & FRAMEOPTION_END_UNBOUNDED_FOLLOWING)) ||
		   ((options & FRAMEOPTION_RANGE) && window->orderClause == NIL);
}

/* The frame is written out, since the default differs for last_value and its kin. */
static List *
window_clauses(const Call *call, const AggregateRule *rule, const WindowClause *window)
{
	List *entries = call->scope->query->targetList;
	bool is_whole = is_whole_partition(window);
	bool needs_order = (rule->traits & (TRAIT_RANKS | TRAIT_ORDERED)) || !is_whole;
	char *order = "NULL", *within_group = "";
	List *parts = NIL;

	if (window->frameOptions & (FRAMEOPTION_GROUPS | FRAMEOPTION_EXCLUSION))
		mm_sf_refuse_call(call, window->frameOptions & FRAMEOPTION_GROUPS
									? "over a GROUPS frame"
									: "over a frame with EXCLUDE");
	if (!is_whole && !(rule->traits & (TRAIT_FRAMED | TRAIT_RANKS)))
		mm_sf_refuse_call(call, "over less than a whole partition");

	if (window->partitionClause != NIL)
		parts = list_make1(psprintf(
			"PARTITION BY %s",
			mm_names_join(mm_sf_expressions(
							  call->scope,
							  get_sortgrouplist_exprs(window->partitionClause, entries)),
						  ", ")));
	if (needs_order && window->orderClause != NIL)
		order = sort_keys(call->scope, window->orderClause, entries, NULL);
	if (needs_order && (rule->traits & (TRAIT_FRAMED | TRAIT_RANKS)))
		parts = lappend(parts, psprintf("ORDER BY %s", order));
	else if (needs_order && window->orderClause != NIL)
		within_group = psprintf(" WITHIN GROUP (ORDER BY %s)", order);
	if (needs_order && (rule->traits & TRAIT_FRAMED))
		parts = lappend(
			parts, is_whole ? "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
							: frame(call, window));
	return list_make3("", within_group,
					  psprintf(" OVER (%s)", mm_names_join(parts, " ")));
}

char *
mm_sf_window_function(QueryLevel *scope, const WindowFunc *function)
{
	Call *call = mm_sf_function_call(scope, function, function->winfnoid, function->args);
	const AggregateRule *rule = find_rule(call);
	char *first = first_argument(call, rule, function->aggfilter);

	foreach_item(WindowClause, window, scope->query->windowClause)
	{
		if (window->winref == function->winref)
			return fill_rule(call, rule, first,
							 lappend(window_clauses(call, rule, window),
									 counted_rows(call, function->aggfilter)));
	}
	elog(ERROR, "could not find window %u", function->winref);
}
