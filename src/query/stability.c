/*
 * stability.c
 *		Which functions give the same answer at every refresh.
 *
 * STABLE covers two very different things: functions of a setting such as
 * TimeZone, which a model pins, and functions of the clock, the session or a
 * table.  The catalog does not tell them apart, so the first kind is listed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "query/stability.h"

/* Built-in functions; a final "*" stands for any ending. */
static const char *const of_pinned_settings[] = {"age",
												 "anyarray_*",
												 "anyenum_*",
												 "anyrange_*",
												 "anymultirange_*",
												 "anytextcat",
												 "array_*",
												 "cash_*",
												 "concat*",
												 "convert*",
												 "date",
												 "date_*",
												 "domain_in",
												 "enum_*",
												 "extract",
												 "format",
												 "generate_series",
												 "in_range",
												 "interval_*",
												 "json*",
												 "length",
												 "make_timestamptz",
												 "money",
												 "multirange_*",
												 "numeric",
												 "overlaps",
												 "phraseto_tsquery",
												 "plainto_tsquery",
												 "quote_*",
												 "range_*",
												 "record_*",
												 "row_to_json",
												 "textanycat",
												 "time",
												 "time_*",
												 "timestamp",
												 "timestamp_*",
												 "timestamptz",
												 "timestamptz_*",
												 "timetz",
												 "timezone",
												 "to_char",
												 "to_date",
												 "to_json*",
												 "to_number",
												 "to_timestamp",
												 "to_tsquery",
												 "to_tsvector",
												 "ts_headline",
												 "ts_match_*",
												 "websearch_to_tsquery",
												 "xml",
												 "xml_*"};

static const char *const of_the_clock[] = {
	"age",		 "clock_timestamp", "now",		"statement_timestamp",
	"timeofday", "timetz*",			"timezone", "transaction_timestamp"};

static bool
is_listed(const char *name, const char *const *patterns, int count)
{
	for (int i = 0; i < count; i++)
	{
		size_t length = strcspn(patterns[i], "*");

		if (strncmp(name, patterns[i], length) == 0 &&
			(patterns[i][length] == '*' || name[length] == '\0'))
			return true;
	}
	return false;
}

/*
 * Some names have a form that reads the clock: age() of one argument, and a
 * zone's offset for a time of day, which is taken for today.
 */
static bool
depends_on_settings_only(Form_pg_proc function)
{
	const char *name = NameStr(function->proname);

	if (function->oid >= FirstNormalObjectId ||
		(function->prorettype == TIMETZOID && function->oid != F_TIMETZ_TIMESTAMPTZ) ||
		(strcmp(name, "age") == 0 && function->pronargs == 1))
		return false;
	return is_listed(name, of_pinned_settings, lengthof(of_pinned_settings));
}

static char *
instability(Form_pg_proc function)
{
	const char *name = NameStr(function->proname);
	const char *advice =
		function->oid < FirstNormalObjectId
			? ""
			: "; declare it IMMUTABLE if its arguments alone decide its result";

	if (function->provolatile == PROVOLATILE_IMMUTABLE ||
		(function->provolatile == PROVOLATILE_STABLE &&
		 depends_on_settings_only(function)))
		return NULL;
	if (function->oid < FirstNormalObjectId &&
		is_listed(name, of_the_clock, lengthof(of_the_clock)))
		return psprintf(
			"%s() depends on the clock in a way that cannot be followed; write now() or current_date in the query itself",
			name);
	if (function->provolatile == PROVOLATILE_VOLATILE)
		return psprintf("function %s() is volatile%s", name, advice);
	return psprintf(
		"function %s() is not immutable, and may read a table or the session%s", name,
		advice);
}

char *
mm_function_instability(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	char *reason;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	reason = instability((Form_pg_proc) GETSTRUCT(tuple));
	ReleaseSysCache(tuple);
	return reason;
}
