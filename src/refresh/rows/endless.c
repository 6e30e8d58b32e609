/*
 * endless.c
 *		The limits that stop a recursive query that a cycle has made endless.
 *
 * A cycle of a few rows makes many small rounds, and one with branches makes a few
 * rounds that fill the disk.  So there is a limit on each.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "utils/guc.h"

#include "common/lists.h"
#include "refresh/rows/endless.h"

/* A recursion that PostgreSQL runs itself */
typedef struct Watched
{
	dlist_node link;
	MemoryContextCallback at_end;
	PlanState *node;
	ExecProcNodeMtd next_row;
	const Tuplestorestate *last_round; /* each round is read from another */
	int64 round;
	double bytes;
} Watched;

static int max_depth = 100000;
static int max_size = 1024 * 1024; /* kilobytes */

static dlist_head watched_recursions = DLIST_STATIC_INIT(watched_recursions);

void
mm_endless_init(void)
{
	DefineCustomIntVariable("managed_models.max_recursion_depth",
							"Sets how many rounds a model's recursive query may take.",
							NULL, &max_depth, max_depth, 1, PG_INT32_MAX, PGC_USERSET, 0,
							NULL, NULL, NULL);
	DefineCustomIntVariable("managed_models.max_recursion_size",
							"Sets how much a model's recursive query may produce.", NULL,
							&max_size, max_size, 64, PG_INT32_MAX, PGC_USERSET,
							GUC_UNIT_KB, NULL, NULL, NULL);
}

static void
exceed(const char *setting)
{
	ereport(ERROR,
			(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			 errmsg("recursive query exceeds the limit %s (%s), and may be endless",
					setting, GetConfigOptionByName(setting, NULL, false)),
			 errhint("If the data has a cycle, remove it, or stop at it with UNION or a "
					 "CYCLE clause. If the query does end, raise the limit.")));
}

void
mm_check_recursion_depth(int64 round)
{
	if (round > max_depth)
		exceed("managed_models.max_recursion_depth");
}

void
mm_check_recursion_size(double *bytes, TupleDesc desc, Datum *values, bool *nulls)
{
	*bytes +=
		(double) (SizeofHeapTupleHeader + heap_compute_data_size(desc, values, nulls));
	if (*bytes > 1024.0 * max_size)
		exceed("managed_models.max_recursion_size");
}

static Watched *
find_watched(const PlanState *node)
{
	dlist_iter iterator;

	dlist_foreach(iterator, &watched_recursions)
		if (dlist_container(Watched, link, iterator.cur)->node == node)
			return dlist_container(Watched, link, iterator.cur);
	elog(ERROR, "recursion is not watched");
}

/* In a subquery, the recursion starts again for each outer row, and so do the counts. */
static TupleTableSlot *
next_watched_row(PlanState *node)
{
	const RecursiveUnionState *recursion = (RecursiveUnionState *) node;
	Watched *watched = find_watched(node);
	TupleTableSlot *row = watched->next_row(node);

	if (TupIsNull(row))
		return row;
	if (!recursion->recursing)
		*watched = (Watched){watched->link, watched->at_end, node, watched->next_row};
	else if (recursion->working_table != watched->last_round)
	{
		watched->last_round = recursion->working_table;
		mm_check_recursion_depth(++watched->round);
	}
	slot_getallattrs(row);
	mm_check_recursion_size(&watched->bytes, row->tts_tupleDescriptor, row->tts_values,
							row->tts_isnull);
	return row;
}

static void
stop_watching(void *watched)
{
	dlist_delete(&((Watched *) watched)->link);
}

/* Every WITH query that is not inlined is a subplan. */
void
mm_limit_recursions(EState *executor)
{
	foreach_item(PlanState, node, executor->es_subplanstates)
	{
		Watched *watched;

		if (node == NULL || !IsA(node, RecursiveUnionState))
			continue;
		watched = MemoryContextAlloc(executor->es_query_cxt, sizeof(Watched));
		*watched = (Watched){.at_end = {stop_watching, watched},
							 .node = node,
							 .next_row = node->ExecProcNodeReal};
		dlist_push_head(&watched_recursions, &watched->link);
		MemoryContextRegisterResetCallback(executor->es_query_cxt, &watched->at_end);
		ExecSetExecProcNode(node, next_watched_row);
	}
}
