/*
 * graph.h
 *		From definitions to the snapshots that an environment should point at.
 */
#ifndef MM_GRAPH_H
#define MM_GRAPH_H

#include "catalog/snapshots.h"
#include "common/names.h"

/* A model with the names of those it reads. */
typedef struct GraphNode
{
	Model *model;
	List *parents;
} GraphNode;

/* What an environment has, against which definitions are frozen. */
typedef struct Baseline
{
	const char *environment;
	List *snapshots; /* its own, or prod's if it is new */
	List *prod;
} Baseline;

/* graph.c */

/* ModelSnapshots by the names of their models. */
extern NameMap *mm_snapshots_by_name(List *snapshots);

/* A GraphNode for each of the Models. */
extern List *mm_graph_link(List *models, const Baseline *baseline);

/* ModelSnapshots, upstream first.  Refuses a cycle, or a parent that is not there. */
extern List *mm_graph_freeze(List *nodes, const Baseline *baseline, bool forward_only);

/* The same, but it adds those to "faults", and leaves out the models in and below them.
 */
extern List *mm_graph_freeze_sound(List *nodes, const Baseline *baseline,
								   bool forward_only, List **faults);

/* The same snapshots as they would be without previews. */
extern List *mm_graph_without_previews(List *snapshots);

/*
 * A target may find that the table of a version was built from other SQL than it would
 * be "sent" now.  The first gives the snapshot another version, the second its readers.
 */
extern void mm_graph_revise(ModelSnapshot *snapshot, const char *sent);
extern void mm_graph_reparent(ModelSnapshot *snapshot, List *parent_versions);

/* selection.c */

/* The GraphNodes to deploy when only the models that match "patterns" are wanted. */
extern List *mm_graph_select(List *defined, List *patterns, const Baseline *baseline);

/* The same for one model, which no undeployed descendant comes along with. */
extern List *mm_graph_select_alone(List *defined, const char *name,
								   const Baseline *baseline);

#endif
