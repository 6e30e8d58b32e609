/*
 * lineage.c
 *		The graph of an environment's models and their sources, as lines of text.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "catalog/environments.h"
#include "catalog/lineage.h"
#include "catalog/pointers.h"
#include "common/call.h"
#include "common/lists.h"
#include "model/fingerprint.h"
#include "model/name.h"
#include "model/settings.h"
#include "query/references.h"

typedef struct Vertex
{
	const char *name;
	const char *label;
	int number;
	bool is_source;
	bool has_parents;
	bool drawn;
	List *children;
} Vertex;

typedef struct Graph
{
	List *vertices;
	NameMap *by_name;
} Graph;

PG_FUNCTION_INFO_V1(mm_lineage);

static Vertex *
add_vertex(Graph *graph, const char *name, const char *label, bool is_source)
{
	Vertex *vertex = palloc(sizeof(Vertex));

	*vertex = (Vertex){name, label, .is_source = is_source};
	graph->vertices = lappend(graph->vertices, vertex);
	mm_name_map_put(graph->by_name, name, vertex);
	return vertex;
}

static bool
has_vertex(const char *name, void *graph)
{
	return mm_name_map_get(((Graph *) graph)->by_name, name) != NULL;
}

static const char *
source_label(Oid relid)
{
	switch (get_rel_relkind(relid))
	{
		case '\0':
			return "source, missing";
		case RELKIND_VIEW:
			return "source view";
		case RELKIND_MATVIEW:
			return "source materialized view";
		case RELKIND_FOREIGN_TABLE:
			return "source foreign table";
		default:
			return "source";
	}
}

/* The model or the source that a name in this model's query means. */
static Vertex *
resolve(Graph *graph, const Model *model, const RangeVar *written)
{
	char *name =
		mm_resolve_model(model, written->schemaname, written->relname, has_vertex, graph);
	List *path = written->schemaname ? list_make1(written->schemaname)
									 : lcons("pg_catalog", mm_model_path(model));

	if (name != NULL)
		return mm_name_map_get(graph->by_name, name);
	foreach_item(char, schema, path)
	{
		Oid relid = get_relname_relid(written->relname, get_namespace_oid(schema, true));

		name = mm_name_text(schema, written->relname);
		if (has_vertex(name, graph))
			return mm_name_map_get(graph->by_name, name);
		if (OidIsValid(relid) || schema == llast(path))
			return add_vertex(graph, name, source_label(relid), true);
	}
	pg_unreachable();
}

static void
add_edge(Vertex *parent, Vertex *child)
{
	parent->children = list_append_unique_ptr(parent->children, child);
	child->has_parents = true;
}

static void
add_edges(Graph *graph, const ModelSnapshot *snapshot)
{
	const Model *model = snapshot->model;
	Vertex *vertex = mm_name_map_get(graph->by_name, model->name);

	foreach_item(char, parent, snapshot->parents)
		add_edge(mm_name_map_get(graph->by_name, parent), vertex);
	if (model->query != NULL)
		foreach_item(Reference, reference, mm_references(mm_model_parse(model)))
			add_edge(resolve(graph, model, reference->name), vertex);
}

static int
compare_vertices(const ListCell *a, const ListCell *b)
{
	return strcmp(((const Vertex *) lfirst(a))->name, ((const Vertex *) lfirst(b))->name);
}

/* Returns the Vertices, in order of name like the children of each. */
static List *
environment_graph(const char *environment)
{
	List *snapshots = mm_catalog_pointed_snapshots(LOCAL_TARGET, environment);
	NameMap *labels = mm_catalog_status_labels(environment);
	Graph graph = {NIL, mm_name_map()};

	foreach_item(ModelSnapshot, snapshot, snapshots)
	{
		const Model *model = snapshot->model;
		const char *label = mm_name_map_get(labels, model->name);

		add_vertex(&graph, model->name, label ? label : mm_model_kind_name(model->kind),
				   model->kind == KIND_EXTERNAL);
	}
	foreach_item(ModelSnapshot, snapshot, snapshots)
		add_edges(&graph, snapshot);

	list_sort(graph.vertices, compare_vertices);
	foreach_item(Vertex, vertex, graph.vertices)
	{
		vertex->number = item_index(vertex) + 1;
		list_sort(vertex->children, compare_vertices);
	}
	return graph.vertices;
}

/* What lies below a vertex is drawn once, or the tree could grow exponentially. */
static void
draw_branch(FunctionCallInfo fcinfo, Vertex *vertex, const char *joint,
			const char *indent)
{
	bool repeated = vertex->drawn;

	check_stack_depth();
	mm_return_row(fcinfo, mm_arg_text(psprintf("%s%s (%s)", joint, vertex->name,
											   repeated ? "see above" : vertex->label)));
	vertex->drawn = true;
	foreach_item(Vertex, child, repeated ? NIL : vertex->children)
	{
		bool last = child == llast(vertex->children);

		draw_branch(fcinfo, child, psprintf("%s%s", indent, last ? "`- " : "|- "),
					psprintf("%s%s", indent, last ? "   " : "|  "));
	}
}

static void
draw_tree(FunctionCallInfo fcinfo, const List *vertices)
{
	foreach_item(Vertex, vertex, vertices)
		if (!vertex->has_parents)
			draw_branch(fcinfo, vertex, "", "");
}

static char *
mermaid_text(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	for (const char *p = text; *p != '\0'; p++)
	{
		if (strchr("\"#&<>`\r\n", *p) != NULL)
			appendStringInfo(&out, "#%d;", *p);
		else
			appendStringInfoChar(&out, *p);
	}
	return out.data;
}

static void
draw_mermaid(FunctionCallInfo fcinfo, const List *vertices)
{
	mm_return_row(fcinfo, mm_arg_text("flowchart LR"));
	foreach_item(Vertex, vertex, vertices)
		mm_return_row(fcinfo,
					  mm_arg_text(psprintf(
						  "    n%d%s\"%s<br>%s\"%s", vertex->number,
						  vertex->is_source ? "[(" : "[", mermaid_text(vertex->name),
						  mermaid_text(vertex->label), vertex->is_source ? ")]" : "]")));
	foreach_item(Vertex, vertex, vertices)
		foreach_item(Vertex, child, vertex->children)
			mm_return_row(fcinfo, mm_arg_text(psprintf("    n%d --> n%d", vertex->number,
													   child->number)));
}

Datum
mm_lineage(PG_FUNCTION_ARGS)
{
	char *environment = mm_environment_name(mm_required_text(fcinfo, 0, "environment"));
	char *format = mm_required_text(fcinfo, 1, "format");
	bool is_tree = pg_strcasecmp(format, "tree") == 0;

	if (!is_tree && pg_strcasecmp(format, "mermaid") != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("unknown format \"%s\"", format),
						errhint("The formats are tree and mermaid.")));
	if (strcmp(environment, PROD) != 0)
		(void) mm_catalog_require_environment(LOCAL_TARGET, environment);

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (is_tree)
		draw_tree(fcinfo, environment_graph(environment));
	else
		draw_mermaid(fcinfo, environment_graph(environment));
	return (Datum) 0;
}
