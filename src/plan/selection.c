/*
 * selection.c
 *		Deploying some of the models.
 *
 * A selected model is taken as it is defined, or removed if it no longer is.
 * Every other stays as it is deployed, and so is rebuilt when a parent changes,
 * but without any edit of its own.  A descendant that was never deployed has
 * nothing to stay as, and comes along.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "common/lists.h"
#include "plan/graph.h"

#define TAG_PREFIX "tag:"

typedef struct Candidate
{
	const char *name;
	GraphNode *defined; /* either may be NULL */
	Model *deployed;
	List *parents; /* Candidates, as defined */
	List *children;
	bool selected;
	int visit; /* the last search that reached it */
} Candidate;

typedef struct Selection
{
	List *candidates;
	NameMap *by_name;
	int searches;
} Selection;

static Candidate *
candidate_named(Selection *selection, const char *name)
{
	Candidate *candidate = mm_name_map_get(selection->by_name, name);

	if (candidate == NULL)
	{
		candidate = palloc0(sizeof(Candidate));
		candidate->name = name;
		mm_name_map_put(selection->by_name, name, candidate);
		selection->candidates = lappend(selection->candidates, candidate);
	}
	return candidate;
}

static void
gather_candidates(Selection *selection, List *defined, const Baseline *baseline)
{
	foreach_item(GraphNode, node, mm_graph_link(defined, baseline))
	{
		Candidate *child = candidate_named(selection, node->model->name);

		child->defined = node;
		foreach_item(char, name, node->parents)
		{
			Candidate *parent = candidate_named(selection, name);

			child->parents = lappend(child->parents, parent);
			parent->children = lappend(parent->children, child);
		}
	}
	foreach_item(ModelSnapshot, snapshot, baseline->snapshots)
		candidate_named(selection, snapshot->model->name)->deployed = snapshot->model;
}

/* Only "*" is special, and letter case does not count. */
static bool
glob_matches(const char *glob, const char *text)
{
	StringInfoData pattern;

	initStringInfo(&pattern);
	for (const char *c = glob; *c != '\0'; c++)
	{
		if (strchr("%_\\", *c) != NULL)
			appendStringInfoChar(&pattern, '\\');
		appendStringInfoChar(&pattern, *c == '*' ? '%' : *c);
	}
	return DatumGetBool(DirectFunctionCall2Coll(texticlike, C_COLLATION_OID,
												CStringGetTextDatum(text),
												CStringGetTextDatum(pattern.data)));
}

static bool
model_matches(const Model *model, const char *pattern)
{
	if (pg_strncasecmp(pattern, TAG_PREFIX, strlen(TAG_PREFIX)) != 0)
		return glob_matches(pattern, model->name) ||
			   glob_matches(pattern, psprintf("%s.%s", model->schema, model->table));
	foreach_item(char, tag, model->tags)
	{
		if (glob_matches(pattern + strlen(TAG_PREFIX), tag))
			return true;
	}
	return false;
}

static List *
matching_candidates(const Selection *selection, const char *pattern)
{
	List *matches = NIL;

	if (strchr(pattern, '*') == NULL &&
		pg_strncasecmp(pattern, TAG_PREFIX, strlen(TAG_PREFIX)) != 0)
	{
		Candidate *named =
			mm_name_map_get(selection->by_name, mm_model_canonical_name(pattern));

		return named ? list_make1(named) : NIL;
	}
	foreach_item(Candidate, candidate, selection->candidates)
	{
		const Model *model =
			candidate->defined ? candidate->defined->model : candidate->deployed;

		CHECK_FOR_INTERRUPTS();
		if (model != NULL && model_matches(model, pattern))
			matches = lappend(matches, candidate);
	}
	return matches;
}

/* These Candidates, and all above or below them. */
static List *
with_relatives(Selection *selection, List *start, bool upstream)
{
	List *found = list_copy(start);
	int search = ++selection->searches;

	foreach_item(Candidate, candidate, found)
		candidate->visit = search;
	foreach_item(Candidate, candidate, found)
	{
		foreach_item(Candidate, next, upstream ? candidate->parents : candidate->children)
		{
			if (next->visit != search)
				found = lappend(found, next);
			next->visit = search;
		}
	}
	return found;
}

/* As in SQLMesh, "+" ahead of a pattern adds the ancestors, and behind it the
 * descendants. */
static void
select_pattern(Selection *selection, const char *written)
{
	bool upstream = written[0] == '+';
	char *pattern = pstrdup(written + upstream);
	bool downstream = pattern[0] != '\0' && pattern[strlen(pattern) - 1] == '+';
	List *matches;

	if (downstream)
		pattern[strlen(pattern) - 1] = '\0';
	matches = matching_candidates(selection, pattern);
	if (matches == NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("no model matches \"%s\"", written),
			 errhint(
				 "Select by name, by a name with \"*\" in it, or by \"tag:\" and a tag.")));
	foreach_item(Candidate, match,
				 upstream ? with_relatives(selection, matches, true) : matches)
		match->selected = true;
	foreach_item(Candidate, match,
				 downstream ? with_relatives(selection, matches, false) : NIL)
		match->selected = true;
}

static Model *
chosen_model(const Candidate *candidate)
{
	if (!candidate->selected)
		return candidate->deployed;
	return candidate->defined ? candidate->defined->model : NULL;
}

static Candidate *
absent_parent(const Candidate *candidate)
{
	foreach_item(Candidate, parent, candidate->parents)
	{
		if (chosen_model(parent) == NULL)
			return parent;
	}
	return NULL;
}

/* A child is looked at again after each of its parents has come along. */
static void
select_new_descendants(Selection *selection)
{
	List *queue = NIL;

	foreach_item(Candidate, candidate, selection->candidates)
	{
		if (candidate->selected)
			queue = lappend(queue, candidate);
	}
	queue = with_relatives(selection, queue, false);
	foreach_item(Candidate, candidate, queue)
	{
		if (candidate->selected || candidate->deployed != NULL ||
			absent_parent(candidate) != NULL)
			continue;
		candidate->selected = true;
		queue = list_concat(queue, candidate->children);
	}
}

static void
require_parents(const Candidate *candidate)
{
	Candidate *parent = absent_parent(candidate);

	if (parent != NULL && parent->defined != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "model \"%s\" reads model \"%s\", which is neither deployed nor selected",
				 candidate->name, parent->name),
			 errhint("Select \"+%s\" to deploy it with all that it reads.",
					 candidate->name)));
}

static List *
link_chosen(const Selection *selection, const Baseline *baseline)
{
	List *models = NIL;

	foreach_item(Candidate, candidate, selection->candidates)
	{
		if (candidate->selected)
			require_parents(candidate);
		if (chosen_model(candidate) != NULL)
			models = lappend(models, chosen_model(candidate));
	}
	return mm_graph_link(models, baseline);
}

List *
mm_graph_select(List *defined, List *patterns, const Baseline *baseline)
{
	Selection selection = {.by_name = mm_name_map()};

	gather_candidates(&selection, defined, baseline);
	foreach_item(char, pattern, patterns)
		select_pattern(&selection, pattern);
	select_new_descendants(&selection);
	return link_chosen(&selection, baseline);
}

List *
mm_graph_select_alone(List *defined, const char *name, const Baseline *baseline)
{
	Selection selection = {.by_name = mm_name_map()};

	gather_candidates(&selection, defined, baseline);
	candidate_named(&selection, name)->selected = true;
	return link_chosen(&selection, baseline);
}
