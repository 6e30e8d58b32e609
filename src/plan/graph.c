/*
 * graph.c
 *		From definitions to the snapshots that an environment should point at.
 *
 * Nothing here analyses a query or locks a table, and the work is linear in the
 * number of models and references.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "catalog/pointers.h"
#include "common/attempt.h"
#include "common/digest.h"
#include "common/faults.h"
#include "common/lists.h"
#include "model/fingerprint.h"
#include "model/parse.h"
#include "plan/graph.h"
#include "query/analysis.h"
#include "store/pointer.h"

#define VERSION_DIGITS 16

/* A node on its way to being a snapshot. */
typedef struct Waiter
{
	const GraphNode *node;
	List *children;
	int waiting; /* for so many parents */
	ModelSnapshot *snapshot;

	/* For one that waits in vain */
	const char *lost_parent;
	struct Waiter *blocker;
	const struct Waiter *reached_from;
} Waiter;

typedef struct Freezer
{
	NameMap *waiters;
	NameMap *current; /* the baseline's snapshots */
	NameMap *prod;
	bool may_preview;
	bool forward_only;
} Freezer;

typedef struct Spellings
{
	const Model *old;
	const Model *new;
	bool same;
} Spellings;

NameMap *
mm_snapshots_by_name(List *snapshots)
{
	NameMap *map = mm_name_map();

	foreach_item(ModelSnapshot, snapshot, snapshots)
		mm_name_map_put(map, snapshot->model->name, snapshot);
	return map;
}

static bool
is_model(const char *name, void *models)
{
	return mm_name_map_get(models, name) != NULL;
}

static bool
name_is_taken_over(const Model *model)
{
	Oid namespace = get_namespace_oid(model->schema, true);

	return OidIsValid(get_relname_relid(model->table, namespace)) &&
		   !OidIsValid(mm_pointer_find(model, PROD));
}

/*
 * A model that is deployed but no longer defined still counts, so that reading it
 * is refused, and not mistaken for reading a source that happens to be a view.
 */
