/*
 * history.c
 *		Keeping the history of refreshes bounded.
 *
 * Whoever adds entries prunes them, so the bound holds with no worker too.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "catalog/history.h"
#include "catalog/statement.h"

/* How many entries the search for the oldest may read, for each one added. */
#define READS_PER_ENTRY 20

int mm_history_limit = 1000;

/*
 * A session may add only one entry in its life, and would never reach a count.  So
 * each entry has a chance of starting a pruning.
 */
void
mm_catalog_prune_history(int version_id)
{
	if (pg_prng_double(&pg_global_prng_state) * mm_history_limit >= READS_PER_ENTRY)
		return;
	mm_catalog_run("DELETE FROM managed_internal.history WHERE ctid = ANY (ARRAY("
				   "  SELECT ctid FROM managed_internal.history"
				   "  WHERE version_id = $1 AND id <= ("
				   "    SELECT id FROM managed_internal.history WHERE version_id = $1"
				   "    ORDER BY id DESC OFFSET $2 LIMIT 1)"
				   "  FOR UPDATE SKIP LOCKED))",
				   mm_arg_int64(version_id), mm_arg_int64(mm_history_limit));
}
