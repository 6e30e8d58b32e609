/*
 * statistics.c
 *		Whether the groups of an operator are known to be small, or to be large.
 *
 * The last order of each customer is found as fast among the customer's ten orders as
 * along an index, and needs no copy of them.  The last order of each status is not.
 * Either way is right, so statistics may decide; without any, groups may be huge.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_statistic.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/lists.h"
#include "delta/lookup/lookups.h"

#define MAX_SMALL_GROUP 200

/* So far above it that the luck of a sample does not take a group from one to the other.
 */
#define MIN_LARGE_GROUP 1000

#define UNKNOWN (-1)

/* A smaller table has yet to show what it will be like. */
#define MIN_TELLING_ROWS 2000

static double
analyzed_rows(const Source *source)
{
	Relation table = table_open(source->relid, NoLock);
	double rows = table->rd_rel->reltuples;

	table_close(table, NoLock);
	return rows;
}

/* The share of a source's rows that have the commonest value of a column. */
static double
largest_share(const Source *source, AttrNumber column)
{
	HeapTuple tuple = SearchSysCache3(
		STATRELATTINH, ObjectIdGetDatum(source->relid), Int16GetDatum(column),
		BoolGetDatum(!equal(source->members, list_make1_oid(source->relid))));
	Form_pg_statistic statistics;
	AttStatsSlot commonest;
	double values;
	double share;

	if (!HeapTupleIsValid(tuple))
		return 1;
	statistics = (Form_pg_statistic) GETSTRUCT(tuple);
	values = statistics->stadistinct < 0
				 ? -statistics->stadistinct * analyzed_rows(source)
				 : statistics->stadistinct;
	share = Max(1 / Max(values, 1), statistics->stanullfrac);
	if (get_attstatsslot(&commonest, tuple, STATISTIC_KIND_MCV, InvalidOid,
						 ATTSTATSSLOT_NUMBERS))
	{
		share = Max(share, commonest.numbers[0]);
		free_attstatsslot(&commonest);
	}
	ReleaseSysCache(tuple);
	return share;
}

/* A key of a small table takes its share of the largest that it is joined to. */
static double
largest_group(const Term *arm, List *keys)
{
	double rows = 0;
	double share = 1;

	foreach_item(Atom, atom, arm->atoms)
	{
		if (atom->input == NULL || mm_is_single_row(atom))
			continue;
		if (atom->input->source == NULL || analyzed_rows(atom->input->source) < 0)
			return UNKNOWN;
		rows = Max(rows, analyzed_rows(atom->input->source));
		foreach_item(Var, key, keys)
			if (IsA(key, Var) && key->varno == atom->id)
				share = Min(share, largest_share(atom->input->source, key->varattno));
	}
	return rows >= MIN_TELLING_ROWS ? rows * share : UNKNOWN;
}

bool
mm_has_small_groups(const Term *arm, List *keys)
{
	double rows = largest_group(arm, keys);

	return rows != UNKNOWN && rows <= MAX_SMALL_GROUP;
}

bool
mm_groups_are_large(const Atom *atom)
{
	foreach_item(Term, arm, atom->rows->arms)
		if (largest_group(arm, mm_arm_keys(atom, arm)) >= MIN_LARGE_GROUP)
			return true;
	return false;
}

bool
mm_groups_are_small(const Atom *atom)
{
	foreach_item(Term, arm, atom->rows->arms)
		if (!mm_has_small_groups(arm, mm_arm_keys(atom, arm)))
			return false;
	return true;
}
