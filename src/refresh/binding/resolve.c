/*
 * resolve.c
 *		Analysing the query of a version against what exists now.
 *
 * Sources are bound by name, since loaders drop, recreate and swap them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "parser/parser.h"

#include "common/lists.h"
#include "refresh/binding/resolve.h"
#include "store/lens.h"
#include "store/store.h"

static Analysis *analyze(Resolution *resolution, const Version *version,
						 const Model *model, bool inline_views);

Version *
mm_require_version(int id)
{
	Version *version = mm_catalog_version(id);

	if (version == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("a version of a model was dropped while it was needed")));
	return version;
}

static void
read_relation(Parent *parent, const Version *version, Oid relid)
{
	char *sql;

	if (!OidIsValid(relid))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("the table of model %s does not exist", version->model),
						errhint("Refresh that model to build it again.")));
	parent->columns = mm_store_visible_columns(relid);
	sql = mm_store_select_from(relid);
	parent->query = parse_analyze_fixedparams(
		linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql, NULL, 0, NULL);
}

/* Another role's VIEW model runs with that role's rights, so it stays a view. */
static Parent *
resolve_parent(Resolution *resolution, int id, const char *reader, const Model *child,
			   bool inline_views, bool *has_clock_literal)
{
	Version *version = mm_require_version(id);
	Parent *parent = palloc0(sizeof(Parent));

	parent->model = mm_model_from_jsonb(version->definition);
	if (strcmp(parent->model->role, child->role) != 0)
	{
		ForeignParent *foreign = palloc(sizeof(ForeignParent));

		*foreign = (ForeignParent){version, child, mm_lens_hold(version, reader)};
		resolution->foreign_parents = lappend(resolution->foreign_parents, foreign);
		read_relation(parent, version, foreign->through);
	}
	else if (inline_views && version->kind == KIND_VIEW)
	{
		Analysis *analysis = analyze(resolution, version, parent->model, true);

		parent->columns = analysis->columns;
		parent->query = analysis->query;
		*has_clock_literal |= analysis->has_clock_literal;
	}
	else
		read_relation(parent, version, mm_store_hold(DATA_SCHEMA, version->relation));
	return parent;
}

static void
remember_names(Resolution *resolution, const Model *model, List *written)
{
	Names *names = palloc(sizeof(Names));

	*names = (Names){model, written, NIL};
	foreach_item(RangeVar, name, written)
		names->relids = lappend_oid(names->relids, RangeVarGetRelid(name, NoLock, false));
	resolution->names = lappend(resolution->names, names);
}

static Analysis *
analyze(Resolution *resolution, const Version *version, const Model *model,
		bool inline_views)
{
	List *parents = NIL;
	bool has_clock_literal = false;
	Analysis *analysis;
	Identity previous;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, version->parents)
		parents = lappend(parents,
						  resolve_parent(resolution, lfirst_int(cell), version->version,
										 model, inline_views, &has_clock_literal));
	previous = mm_become_model(model);
	analysis = mm_model_analyze(model, parents);
	analysis->has_clock_literal |= has_clock_literal;
	remember_names(resolution, model, analysis->names);
	mm_identity_restore(previous);
	return analysis;
}

Resolution *
mm_resolve(const Version *version, const Model *model, bool inline_views)
{
	Resolution *resolution = palloc0(sizeof(Resolution));
	Identity previous = mm_become_model(model);

	resolution->analysis = analyze(resolution, version, model, inline_views);
	mm_identity_restore(previous);
	return resolution;
}

bool
mm_resolution_stands(const Resolution *resolution, LOCKMODE mode)
{
	bool stand = true;

	foreach_item(Names, names, resolution->names)
	{
		Identity previous;

		if (names->names == NIL)
			continue;
		previous = mm_become_model(names->model);
		foreach_item(RangeVar, name, names->names)
			stand &= RangeVarGetRelid(name, mode, true) ==
					 list_nth_oid(names->relids, item_index(name));
		mm_identity_restore(previous);
	}
	return stand;
}
