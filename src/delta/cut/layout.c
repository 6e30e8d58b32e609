/*
 * layout.c
 *		Finding the columns that are really read, and what each stage stores.
 *
 * Translation carries every column along.  Only those that lead to the result
 * are captured, stored or written into SQL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/cut/ordered.h"

#define MAX_STAGES 200

static void mark_expression(Program *program, const void *expression);

static void
mark_outputs(Program *program, List *arms, int column)
{
	foreach_item(Term, arm, arms)
		if (column <= list_length(arm->outputs))
			mark_expression(program, list_nth(arm->outputs, column - 1));
}

static void
mark_input(Program *program, Input *input, int column)
{
	if (bms_is_member(column, input->used))
		return;
	input->used = bms_add_member(input->used, column);
	if (input->stage != NULL)
		mark_outputs(program, input->stage->arms, column);
}

static void
mark_column(Program *program, Atom *atom, int column)
{
	check_stack_depth();
	if (bms_is_member(column, atom->used))
		return;
	atom->used = bms_add_member(atom->used, column);
	if (atom->input != NULL)
		mark_input(program, atom->input, column);
	else if (atom->rows != NULL)
		mark_expression(program, list_nth(atom->values, column - 1));
	else
		mark_outputs(program, atom->arms, column);
}

static void
mark_expression(Program *program, const void *expression)
{
	foreach_item(Var, var, mm_expression_vars(expression))
		mark_column(program, mm_atom_by_id(program, var->varno), var->varattno);
}

/* What the atom needs to have its rows, whichever columns of them are read. */
static void
mark_atom(Program *program, Atom *atom)
{
	List *keys = list_concat_copy(atom->keys, atom->order);

	foreach_item(Window, window, atom->windows)
		keys = list_concat(keys, window->order);
	foreach_item(Key, key, keys)
		mark_column(program, atom->rows, key->column);
	mark_expression(program, atom->bounds);
	if (atom->rows == NULL || mm_is_subquery_value(atom))
		mark_expression(program, atom->values);
}

/* Lists the stage after those that it reads. */
static void
mark_stage(Program *program, Stage *stage)
{
	check_stack_depth();
	if (list_member_ptr(program->stages, stage))
		return;
	foreach_item(Term, arm, stage->arms)
	{
		mark_expression(program, mm_all_quals(arm));
		foreach_item(Atom, atom, mm_all_atoms(arm))
		{
			mark_atom(program, atom);
			if (atom->input != NULL && atom->input->stage != NULL &&
				atom->input->stage != stage)
				mark_stage(program, atom->input->stage);
		}
	}
	mark_expression(program, stage->key_values);
	mark_expression(program, stage->bookkeeping);
	if (stage->totals != NULL && stage->totals->size > 0)
		mark_column(program, mm_stage_operator(stage), stage->totals->size);
	if (stage->totals != NULL && stage->totals->images > 0)
		mark_column(program, mm_stage_operator(stage), stage->totals->images);
	program->stages = lappend(program->stages, stage);
}

int
mm_store_hidden(Stage *stage, Node *value)
{
	Term *arm = linitial(stage->arms);
	Column *column = mm_expression_column(value, 0);

	foreach_item(Node, output, arm->outputs)
		if (equal(output, value))
			return item_index(output) + 1;
	column->name =
		psprintf(HIDDEN_PREFIX "%d", list_length(stage->stored) - stage->visible + 1);
	stage->stored = lappend(stage->stored, column);
	arm->outputs = lappend(arm->outputs, value);
	return list_length(stage->stored);
}

static void
store_visible(Stage *stage, List *columns)
{
	foreach_item(Term, arm, stage->arms)
	{
		List *outputs = NIL;

		foreach_item(Node, output, arm->outputs)
			if (bms_is_member(item_index(output) + 1, stage->result->used))
				outputs = lappend(outputs, output);
		arm->outputs = outputs;
	}
	foreach_item(Column, column, columns)
		if (bms_is_member(item_index(column) + 1, stage->result->used))
			stage->stored = lappend(stage->stored, column);
	stage->visible = list_length(stage->stored);
}

/* The keys of a recursive stage are columns of its own result. */
static int
position_of_key(Stage *stage, Node *value)
{
	if (stage->rule != RULE_RECURSIVE)
		return mm_store_hidden(stage, value);
	return bms_member_index(stage->result->used, castNode(Var, value)->varattno) + 1;
}

static void
store_keys(Program *program, Stage *stage)
{
	Input *affected = palloc0(sizeof(Input));

	foreach_item(Node, value, stage->key_values)
	{
		Key *key = palloc0(sizeof(Key));

		key->column = position_of_key(stage, value);
		key->equality = mm_type_equality(exprType(value));
		stage->keys = lappend(stage->keys, key);
	}
	affected->table = AFFECTED_KEYS;
	affected->columns = mm_expression_columns(stage->key_values);
	stage->affected = mm_input_atom(program, affected);
}

static void
store_totals(Stage *stage)
{
	Atom *atom = mm_stage_operator(stage);

	foreach_item(Var, total, mm_column_vars(atom))
		stage->totals->positions = lappend_int(
			stage->totals->positions, bms_is_member(total->varattno, atom->used)
										  ? mm_store_hidden(stage, (Node *) total)
										  : 0);
}

static void
check_storable(Program *program, const Stage *stage)
{
	if (list_length(stage->stored) >= MaxHeapAttributeNumber)
		mm_refuse(program, "a stage would have too many columns");
	foreach_item(Column, column, stage->stored)
		if (get_typtype(column->type) == TYPTYPE_PSEUDO)
			mm_refuse(program,
					  stage->rule == RULE_RECURSIVE
						  ? "a recursive query would have to store anonymous records, as "
							"in the path of SEARCH or CYCLE; keep a path of plain values"
						  : "a stage would have to store an anonymous record");
	foreach_item(Key, key, stage->keys)
		if (!OidIsValid(key->equality))
			mm_refuse(program, "it groups by a type that has no default equality");
}

static void
check_source(Program *program, const Input *input)
{
	foreach_item(Column, column, input->columns)
		if (strcmp(column->name, WEIGHT_COLUMN) == 0)
			mm_refuse(program,
					  psprintf("%s has a column named " WEIGHT_COLUMN, input->table));
}

/* A WITH query that nothing reads may have left an input that no stage does. */
static List *
inputs_in_use(const Program *program)
{
	List *inputs = NIL;

	foreach_item(Stage, stage, program->stages)
		foreach_item(List, arm, mm_stage_inputs(stage))
			foreach_item(Input, input, arm)
				if (input->stage == NULL)
					inputs = list_append_unique_ptr(inputs, input);
	return inputs;
}

void
mm_lay_out(Program *program, Input *result, List *columns)
{
	mark_stage(program, result->stage);
	for (int column = 1; column <= list_length(columns); column++)
		mark_input(program, result, column);
	if (list_length(program->stages) > MAX_STAGES)
		mm_refuse(program, psprintf("it would need more than %d stages", MAX_STAGES));

	foreach_item(Stage, stage, program->stages)
	{
		store_visible(stage, stage->result == result
								 ? columns
								 : list_delete_last(list_copy(stage->result->columns)));
		store_keys(program, stage);
		if (stage->totals != NULL)
			store_totals(stage);
		if (stage->slide != NULL)
			mm_lay_out_slide(program, stage);
		if (stage->bookmark != NULL)
			mm_lay_out_bookmark(program, stage);
		check_storable(program, stage);
	}
	program->inputs = inputs_in_use(program);
	foreach_item(Input, input, program->inputs)
		check_source(program, input);
}
