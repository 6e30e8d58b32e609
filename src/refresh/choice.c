/*
 * choice.c
 *		Whether working from the changes is cheaper than starting over.
 *
 * Both methods write the same difference, so only the work of finding it
 * counts.  A change to some share of an input is taken to touch that share of
 * each join it is in, and so on through the stages.  Nothing is remembered
 * from earlier refreshes, so one slow run cannot lock in a bad choice.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/plancat.h"
#include "utils/rel.h"

#include "common/lists.h"
#include "refresh/choice.h"

/* The share of the work above which starting over wins; see docs/performance.md. */
#define BREAK_EVEN_SHARE 0.5

/* Below this many rows, neither method takes long enough to matter. */
#define NEGLIGIBLE_ROWS 10000

typedef struct Extent
{
	double rows;
	double touched;
} Extent;

static double
estimated_rows(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	BlockNumber pages;
	double rows;
	double all_visible;

	estimate_rel_size(table, NULL, &pages, &rows, &all_visible);
	table_close(table, NoLock);
	return rows;
}

/*
 * An empty partition that is attached or detached changes no row, but the stored
 * summary must learn of it.  So it counts as one change.
 */
static Pending
pending_in(const Job *job, const MemberRead *read)
{
	const Subscription *subscription = &read->log->subscription;
	Pending pending = {0, false};

	if (read->membership != MEMBER_JOINED)
		pending = mm_log_pending(subscription, job->version->frontier,
								 job->binding->program ? PG_INT64_MAX : 1);
	if (read->membership != MEMBER_STAYED)
		pending.rows += (int64) estimated_rows(subscription->relid) + 1;
	return pending;
}

Backlog
mm_backlog(const Job *job)
{
	Backlog backlog = {0, false};
	List *subscriptions = NIL;
	Bitmapset *quiet;

	foreach_item(MemberRead, read, job->reads)
		subscriptions =
			lappend(subscriptions, unconstify(Subscription *, &read->log->subscription));
	quiet = mm_quiet_logs(subscriptions, job->version->frontier);

	foreach_item(MemberRead, read, job->reads)
	{
		Pending pending = {0, false};

		if (read->membership != MEMBER_STAYED || !bms_is_member(item_index(read), quiet))
			pending = pending_in(job, read);
		read->rows = pending.rows;
		backlog.rows += pending.rows;
		backlog.reset |= pending.reset;
	}
	return backlog;
}

static double
share(Extent extent)
{
	return Min(extent.touched / Max(extent.rows, 1), 1);
}

static Extent
stage_work(const Stage *stage, const Extent *inputs)
{
	Extent work = {0, 0};

	foreach_item(List, arm, mm_stage_inputs(stage))
	{
		double rows = 0;
		double touched_share = 0;

		foreach_item(Input, input, arm)
		{
			rows = Max(rows, inputs[input->id].rows);
			touched_share += share(inputs[input->id]);
		}
		work.rows += rows;
		work.touched += rows * Min(touched_share, 1);
	}
	return work;
}

Choice
mm_choose(const Job *job, const Backlog *backlog)
{
	const Binding *binding = job->binding;
	const Program *program = binding->program;
	Extent *inputs = palloc0(sizeof(Extent) * program->input_count);
	Extent total = {0, 0};

	foreach_item(MemberRead, read, job->reads)
	{
		Extent *input = &inputs[read->log->input->id];

		if (read->membership != MEMBER_LEFT)
			input->rows += estimated_rows(read->log->subscription.relid);
		input->touched += (double) read->rows / 2;
	}
	foreach_item(Table, table, binding->tables)
	{
		Extent work = stage_work(table->stage, inputs);
		Extent *result = &inputs[table->stage->result->id];

		result->rows = estimated_rows(table->relid);
		result->touched = result->rows * share(work);
		total.rows += work.rows;
		total.touched += work.touched;
	}
	return (Choice){total.touched < NEGLIGIBLE_ROWS || share(total) < BREAK_EVEN_SHARE,
					psprintf(INT64_FORMAT " changes touch about %.1f%% of %.0f rows",
							 backlog->rows, 100 * share(total), total.rows)};
}
