/*
 * choice.c
 *		Choices of stages that depend on the sources' indexes and statistics.
 *
 * Another choice means other stored rows.  So that an ANALYZE does not rebuild a model,
 * each is recorded, by its number in braces, and kept until the model is rebuilt anyway.
 * The exception is small groups that have grown large, which every refresh would reread.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "common/lists.h"
#include "delta/cut/ordered.h"
#include "delta/lookup/seek.h"

/* Wider rows might leave a table no room for what a stage adds. */
#define MAX_ORDERED_COLUMNS 400

static bool
choose(Program *program, bool preferred, bool insists)
{
	const char *label = psprintf("{%d}", ++program->choice_count);
	const char *earlier =
		program->earlier_choices ? strstr(program->earlier_choices, label) : NULL;
	bool choice = earlier && !insists ? earlier[strlen(label)] == 'y' : preferred;

	program->choices = psprintf("%s%s%c", program->choices, label, choice ? 'y' : 'n');
	return choice;
}

bool
mm_keep_choice(Program *program, bool preferred)
{
	return choose(program, preferred, false);
}

bool
mm_should_store_in_order(Program *program, const Atom *atom)
{
	foreach_item(Column, column, atom->rows->columns)
		if (get_typtype(column->type) == TYPTYPE_PSEUDO)
			return false;
	return list_length(atom->rows->columns) + list_length(atom->columns) <=
			   MAX_ORDERED_COLUMNS &&
		   choose(program, !mm_groups_are_small(atom), mm_groups_are_large(atom));
}