static NameMap *
readable_models(List *models, const Baseline *baseline)
{
	NameMap *readable = mm_name_map();
	NameMap *declared = mm_name_map();

	foreach_item(Model, model, models)
		mm_name_map_put(model->kind == KIND_EXTERNAL ? declared : readable, model->name,
						model);
	foreach_item(ModelSnapshot, snapshot,
				 list_concat_copy(baseline->snapshots, baseline->prod))
	{
		Model *model = snapshot->model;

		if (model->kind == KIND_EXTERNAL || is_model(model->name, readable))
			continue;
		if (is_model(model->name, declared) ? OidIsValid(mm_pointer_find(model, PROD))
											: !name_is_taken_over(model))
			mm_name_map_put(readable, model->name, model);
	}
	return readable;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static List *
parent_names(const Model *model, NameMap *readable)
{
	List *names;

	if (model->kind == KIND_EXTERNAL)
		return NIL;
	names = mm_model_parent_names(model, is_model, readable);
	foreach_item(char, name, model->depends_on)
	{
		if (is_model(name, readable) && !mm_names_contain(names, name))
			names = lappend(names, name);
	}
	list_sort(names, compare_names);
	return names;
}

List *
mm_graph_link(List *models, const Baseline *baseline)
{
	NameMap *readable = readable_models(models, baseline);
	List *nodes = NIL;

	foreach_item(Model, model, models)
	{
		GraphNode *node = palloc(sizeof(GraphNode));

		CHECK_FOR_INTERRUPTS();
		node->model = model;
		node->parents = parent_names(model, readable);
		nodes = lappend(nodes, node);
	}
	return nodes;
}

static char *
preview_version(const char *version)
{
	return mm_digest(psprintf("preview of %s", version), VERSION_DIGITS);
}

static bool
has_version(NameMap *snapshots, const Model *model, const char *version)
{
	ModelSnapshot *snapshot = mm_name_map_get(snapshots, model->name);

	return snapshot != NULL && strcmp(snapshot->version, version) == 0;
}

static bool
has_same_inputs(const ModelSnapshot *new, const ModelSnapshot *old)
{
	return old != NULL &&
		   new->model->kind !=
			   KIND_EXTERNAL &&strcmp(mm_names_join(old->parent_versions, " "),
									  mm_names_join(new->parent_versions, " ")) == 0 &&
		   strcmp(mm_model_data_text(old->model), mm_model_data_text(new->model)) == 0;
}

static bool
has_same_tokens(const Model *new, const Model *old)
{
	return strcmp(mm_model_tokens(old), mm_model_tokens(new)) == 0;
}

/* A preview stays one, with or without forward_only, until prod has the real table. */
static bool
starts_preview(const Freezer *freezer, const ModelSnapshot *snapshot)
{
	const Model *model = snapshot->model;
	const char *version = snapshot->version;
	const ModelSnapshot *old = mm_name_map_get(freezer->current, model->name);

	if (!freezer->may_preview || model->kind != KIND_MANAGED ||
		has_version(freezer->prod, model, version) ||
		has_version(freezer->current, model, version))
		return false;
	return freezer->forward_only ||
		   has_version(freezer->current, model, preview_version(version)) ||
		   (has_same_inputs(snapshot, old) && old->preview &&
			has_same_tokens(model, old->model));
}

static char *
compute_version(const ModelSnapshot *snapshot)
{
	const Model *model = snapshot->model;
	char *data = mm_model_data_text(model);

	return mm_digest(psprintf("%zu %s %zu %s [%s] %s", strlen(model->name), model->name,
							  strlen(data), data,
							  mm_names_join(snapshot->parent_versions, " "),
							  mm_model_tokens(model)),
					 VERSION_DIGITS);
}

static void
compare_trees(void *arg)
{
	Spellings *spellings = arg;

	spellings->same =
		equal(mm_model_parse(spellings->old), mm_model_parse(spellings->new));
}

/* After an upgrade of the server, the old query may no longer parse. */
static bool
parse_alike(const Model *old, const Model *new)
{
	Spellings spellings = {old, new};

	return mm_attempt(compare_trees, &spellings) == NULL && spellings.same;
}

static bool
is_respelling(const ModelSnapshot *new, const ModelSnapshot *old)
{
	return has_same_inputs(new, old) && !old->preview &&
		   (has_same_tokens(new->model, old->model) ||
			(!mm_model_is_snowflake(new->model) && parse_alike(old->model, new->model)));
}

/*
 * Versions are digests of tokens, since parse trees differ between servers.  A query
 * that has other tokens but the same tree, say without "AS", keeps the deployed one.
 * So does one whose version has been revised.
 */
static char *
choose_version(const Freezer *freezer, const ModelSnapshot *snapshot)
{
	char *version = compute_version(snapshot);
	NameMap *deployed[] = {freezer->current, freezer->prod};

	for (int i = 0; i < lengthof(deployed); i++)
	{
		ModelSnapshot *old = mm_name_map_get(deployed[i], snapshot->model->name);

		if (has_version(deployed[i], snapshot->model, version) ||
			is_respelling(snapshot, old))
			return old->version;
	}
	return version;
}

static void
set_version(ModelSnapshot *snapshot, char *version)
{
	snapshot->version = version;
	snapshot->fingerprint =
		mm_digest(psprintf("%s %s", version, mm_model_metadata_text(snapshot->model)),
				  VERSION_DIGITS);
	snapshot->id = 0;
}

void
mm_graph_revise(ModelSnapshot *snapshot, const char *sent)
{
	set_version(snapshot,
				mm_digest(psprintf("%s as %s", snapshot->version, sent), VERSION_DIGITS));
}

void
mm_graph_reparent(ModelSnapshot *snapshot, List *parent_versions)
{
	char *version;

	snapshot->parent_versions = parent_versions;
	version = compute_version(snapshot);
	set_version(snapshot, snapshot->preview ? preview_version(version) : version);
}

static ModelSnapshot *
freeze_node(const Freezer *freezer, const GraphNode *node)
{
	ModelSnapshot *snapshot = palloc0(sizeof(ModelSnapshot));

	snapshot->model = node->model;
	snapshot->parents = node->parents;
	foreach_item(char, name, node->parents)
	{
		const Waiter *waiter = mm_name_map_get(freezer->waiters, name);
		const ModelSnapshot *parent = waiter->snapshot;

		snapshot->parent_versions = lappend(snapshot->parent_versions, parent->version);
		snapshot->depth = Max(snapshot->depth, parent->depth + 1);
		snapshot->preview |= parent->preview;
	}
	snapshot->version = choose_version(freezer, snapshot);
	snapshot->preview |= starts_preview(freezer, snapshot);
	set_version(snapshot, snapshot->preview ? preview_version(snapshot->version)
											: snapshot->version);
	return snapshot;
}

static void
refuse_lost_parent(void *arg)
{
	const Waiter *child = arg;

	ereport(ERROR, (errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot remove model \"%s\" because model \"%s\" reads it",
						   child->lost_parent, child->node->model->name),
					errhint("Change or drop the reader too.")));
}

