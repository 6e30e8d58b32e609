/*
 * merge.c
 *		Which of two environments has changed a model, where they differ.
 *
 * Two pull requests each have an environment.  When the first has been promoted, the
 * second differs from prod both by its own changes and by those of the first.  To tell
 * them apart, the edits of both environments are replayed, which gives each model a
 * base: the definition from which the source's change set out.
 */
#include "postgres.h"

#include "catalog/edits.h"
#include "common/digest.h"
#include "common/lists.h"
#include "model/fingerprint.h"
#include "plan/graph.h"
#include "plan/merge.h"

#define DEFINITION_DIGITS 16

/* One model's digests, so far into the replay. */
typedef struct Course
{
	const char *source;
	const char *destination;
	const char *base;
	const char *before_promotion; /* the base, until the destination took the change */
	bool from_archive;
	bool destination_is_later;
} Course;

static bool
same(const char *a, const char *b)
{
	return a != NULL && b != NULL && strcmp(a, b) == 0;
}

const char *
mm_definition_digest(const ModelSnapshot *snapshot)
{
	if (snapshot == NULL)
		return NO_DEFINITION;
	return mm_digest(psprintf("%s\n%s\n%s", mm_model_data_text(snapshot->model),
							  mm_model_metadata_text(snapshot->model),
							  mm_model_tokens(snapshot->model)),
					 DEFINITION_DIGITS);
}

static Course *
course_of(NameMap *courses, const char *model)
{
	Course *course = mm_name_map_get(courses, model);

	if (course == NULL)
	{
		course = palloc(sizeof(Course));
		*course = (Course){NO_DEFINITION, NO_DEFINITION, NO_DEFINITION};
		mm_name_map_put(courses, model, course);
	}
	return course;
}

/* An edit that returns to the base withdraws the change.  Any other starts a new one. */
static void
replay_in_source(Course *course, const Revision *edit)
{
	if (!same(edit->definition, course->base))
	{
		course->base = edit->inherited ? edit->definition : course->destination;
		course->destination_is_later = false;
	}
	course->source = edit->definition;
	course->from_archive = edit->from_archive;
	course->before_promotion = NULL;
}

/* A change that was promoted and rolled back can be promoted again. */
static void
replay_in_destination(Course *course, const Revision *edit)
{
	if (same(edit->definition, course->before_promotion))
		course->base = edit->definition;
	course->before_promotion =
		!edit->in_source && same(edit->definition, course->source) ? course->base : NULL;
	course->destination = edit->definition;
	course->destination_is_later = true;
}

static NameMap *
replay(const Promotion *promotion)
{
	NameMap *courses = mm_name_map();

	foreach_item(
		Revision, edit,
		mm_catalog_edits(promotion->target, promotion->source, promotion->destination))
	{
		Course *course = course_of(courses, edit->model);

		if (edit->in_source)
			replay_in_source(course, edit);
		if (edit->in_destination)
			replay_in_destination(course, edit);
		if (same(course->source, course->destination))
			course->base = course->source;
	}
	return courses;
}

static List *
add_difference(List *differences, NameMap *courses, const ModelSnapshot *offered,
			   const ModelSnapshot *current)
{
	const char *name = (offered ? offered : current)->model->name;
	const Course *course = course_of(courses, name);
	Difference *difference;

	if ((offered != NULL && current != NULL && offered->id == current->id) ||
		same(mm_definition_digest(offered), mm_definition_digest(current)))
		return differences;
	difference = palloc(sizeof(Difference));
	*difference = (Difference){.name = name,
							   .source = offered ? offered->model : NULL,
							   .changed = !same(course->source, course->base),
							   .from_archive = course->from_archive,
							   .overtaken = course->destination_is_later &&
											!same(course->destination, course->base)};
	return lappend(differences, difference);
}

List *
mm_merge_differences(const Promotion *promotion)
{
	NameMap *courses = replay(promotion);
	NameMap *offered = mm_snapshots_by_name(promotion->offered);
	NameMap *current = mm_snapshots_by_name(promotion->current);
	List *differences = NIL;

	foreach_item(ModelSnapshot, snapshot, promotion->offered)
		differences = add_difference(differences, courses, snapshot,
									 mm_name_map_get(current, snapshot->model->name));
	foreach_item(ModelSnapshot, snapshot, promotion->current)
	{
		if (mm_name_map_get(offered, snapshot->model->name) == NULL)
			differences = add_difference(differences, courses, NULL, snapshot);
	}
	return differences;
}

List *
mm_merge_changes(const Promotion *promotion, List *differences)
{
	NameMap *changed = mm_name_map();
	List *conflicts = NIL;
	List *models = NIL;

	foreach_item(Difference, difference, differences)
	{
		if (!difference->changed)
			continue;
		if (difference->overtaken)
			conflicts = lappend(conflicts, unconstify(char *, difference->name));
		if (difference->source != NULL)
			models = lappend(models, difference->source);
		mm_name_map_put(changed, difference->name, difference);
	}
	if (conflicts != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot promote the changes of \"%s\" because \"%s\" has changed "
						"%s since",
						promotion->source, promotion->destination,
						mm_names_join(conflicts, ", ")),
				 errhint("Merge the two changes, and apply the result to \"%s\".",
						 promotion->source)));
	foreach_item(ModelSnapshot, snapshot, promotion->current)
	{
		if (mm_name_map_get(changed, snapshot->model->name) == NULL)
			models = lappend(models, snapshot->model);
	}
	return models;
}

void
mm_merge_warn_of_losses(const Promotion *promotion, List *differences)
{
	List *lost = NIL;

	foreach_item(Difference, difference, differences)
	{
		if (difference->overtaken)
			lost = lappend(lost, unconstify(char *, difference->name));
	}
	if (lost != NIL)
		ereport(
			WARNING,
			(errmsg("promoting \"%s\" undoes later changes in \"%s\" to %s",
					promotion->source, promotion->destination, mm_names_join(lost, ", ")),
			 errhint("To keep them, roll back and promote with only_changes.")));
}
