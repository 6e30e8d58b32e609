/*
 * keyed.c
 *		The keyed rule: finding the affected keys, and a stage's rows for them.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "common/lists.h"
#include "common/names.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/cut.h"
#include "delta/emit/ordered.h"
#include "delta/emit/steps.h"
#include "delta/lookup/lookups.h"

/*
 * An update that keeps its key is a row of weight -1 and one of +1, which would cancel
 * if a join in steps netted their keys alone.  So what is read of each changed input
 * follows the keys among the outputs.
 */
static Term *
keys_and_changes(const Term *term, List *keys, const Bitmapset *changed)
{
	List *outputs = list_copy(keys);

	foreach_item(Atom, atom, mm_changed_atoms(term, changed))
		for (int column = -1; (column = bms_next_member(atom->used, column)) >= 0;)
			outputs = lappend(outputs, mm_column_var(atom, column));
	return mm_term(term->atoms, term->quals, outputs);
}

/* Linear terms whose first outputs are the keys, and whose change has affected keys. */
static List *
keyed_terms(const Stage *stage, const Bitmapset *changed)
{
	const Atom *atom = mm_stage_operator(stage);
	List *terms = NIL;

	if (atom == NULL)
		return list_make1(
			keys_and_changes(stage->driver, stage->driver->outputs, changed));
	foreach_item(Term, arm, atom->rows->arms)
		terms = lappend(terms, keys_and_changes(arm, mm_arm_keys(atom, arm), changed));
	return terms;
}

static void
emit_probe(Emitter *emitter, const Probe *probe, List *columns)
{
	Term *rest = mm_probe_in_steps(emitter, probe);

	emitter->changes = rest ? NULL : bms_make_singleton(probe->changed->id);
	emitter->in_probe = true;
	mm_emit(emitter, "%s",
			mm_emit_select(emitter, probe->term->outputs, columns, NULL, true) > 0
				? ", 1"
				: " 1");
	mm_emit_from_where(emitter, rest ? rest : probe->term);
	emitter->changes = NULL;
	emitter->in_probe = false;
}

void
mm_emit_affected_keys(Emitter *emitter, const Stage *stage, const Bitmapset *changed)
{
	List *columns = stage->affected->columns;
	List *names = NIL;
	int start;

	foreach_item(Column, column, columns)
		names = lappend(names, column->name);
	mm_emit(emitter, "SELECT %s%s FROM ", names ? "DISTINCT " : "",
			mm_names_join(names, ", "));
	mm_emit_open(emitter);
	start = emitter->sql.len;
	mm_emit_change(emitter, keyed_terms(stage, changed), columns,
				   bms_add_range(NULL, 1, list_length(columns)), changed);
	foreach_item(Probe, probe, stage->probes)
	{
		if (!bms_is_member(probe->changed->input->id, changed))
			continue;
		if (emitter->sql.len > start)
			mm_emit_union_all(emitter);
		emit_probe(emitter, probe, columns);
	}
	mm_emit_close(emitter);
	mm_emit(emitter, " affected%s", names ? "" : " LIMIT 1");
}

/* Has the atom under a rounded key looked up by range, and by its other keys. */
static void
search_by_range(Emitter *emitter, Term *term, const Range *range, Var *affected,
				List *restrictions)
{
	Atom *atom = mm_atom_by_id(emitter->program, range->column->varno);
	Atom *searched = palloc(sizeof(Atom));
	Node *key = (Node *) affected;

	if (!list_member_ptr(term->atoms, atom))
		return;
	*searched = *atom;
	searched->search_condition =
		mm_deparse(emitter, make_andclause(mm_range_bounds(range, key, key, key)));
	foreach_item(
		Node, restriction,
		mm_quals_within(restrictions,
						bms_add_member(bms_make_singleton(atom->id), affected->varno)))
		searched->search_condition = psprintf("%s AND %s", searched->search_condition,
											  mm_deparse(emitter, restriction));
	foreach_item(Atom, member, term->atoms)
		if (member == atom)
			lfirst(list_nth_cell(term->atoms, item_index(member))) = searched;
}

List *
mm_key_restrictions(const Stage *stage, List *keys, const Bitmapset *null_keys)
{
	List *affected = mm_column_vars(stage->affected);
	List *restrictions = NIL;

	foreach_item(Node, key, keys)
	{
		int part = item_index(key);

		restrictions =
			lappend(restrictions,
					bms_is_member(part, null_keys)
						? mm_null_test(key, IS_NULL)
						: mm_comparison(((Key *) list_nth(stage->keys, part))->equality,
										key, list_nth(affected, part)));
	}
	return restrictions;
}

/* The term joined to the affected keys, which are distinct. */
static Term *
restrict_term(Emitter *emitter, const Stage *stage, const Term *term, List *keys,
			  const Bitmapset *null_keys)
{
	Term *restricted =
		mm_term(lcons(stage->affected, list_copy(term->atoms)), NIL, term->outputs);
	List *affected = mm_column_vars(stage->affected);
	List *restrictions = mm_key_restrictions(stage, keys, null_keys);

	foreach_item(Node, key, keys)
	{
		Range *range = mm_key_range(key);

		if (range != NULL && mm_is_indexed(emitter->program, range->column) &&
			!bms_is_member(item_index(key), null_keys))
			search_by_range(emitter, restricted, range,
							list_nth(affected, item_index(key)), restrictions);
	}
	restricted->quals = list_concat_copy(term->quals, restrictions);
	return restricted;
}

/* The copies share their ids with the originals, which is all that Vars go by. */
static Atom *
with_rows(const Atom *original, List *arms)
{
	Atom *atom = palloc(sizeof(Atom));

	*atom = *original;
	atom->rows = palloc(sizeof(Atom));
	*atom->rows = *original->rows;
	atom->rows->arms = arms;
	return atom;
}

static Term *
restrict_operator(Emitter *emitter, const Stage *stage, const Bitmapset *null_keys)
{
	const Term *term = linitial(stage->arms);
	const Atom *atom = mm_stage_operator(stage);
	const char *narrowed = mm_leading_rows(emitter, stage, null_keys);
	List *arms = NIL;
	Atom *restricted;

	if (stage->keys == NIL || narrowed != NULL)
		arms = atom->rows->arms;
	else
		foreach_item(Term, arm, atom->rows->arms)
			arms = lappend(arms, restrict_term(emitter, stage, arm,
											   mm_arm_keys(atom, arm), null_keys));
	restricted = with_rows(atom, arms);
	restricted->rows->narrowed = narrowed;
	return mm_term(list_make1(restricted), term->quals, term->outputs);
}

char *
mm_recompute_query(Program *program, const Stage *stage, const Bitmapset *null_keys)
{
	Emitter emitter = mm_emit_begin(program);
	Term *term = linitial(stage->arms);

	emitter.is_incremental = true;
	if (stage->slide != NULL)
		term = stage->slide->redo;
	else if (stage->driver == NULL)
		term = restrict_operator(&emitter, stage, null_keys);
	else if (stage->keys != NIL)
		term = restrict_term(&emitter, stage, term, stage->key_values, null_keys);
	mm_emit_terms(&emitter, list_make1(term), stage->stored);
	return mm_emit_finish(&emitter);
}
