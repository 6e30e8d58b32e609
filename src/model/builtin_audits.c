/*
 * builtin_audits.c
 *		The audits that need no AUDIT definition, under SQLMesh's names.
 *
 * A NULL passes unless the audit is about NULLs.  An audit of the table as a
 * whole returns one row if it fails.
 */
#include "postgres.h"

#include "model/builtin_audits.h"

#define ROWS_WHERE(offends) "SELECT FROM @this_model WHERE " offends
#define TABLE_WHERE(offends) "SELECT FROM @this_model HAVING " offends

#define OUTSIDE(value)                                                                   \
	"CASE WHEN @inclusive THEN " value " < @min_v OR " value " > @max_v "                \
	"ELSE " value " <= @min_v OR " value " >= @max_v END"
#define BOUNDS "min_v := NULL, max_v := NULL, inclusive := true"

const BuiltinAudit mm_builtin_audits[] = {
	{"not_null", ROWS_WHERE("@any"), "", "columns", "num_nulls(@item) > 0"},
	{"unique_values",
	 "SELECT FROM (SELECT @any AS repeats FROM @this_model) AS numbered WHERE repeats",
	 "", "columns", "row_number() OVER (PARTITION BY @item) > 1"},
	{"unique_combination_of_columns",
	 "SELECT FROM @this_model GROUP BY @items HAVING count(*) > 1", "", "columns"},
	{"accepted_values", ROWS_WHERE("@column NOT IN (@items)"), "", "is_in"},
	{"not_accepted_values", ROWS_WHERE("@column IN (@items)"), "", "is_in"},
	{"accepted_range", ROWS_WHERE(OUTSIDE("@column")), BOUNDS},
	{"forall", ROWS_WHERE("@any"), "", "criteria", "NOT @item"},

	{"number_of_rows",
	 "SELECT FROM (SELECT FROM @this_model LIMIT @threshold + 1) AS enough "
	 "HAVING count(*) <= @threshold",
	 ""},
	{"at_least_one", TABLE_WHERE("count(@column) = 0"), ""},
	{"not_constant", TABLE_WHERE("count(DISTINCT @column) = 1"), ""},
	{"not_null_proportion", TABLE_WHERE("count(@column) < @threshold * count(*)"), ""},
	{"mean_in_range", TABLE_WHERE(OUTSIDE("avg(@column)")), BOUNDS},
	{"stddev_in_range", TABLE_WHERE(OUTSIDE("stddev(@column)")), BOUNDS},

	{"not_empty_string", ROWS_WHERE("@column = ''"), ""},
	{"string_length_equal", ROWS_WHERE("length(@column) <> @v"), ""},
	{"string_length_between", ROWS_WHERE(OUTSIDE("length(@column)")), BOUNDS},
	{"match_regex_pattern_list", ROWS_WHERE("NOT @any"), "", "patterns",
	 "@column ~ @item"},
	{"not_match_regex_pattern_list", ROWS_WHERE("@any"), "", "patterns",
	 "@column ~ @item"},
	{"match_like_pattern_list", ROWS_WHERE("NOT @any"), "", "patterns",
	 "@column LIKE @item"},
	{"not_match_like_pattern_list", ROWS_WHERE("@any"), "", "patterns",
	 "@column LIKE @item"},
	{NULL},
};