static void
refuse_cycle(void *arg)
{
	const Waiter *member = arg;
	List *names = list_make1(member->node->model->name);

	do
	{
		member = member->blocker;
		names = lappend(names, member->node->model->name);
	} while (member != arg);
	ereport(ERROR, (errcode(ERRCODE_INVALID_RECURSION),
					errmsg("models form a cycle: %s", mm_names_join(names, " reads "))));
}

/*
 * Going up from a node that is left leads to a lost parent, into a cycle, or to where
 * we have been from another node, whose fault has been noted.
 */
static void
note_fault(Waiter *left, List **faults)
{
	Waiter *at = left;

	if (left->reached_from != NULL)
		return;
	for (; at->reached_from == NULL; at = at->blocker)
	{
		at->reached_from = left;
		if (at->lost_parent != NULL)
		{
			(void) mm_faults_check(faults, refuse_lost_parent, at);
			return;
		}
	}
	if (at->reached_from == left)
		(void) mm_faults_check(faults, refuse_cycle, at);
}

static void
note_faults(List *left, List **faults)
{
	foreach_item(Waiter, parent, left)
	{
		foreach_item(Waiter, child, parent->children)
			child->blocker = parent;
	}
	foreach_item(Waiter, waiter, left)
		note_fault(waiter, faults);
}

static List *
prepare_waiters(NameMap *map, List *nodes)
{
	List *all = NIL;

	foreach_item(GraphNode, node, nodes)
	{
		Waiter *waiter = palloc0(sizeof(Waiter));

		waiter->node = node;
		waiter->waiting = list_length(node->parents);
		mm_name_map_put(map, node->model->name, waiter);
		all = lappend(all, waiter);
	}
	foreach_item(Waiter, child, all)
	{
		foreach_item(char, name, child->node->parents)
		{
			Waiter *parent = mm_name_map_get(map, name);

			if (parent == NULL || parent->node->model->kind == KIND_EXTERNAL)
				child->lost_parent = name;
			else
				parent->children = lappend(parent->children, child);
		}
	}
	return all;
}

static int
compare_snapshots(const ListCell *a, const ListCell *b)
{
	const ModelSnapshot *left = lfirst(a);
	const ModelSnapshot *right = lfirst(b);

	if (left->depth != right->depth)
		return left->depth < right->depth ? -1 : 1;
	return strcmp(left->model->name, right->model->name);
}

List *
mm_graph_freeze_sound(List *nodes, const Baseline *baseline, bool forward_only,
					  List **faults)
{
	Freezer freezer = {.waiters = mm_name_map(),
					   .current = mm_snapshots_by_name(baseline->snapshots),
					   .prod = mm_snapshots_by_name(baseline->prod),
					   .may_preview = strcmp(baseline->environment, PROD) != 0,
					   .forward_only = forward_only};
	List *all = prepare_waiters(freezer.waiters, nodes);
	List *ready = NIL;
	List *left = NIL;
	List *snapshots = NIL;

	foreach_item(Waiter, waiter, all)
	{
		if (waiter->waiting == 0)
			ready = lappend(ready, waiter);
	}
	foreach_item(Waiter, waiter, ready)
	{
		CHECK_FOR_INTERRUPTS();
		waiter->snapshot = freeze_node(&freezer, waiter->node);
		snapshots = lappend(snapshots, waiter->snapshot);
		foreach_item(Waiter, child, waiter->children)
		{
			if (--child->waiting == 0)
				ready = lappend(ready, child);
		}
	}
	foreach_item(Waiter, waiter, all)
	{
		if (waiter->snapshot == NULL)
			left = lappend(left, waiter);
	}
	note_faults(left, faults);
	list_sort(snapshots, compare_snapshots);
	return snapshots;
}

List *
mm_graph_freeze(List *nodes, const Baseline *baseline, bool forward_only)
{
	List *faults = NIL;
	List *snapshots = mm_graph_freeze_sound(nodes, baseline, forward_only, &faults);

	mm_faults_raise(faults);
	return snapshots;
}

List *
mm_graph_without_previews(List *snapshots)
{
	Baseline baseline = {.environment = PROD, .snapshots = snapshots};
	List *nodes = NIL;

	foreach_item(ModelSnapshot, snapshot, snapshots)
	{
		GraphNode *node = palloc(sizeof(GraphNode));

		node->model = snapshot->model;
		node->parents = snapshot->parents;
		nodes = lappend(nodes, node);
	}
	return mm_graph_freeze(nodes, &baseline, false);
}
