/*
 * fan_out.c
 *		How many rows of an atom each row of some others joins to.
 *
 * The planner orders the joins within a statement.  This is for a join that takes
 * several, and need only tell a lookup from a multiplication.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_statistic.h"
#include "utils/syscache.h"

#include "common/lists.h"
#include "delta/lookup/fan_out.h"
#include "delta/lookup/lookups.h"

/* Where there are no statistics */
#define GUESSED_ROWS 10000
#define GUESSED_MATCHES 10
#define GUESSED_SHARE 0.3

/* A qual that joins the atom to others, and the share of its rows that pass. */
typedef struct Link
{
	Bitmapset *others;
	double share;
} Link;

static double
rows_of(const Atom *atom)
{
	HeapTuple entry;
	double rows;

	if (mm_is_single_row(atom))
		return 1;
	if (atom->input == NULL)
		return GUESSED_MATCHES;
	if (atom->input->source == NULL)
		return GUESSED_ROWS;
	entry = SearchSysCache1(RELOID, ObjectIdGetDatum(atom->input->source->relid));
	if (entry == NULL)
		elog(ERROR, "cache lookup failed for relation %u", atom->input->source->relid);
	rows = ((Form_pg_class) GETSTRUCT(entry))->reltuples;
	ReleaseSysCache(entry);
	return rows > 0 ? rows : GUESSED_ROWS;
}

static double
distinct_values(const Joint *joint, const Node *operand)
{
	const Source *source = joint->atom->input ? joint->atom->input->source : NULL;
	HeapTuple entry = NULL;
	double count = 0;

	if (source != NULL && IsA(operand, Var))
		entry = SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(source->relid),
								Int16GetDatum(((const Var *) operand)->varattno),
								BoolGetDatum(list_length(source->members) > 1));
	if (entry != NULL)
	{
		count = ((Form_pg_statistic) GETSTRUCT(entry))->stadistinct;
		ReleaseSysCache(entry);
	}
	if (count == 0)
		return Max(joint->rows / GUESSED_MATCHES, 1);
	return count > 0 ? count : -count * joint->rows;
}

Joint *
mm_joint(const Term *term, Atom *atom)
{
	Joint *joint = palloc(sizeof(Joint));

	*joint = (Joint){atom, mm_atom_references(atom), rows_of(atom), NIL};
	foreach_item(Node, qual, term->quals)
	{
		Bitmapset *references = mm_expression_references(qual);
		Link *link;

		if (!bms_is_member(atom->id, references) || bms_num_members(references) == 1)
			continue;
		link = palloc(sizeof(Link));
		*link = (Link){bms_del_member(references, atom->id), GUESSED_SHARE};
		foreach_item(Comparison, comparison, mm_comparisons(list_make1(qual), atom))
			if (comparison->is_equality)
				link->share = 1 / distinct_values(joint, comparison->operand);
		joint->links = lappend(joint->links, link);
	}
	return joint;
}

double
mm_fan_out(const Joint *joint, const Bitmapset *joined, Bitmapset **through)
{
	double rows = joint->rows;

	*through = bms_copy(joint->needs);
	foreach_item(Link, link, joint->links)
		if (bms_is_subset(link->others, joined))
		{
			rows *= link->share;
			*through = bms_add_members(*through, link->others);
		}
	return Max(rows, 1);
}
