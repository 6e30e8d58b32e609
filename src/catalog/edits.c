/*
 * edits.c
 *		The history of two environments, as changes to single definitions.
 */
#include "postgres.h"

#include "catalog/edits.h"
#include "catalog/statement.h"
#include "common/lists.h"

/*
 * A deployment of 0.1.0 has only the names of the models that changed, so each counts
 * as edited, to a definition like no other.
 */
List *
mm_catalog_edits(const char *target, const char *source, const char *destination)
{
	List *rows = mm_catalog_run(
		"SELECT e.key, e.value, d.from_archive, d.environment <> $2 AS inherited,"
		"       d.environment = CASE WHEN $2 <> 'prod' AND d.deployed_at >= s.created_at"
		"                            THEN $2 ELSE 'prod' END AS in_source,"
		"       d.environment = CASE WHEN $3 <> 'prod' AND d.deployed_at >= t.created_at"
		"                            THEN $3 ELSE 'prod' END AS in_destination"
		" FROM managed_internal.deployments d"
		" JOIN managed_internal.environments s ON (s.target, s.name) = ($1, $2)"
		" LEFT JOIN managed_internal.environments t ON (t.target, t.name) = ($1, $3),"
		" jsonb_each_text(coalesce(d.edits, (SELECT jsonb_object_agg(model, d.id)"
		"                                    FROM unnest(d.models) AS model))) e"
		" WHERE d.target = $1 AND d.environment IN ('prod', $2, $3) ORDER BY d.id",
		mm_arg_text(target), mm_arg_text(source), mm_arg_text(destination));
	List *edits = NIL;

	foreach_item(Row, row, rows)
	{
		Revision *edit = palloc(sizeof(Revision));

		*edit = (Revision){.model = mm_row_text(row, "key"),
						   .definition = mm_row_text(row, "value"),
						   .from_archive = mm_row_bool(row, "from_archive"),
						   .in_source = mm_row_bool(row, "in_source"),
						   .in_destination = mm_row_bool(row, "in_destination"),
						   .inherited = mm_row_bool(row, "inherited")};
		edits = lappend(edits, edit);
	}
	return edits;
}
