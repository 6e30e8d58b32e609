/*
 * binding.c
 *		A version compiled against the database as it stands.
 *
 * Captured changes can be applied to stored rows only if both were made under
 * the same definitions, storage and capture.  The digest and the marks sum all
 * that up, so that a comparison stands in for a rule for each kind of DDL.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/neighbors.h"
#include "common/command.h"
#include "common/digest.h"
#include "common/lists.h"
#include "query/policies.h"
#include "query/region.h"
#include "refresh/binding/binding.h"
#include "store/store.h"

/*
 * Raise this when stored rows come to mean something else although the stages'
 * SQL is the same, as with a new hash function.  Every model then reinitializes.
 */
#define STORED_FORMAT 3

#define DIGEST_DIGITS 32
#define MARK_DIGITS 16

char *
mm_stage_table_name(const Version *version, int number)
{
	return psprintf("stage_%s_%d", version->version, number);
}

char *
mm_retention_table_name(const Version *version)
{
	return psprintf("changes_%s", version->version);
}

static List *
stage_columns(const Stage *stage)
{
	static const Column key = {KEY_COLUMN, INT8OID, -1, InvalidOid};

	return lappend(list_copy(stage->stored), unconstify(Column *, &key));
}

/* Whether the table starts with these columns, and shows no others. */
static bool
shows(Oid relid, List *columns)
{
	return mm_same_columns(list_truncate(mm_store_columns(relid), list_length(columns)),
						   columns) &&
		   mm_same_columns(mm_store_visible_columns(relid), columns);
}

/*
 * A source's column changes type, or a release keeps other totals, and the last
 * stage wants other hidden columns than the version's table has.  Replacing or
 * altering the table would lock its readers out and end its history.  So that
 * stage gets a table of its own, and the version's is kept as a plain copy.
 */
static Program *
compile_program(const Binding *binding, const Version *version, const char *choices)
{
	List *columns = binding->resolution->analysis->columns;
	Program *program =
		mm_program_compile(binding->survey, columns, choices, binding->frozen != NULL);
	Oid relid = mm_store_relation(version->relation);
	const Stage *last = program->refusal == NULL ? llast(program->stages) : NULL;

	if (last == NULL || last->rule == RULE_LINEAR || !OidIsValid(relid) ||
		!shows(relid, columns) ||
		mm_same_columns(mm_store_columns(relid), stage_columns(last)))
		return program;
	return mm_program_compile(binding->survey, columns, choices, true);
}

static void
choose_method(Binding *binding, const Version *version, const Model *model,
			  const char *choices)
{
	bool managed = version->kind == KIND_MANAGED && !version->preview;

	if (!managed)
		binding->refusal = version->preview ? "it is a preview" : "its kind is FULL";
	else if (model->refresh_mode == REFRESH_MODE_FULL)
		binding->refusal = "refresh_mode is FULL";
	else
	{
		Program *program = compile_program(binding, version, choices);

		binding->refusal = program->refusal;
		binding->program = program->refusal == NULL ? program : NULL;
	}

	/* Only stages can tell when the clock has changed nothing. */
	binding->tracked = managed && binding->survey->untracked == NULL &&
					   (binding->program != NULL || !binding->survey->reads_clock);
}

/* The role may not read the table of another role's model, only its lens on it. */
static void
read_through_lenses(Binding *binding)
{
	foreach_item(ForeignParent, foreign, binding->resolution->foreign_parents)
		foreach_item(Input, input, binding->program ? binding->program->inputs : NIL)
			if (input->source != NULL &&
				input->source->relid == mm_store_relation(foreign->parent->relation))
				input->table = mm_relation_name(foreign->through);
}

static Table *
add_table(Binding *binding, const char *name, List *columns, const Stage *stage)
{
	Table *table = palloc(sizeof(Table));
	Oid relid = mm_store_relation(name);

	*table = (Table){pstrdup(name), columns, stage, InvalidOid};
	if (OidIsValid(relid) && mm_same_columns(mm_store_columns(relid), columns))
		table->relid = relid;
	if (stage != NULL)
		stage->result->table = quote_qualified_identifier(DATA_SCHEMA, name);
	binding->tables = lappend(binding->tables, table);
	return table;
}

/* Full refreshes and the linear rule make do with any hidden columns, or none. */
static void
locate_tables(Binding *binding, const Version *version)
{
	List *stages = binding->program ? binding->program->stages : NIL;
	const Stage *last = stages ? llast(stages) : NULL;
	List *visible = binding->resolution->analysis->columns;
	Oid relid = mm_store_relation(version->relation);
	Table *own;

	foreach_item(Stage, stage, stages)
		if (stage != last)
			(void) add_table(binding, mm_stage_table_name(version, item_index(stage) + 1),
							 stage_columns(stage), stage);
	own =
		add_table(binding, version->relation, last ? stage_columns(last) : visible, last);
	if ((last == NULL || last->rule == RULE_LINEAR) && OidIsValid(relid) &&
		shows(relid, visible))
		own->relid = relid;
}

static Oid
storage_of(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode, ObjectIdGetDatum(relid));
}

/*
 * New storage means a rewrite, which can change every value with no trigger.
 * The table of a model is only ever rewritten with the rows that it had.
 */
