/*
 * lineage.c
 *		How the models of an environment are doing, in a few words.
 */
#include "postgres.h"

#include "catalog/lineage.h"
#include "catalog/statement.h"
#include "common/lists.h"

NameMap *
mm_catalog_status_labels(const char *environment)
{
	NameMap *labels = mm_name_map();
	List *rows = mm_catalog_run(
		"SELECT model, concat_ws(', ', kind, CASE WHEN kind <> 'EXTERNAL' THEN state END,"
		"  'lag ' || CASE WHEN lag < '1 minute' THEN round(extract(epoch FROM lag), 1) || ' s'"
		"                 ELSE date_trunc('second', lag)::text END"
		"         || coalesce(', target ' || target_lag, '')) AS label"
		" FROM managed.status WHERE environment = $1",
		mm_arg_text(environment));

	foreach_item(Row, row, rows)
		mm_name_map_put(labels, mm_row_text(row, "model"), mm_row_text(row, "label"));
	return labels;
}
