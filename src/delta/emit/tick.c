/*
 * tick.c
 *		The change that the passing of time makes to a stage.
 *
 * It is the rows of each Tick as they are now, less those rows as they were at the
 * last data timestamp.  Both halves are narrowed to where a use of the clock differs,
 * since the rest would cancel.  Each use gets a part to itself, which its own index
 * can serve, and leaves out the rows of the uses before it.
 *
 * Readings are evaluated here, so one that has not moved costs no SQL at all.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"

#include "common/lists.h"
#include "delta/algebra/clock.h"
#include "delta/algebra/nodes.h"
#include "delta/emit/emit.h"
#include "delta/lookup/lookups.h"

typedef enum Movement
{
	USE_STANDS,
	USE_MOVES,
	USE_HAS_NULL /* in a reading, then or now: no range lies between the two */
} Movement;

static Const *
value_at(Node *reading, TimestampTz instant)
{
	return (Const *) evaluate_expr(
		expression_planner((Expr *) mm_at_instant(reading, instant)), exprType(reading),
		-1, exprCollation(reading));
}

static Movement
movement_of(Node *use, TimestampTz since)
{
	bool moves = false;
	bool has_null = false;

	foreach_item(Node, reading, mm_clock_readings(use))
	{
		Const *before = value_at(reading, since);
		Const *after = value_at(reading, mm_instant());

		moves |= !equal(before, after);
		has_null |= before->constisnull || after->constisnull;
	}
	if (!moves)
		return USE_STANDS;
	return has_null ? USE_HAS_NULL : USE_MOVES;
}

static bool
moves_every_row(const Tick *tick, TimestampTz since)
{
	foreach_item(Node, use, tick->uses)
		if (mm_is_reading(use) && movement_of(use, since) != USE_STANDS)
			return true;
	return false;
}

static Node *
differs(Node *use, TimestampTz since)
{
	Node *test = mm_comparison(BooleanEqualOperator, mm_at_instant(use, since),
							   mm_at_instant(use, mm_instant()));

	NodeSetTag(test, T_DistinctExpr);
	return test;
}

static List *
narrowed_terms(const Tick *tick, TimestampTz since)
{
	List *quals = list_copy(tick->term->quals);
	List *terms = NIL;

	if (moves_every_row(tick, since))
		return list_make1(tick->term);
	foreach_item(Node, use, tick->uses)
	{
		Movement movement = movement_of(use, since);
		List *bounds = movement == USE_MOVES ? mm_threshold_bounds(use, since) : NIL;

		if (movement == USE_STANDS)
			continue;
		terms = lappend(
			terms, mm_term(tick->term->atoms,
						   lappend(list_concat_copy(quals, bounds), differs(use, since)),
						   tick->term->outputs));
		quals = lappend(quals, make_notclause((Expr *) differs(use, since)));
	}
	return terms;
}

List *
mm_moving_terms(const Stage *stage, TimestampTz since)
{
	List *terms = NIL;

	foreach_item(Tick, tick, since != 0 ? stage->ticks : NIL)
		terms = list_concat(terms, narrowed_terms(tick, since));
	return terms;
}

bool
mm_clock_moves_all(const Stage *stage, TimestampTz since)
{
	foreach_item(Tick, tick, stage->ticks)
		if (tick->spans_sources && moves_every_row(tick, since))
			return true;
	return false;
}

static void
emit_half(Emitter *emitter, const Term *term, List *columns, const Bitmapset *used,
		  int weight)
{
	if (mm_emit_select(emitter, term->outputs, columns, used, false) > 0)
		mm_emit(emitter, ",");
	mm_emit(emitter, " %d AS " WEIGHT_COLUMN, weight);
	mm_emit_from_where(emitter, term);
}

void
mm_emit_ticks(Emitter *emitter, List *columns, const Bitmapset *used, int start)
{
	TimestampTz since = emitter->instant;

	foreach_item(Term, term, emitter->moving_terms)
	{
		if (emitter->sql.len > start)
			mm_emit_union_all(emitter);
		emit_half(emitter, term, columns, used, -1);
		mm_emit_union_all(emitter);
		emitter->instant = mm_instant();
		emit_half(emitter, term, columns, used, 1);
		emitter->instant = since;
	}
}