static char *
mark_of(const MemberLog *log)
{
	const Subscription *subscription = &log->subscription;
	Oid storage =
		mm_is_model_table(subscription->relid) ? 0 : storage_of(subscription->relid);
	Oid compressed = storage_of(mm_catalog_compressed_table(subscription->relid));

	return psprintf("#%u:%s", subscription->relid,
					mm_digest(psprintf("%d %u %u " INT64_FORMAT " %s %s",
									   log->input ? log->input->id : -1, storage,
									   compressed, subscription->log, subscription->state,
									   nodeToString(subscription->columns)),
							  MARK_DIGITS));
}

List *
mm_split_marks(const char *marks)
{
	List *list = NIL;

	while (*marks != '\0')
	{
		list = lappend(list, pnstrdup(marks, 1 + strcspn(marks + 1, "#")));
		marks += strlen(llast(list));
	}
	return list;
}

Oid
mm_mark_member(const char *mark)
{
	return atooid(mark + 1);
}

/* Members of one source may have its columns in any order. */
static MemberLog *
make_log(const Source *source, const Bitmapset *columns, const Input *input, Oid member)
{
	MemberLog *log = palloc0(sizeof(MemberLog));
	int column = -1;

	log->input = input;
	log->subscription.relid = member;
	while ((column = bms_next_member(columns, column)) >= 0)
		log->subscription.columns = lappend_int(
			log->subscription.columns,
			get_attnum(member, get_attname(source->relid, (AttrNumber) column, false)));
	if (mm_capture_inspect(&log->subscription))
		log->mark = mark_of(log);
	return log;
}

MemberLog *
mm_input_log(const Input *input, Oid member)
{
	return make_log(input->source, input->used, input, member);
}

static void
add_logs(Binding *binding, const Source *source, const Bitmapset *columns,
		 const Input *input)
{
	ListCell *cell;

	foreach(cell, source->members)
		binding->logs =
			lappend(binding->logs, make_log(source, columns, input, lfirst_oid(cell)));
}

static void
list_logs(Binding *binding)
{
	if (binding->program != NULL)
		foreach_item(Input, input, binding->program->inputs)
			add_logs(binding, input->source, input->used, input);
	else if (binding->tracked)
		foreach_item(Source, source, binding->survey->sources)
			add_logs(binding, source, source->columns, NULL);
}

static char *
join_marks(const Binding *binding)
{
	StringInfoData marks;

	initStringInfo(&marks);
	foreach_item(MemberLog, log, binding->logs)
	{
		if (log->mark == NULL)
			return NULL;
		appendStringInfoString(&marks, log->mark);
	}
	appendStringInfoString(&marks, mm_expiry_bounds(binding->expiry));
	return marks.data;
}

static char *
digest(Binding *binding)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%d %s %d %s", STORED_FORMAT, mm_database_identity(),
					 binding->tracked, binding->survey->signature.data);
	appendStringInfoString(&text, binding->frozen_where);
	foreach_item(Table, table, binding->tables)
	{
		if (!OidIsValid(table->relid))
			return NULL;
		appendStringInfo(&text, " table %u %s %s", table->relid,
						 table->stage ? nodeToString(table->stage->identifying) : "",
						 table->stage ? mm_stage_query(binding->program, table->stage)
									  : "");
	}
	return mm_digest(text.data, DIGEST_DIGITS);
}

static void
bind_frozen_region(Binding *binding, const Model *model)
{
	binding->frozen_where = model->frozen_where ? model->frozen_where : "";
	binding->frozen = mm_region_predicate(model, binding->resolution->analysis->columns);
	binding->expiry = mm_expiry_find(model, binding->survey, binding->frozen);
}

Binding *
mm_binding_compile(const Version *version, const char *choices, LOCKMODE partitions)
{
	MemoryContext memory = AllocSetContextCreate(
		CurrentMemoryContext, "managed_models binding", ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Binding *binding = palloc0(sizeof(Binding));
	Model *model =
		mm_model_from_jsonb(DatumGetJsonbPCopy(JsonbPGetDatum(version->definition)));
	Identity previous;

	binding->memory = memory;
	binding->plans = mm_plans_create();
	binding->version = pstrdup(version->version);
	binding->resolution = mm_resolve(version, model, true);

	previous = mm_become_model(model);
	binding->survey = mm_survey_locking(binding->resolution->analysis, partitions);
	if (binding->survey->untracked != NULL)
		mm_require_steady_policies(model, binding->resolution->analysis);
	bind_frozen_region(binding, model);
	choose_method(binding, version, model, choices);
	read_through_lenses(binding);
	locate_tables(binding, version);
	list_logs(binding);
	binding->marks = join_marks(binding);
	binding->digest = binding->marks ? digest(binding) : NULL;
	mm_identity_restore(previous);

	MemoryContextSwitchTo(caller);
	return binding;
}

List *
mm_binding_subscriptions(const Binding *binding)
{
	List *subscriptions = NIL;

	foreach_item(MemberLog, log, binding->logs)
	{
		Subscription *merged = NULL;

		foreach_item(Subscription, subscription, subscriptions)
			if (subscription->relid == log->subscription.relid)
				merged = subscription;
		if (merged == NULL)
		{
			merged = palloc0(sizeof(Subscription));
			merged->relid = log->subscription.relid;
			subscriptions = lappend(subscriptions, merged);
		}
		merged->columns =
			list_concat_unique_int(merged->columns, log->subscription.columns);
	}
	return subscriptions;
}
