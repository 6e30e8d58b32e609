/*
 * choice.c
 *		Whether working from the changes is cheaper than starting over.
 *
 * Both methods write the same difference, so only the work of finding it
 * counts.  A change to some share of an input is taken to touch that share of
 * each join it is in, and so on through the stages.
 *
 * That estimate knows nothing of a missing index, or of one row that joins to
 * millions.  So an incremental refresh gets the time of the last full one as its
 * budget.  Once one has overrun, changes of its size are done in full for a while, and
 * then tried again, so that one slow run cannot lock in a bad choice.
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

/* The wait doubles with each overrun in a row, up to two to this power. */
#define MAX_OVERRUNS 6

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
 * The estimate goes by pages, so an UPDATE of every row doubles it.  What the table has
 * gained since it was last counted is therefore put down to old versions, as far as
 * the pending changes can account for it.  For a partition with no changes the count
 * will do, since measuring a thousand files would take longer than a small refresh.
 */
static double
live_rows(const MemberRead *read)
{
	Oid relid = read->log->subscription.relid;
	Relation table = table_open(relid, NoLock);
	double counted = Max(table->rd_rel->reltuples, 0);
	bool is_partition = table->rd_rel->relispartition;
	double rows;

	table_close(table, NoLock);
	if (read->rows == 0 && counted > 0 && is_partition)
		return counted;
	rows = estimated_rows(relid);
	if (read->membership != MEMBER_STAYED || rows <= counted)
		return rows;
	return Max(rows - (double) read->rows / 2, counted);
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
mm_backlog(Job *job)
{
	Backlog backlog = {0, false};
	List *subscriptions = NIL;
	Bitmapset *quiet;

	foreach_item(MemberRead, read, job->reads)
		subscriptions =
			lappend(subscriptions, unconstify(Subscription *, &read->log->subscription));
	quiet = mm_quiet_logs(subscriptions);

	foreach_item(MemberRead, read, job->reads)
	{
		Pending pending = {0, false};

		if (read->membership != MEMBER_STAYED || !bms_is_member(item_index(read), quiet))
			pending = pending_in(job, read);
		if (pending.rows > 0)
			job->changed_tables =
				lappend_oid(job->changed_tables, read->log->subscription.relid);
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

static Choice
choose_by_share(const Job *job, const Backlog *backlog)
{
	const Binding *binding = job->binding;
	const Program *program = binding->program;
	Extent *inputs = palloc0(sizeof(Extent) * program->input_count);
	Extent total = {0, 0};

	foreach_item(MemberRead, read, job->reads)
	{
		Extent *input = &inputs[read->log->input->id];

		if (read->membership != MEMBER_LEFT)
			input->rows += live_rows(read);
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

/* The cost of a refresh over a few rows is all overhead, and does not grow with them. */
static double
source_rows(const Job *job)
{
	double rows = 0;

	foreach_item(MemberLog, log, job->binding->logs)
		rows += live_rows(&(MemberRead){log, MEMBER_STAYED, 0});
	return Max(rows, NEGLIGIBLE_ROWS);
}

static int64
pending_rows(const Job *job)
{
	int64 rows = 0;

	foreach_item(MemberRead, read, job->reads)
		rows += read->rows;
	return rows;
}

static bool
resembles_overrun(const Job *job)
{
	const Experience *known = &job->ready.experience;

	return known->overruns > 0 && pending_rows(job) * 2 >= known->overran_at;
}

Choice
mm_choose(Job *job, const Backlog *backlog)
{
	Experience *known = &job->ready.experience;
	Choice choice = choose_by_share(job, backlog);

	if (!choice.incremental)
		return choice;
	if (known->passes > 0 && resembles_overrun(job))
	{
		known->passes--;
		return (Choice){false, psprintf("an incremental refresh of " INT64_FORMAT
										" changes lately took longer than a full one",
										known->overran_at)};
	}
	if (known->full_rows > 0)
		job->full_cost = known->full_cost * source_rows(job) / known->full_rows;
	return choice;
}

void
mm_note_incremental(Job *job, const Spending *spending)
{
	Experience *known = &job->ready.experience;

	if (spending->overran)
	{
		known->overran_at = pending_rows(job);
		known->overruns = Min(known->overruns + 1, MAX_OVERRUNS);
		known->passes = 1 << known->overruns;
	}
	else if (resembles_overrun(job))
		known->overruns = known->passes = 0;
}

/* If this took far longer than the budget foresaw, an overrun says nothing. */
void
mm_note_full(Job *job, const Spending *spending)
{
	Experience *known = &job->ready.experience;

	if (job->full_cost > 0 &&
		spending->milliseconds > 2 * mm_budget_limit(job->full_cost))
		known->overruns = known->passes = 0;
	known->full_cost = spending->milliseconds;
	known->full_rows = source_rows(job);
}
