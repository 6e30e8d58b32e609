/*
 * storage.c
 *		Giving a version the tables and indexes that its binding needs.
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/command.h"
#include "common/lists.h"
#include "refresh/binding/stakes.h"
#include "refresh/binding/storage.h"
#include "refresh/rows/writer.h"
#include "store/store.h"

#define ROWS_WORTH_ANALYZING 500

void
mm_storage_drop(const char *name)
{
	if (OidIsValid(mm_store_relation(name)))
		mm_command_as_extension_owner("DROP TABLE %s",
									  quote_qualified_identifier(DATA_SCHEMA, name));
}

void
mm_storage_drop_stages(const Version *version, int first)
{
	for (int number = first;
		 OidIsValid(mm_store_relation(mm_stage_table_name(version, number))); number++)
		mm_storage_drop(mm_stage_table_name(version, number));
}

/* Rows that are updated in place need room for their next version on the page. */
static Oid
create_table(const char *name, const Table *table, const Model *model)
{
	bool in_place = table->stage != NULL && (table->stage->rule != RULE_LINEAR ||
											 table->stage->identifying != NIL);

	return mm_store_create_table(name, table->columns, get_role_oid(model->role, false),
								 in_place ? 80 : 100);
}

bool
mm_storage_provide(const Version *version, const Model *model, const Binding *binding)
{
	const Table *own = llast(binding->tables);

	foreach_item(Table, table, binding->tables)
		mm_store_hand_to_role(mm_store_relation(table->name), model);
	mm_store_hand_to_role(mm_store_relation(mm_retention_table_name(version)), model);
	foreach_item(Table, table, binding->tables)
		if (table != own && !OidIsValid(table->relid))
		{
			mm_storage_drop(table->name);
			(void) create_table(table->name, table, model);
		}
	mm_storage_drop_stages(version, list_length(binding->tables));

	if (OidIsValid(own->relid))
		return false;
	mm_frozen_refuse_replacement(version, model);
	if (version->data_timestamp == 0 && !OidIsValid(mm_store_relation(own->name)))
		(void) create_table(own->name, own, model);
	else
		mm_store_replace(version,
						 create_table(psprintf("next_%s", version->version), own, model));
	return true;
}

static void
create_lookups(const Program *program, const Input *input, Oid relid)
{
	foreach_item(Lookup, lookup, program->lookups)
		if (lookup->input == input && !mm_lookup_is_served(lookup, relid))
			mm_store_create_lookup(relid, lookup->definition);
}

/* A small sample is enough to tell a lookup from a scan, and autovacuum will follow. */
static void
analyze_table(Oid relid)
{
	int level = NewGUCNestLevel();

	mm_require_model_identity();
	mm_identity_set("default_statistics_target", "10");
	mm_identity_set("client_min_messages", "error");
	mm_command("ANALYZE (SKIP_LOCKED) %s", mm_relation_name(relid));
	AtEOXact_GUC(false, level);
}

void
mm_storage_note_growth(const Table *table, int64 rows)
{
	Relation relation = table_open(table->relid, NoLock);
	bool has_doubled =
		rows >= ROWS_WORTH_ANALYZING && (double) rows > relation->rd_rel->reltuples;

	table_close(relation, NoLock);
	if (has_doubled)
		analyze_table(table->relid);
}

void
mm_storage_index(const Binding *binding, const Table *table)
{
	if (!OidIsValid(mm_key_index(table->relid)))
		mm_store_create_lookup(table->relid, mm_key_index_definition(table->relid));
	create_lookups(binding->program, table->stage->result, table->relid);
}

void
mm_storage_index_parents(const Binding *binding)
{
	foreach_item(Input, input, binding->program->inputs)
		if (mm_is_model_table(input->source->relid))
			create_lookups(binding->program, input, input->source->relid);
}
