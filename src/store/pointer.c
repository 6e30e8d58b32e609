/*
 * pointer.c
 *		The views through which an environment shows its versions.
 *
 * A pointer selects the visible columns of one relation and nothing else, so
 * the planner sees straight through it.  Its INSTEAD OF trigger refuses writes,
 * and also marks it as ours: the trigger's arguments name the model and the
 * environment, they survive a dump, and no user may put its function on a view.
 *
 * The extension's owner runs the statements here, none of which holds an
 * expression of a user's.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "commands/comment.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/dependents.h"
#include "catalog/pointers.h"
#include "common/command.h"
#include "common/compat.h"
#include "common/lists.h"
#include "common/names.h"
#include "store/access.h"
#include "store/grants.h"
#include "store/pointer.h"
#include "store/store.h"

#define POINTER_TRIGGER "read_only"
#define POINTER_FUNCTION "pointer_is_read_only"

typedef struct PointerLabel
{
	const char *model;
	const char *environment;
} PointerLabel;

/* What users have set on a view or on one of its columns. */
typedef struct Trimming
{
	const char *column; /* NULL for the view itself */
	Acl *acl;
	char *comment;
} Trimming;

static bool
is_pointer_function(Oid function)
{
	return get_func_namespace(function) == get_namespace_oid(INTERNAL_SCHEMA, false) &&
		   strcmp(get_func_name(function), POINTER_FUNCTION) == 0;
}

static bool
read_mark(Oid view, PointerLabel *mark)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(view));
	scan = systable_beginscan(triggers, TriggerRelidNameIndexId, true, NULL, 1, &key);
	while (!found && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(tuple);
		bool isnull;

		found = trigger->tgnargs == 2 && is_pointer_function(trigger->tgfoid);
		if (!found)
			continue;
		mark->model = VARDATA(DatumGetByteaPCopy(heap_getattr(
			tuple, Anum_pg_trigger_tgargs, RelationGetDescr(triggers), &isnull)));
		mark->environment = mark->model + strlen(mark->model) + 1;
	}
	systable_endscan(scan);
	table_close(triggers, AccessShareLock);
	return found;
}

char *
mm_pointer_model(Oid view)
{
	PointerLabel mark;

	return read_mark(view, &mark) ? pstrdup(mark.model) : NULL;
}

bool
mm_is_pointer(Oid view)
{
	PointerLabel mark;

	return read_mark(view, &mark);
}

static Oid
namesake(const Model *model, const char *environment)
{
	Oid namespace = get_namespace_oid(mm_pointer_schema(model, environment), true);

	return OidIsValid(namespace) ? get_relname_relid(model->table, namespace)
								 : InvalidOid;
}

Oid
mm_pointer_find(const Model *model, const char *environment)
{
	Oid view = namesake(model, environment);
	PointerLabel mark;

	if (OidIsValid(view) && read_mark(view, &mark) &&
		strcmp(mark.model, model->name) == 0 &&
		strcmp(mark.environment, environment) == 0)
		return view;
	return InvalidOid;
}

Oid
mm_pointer_hold(const Model *model, const char *environment)
{
	(void) mm_store_hold(mm_pointer_schema(model, environment), model->table);
	return mm_pointer_find(model, environment);
}

LocalPointer *
mm_pointer_of_view(Oid view)
{
	char *model = get_rel_relkind(view) == RELKIND_VIEW ? mm_pointer_model(view) : NULL;

	foreach_item(LocalPointer, pointer, model ? mm_catalog_model_pointers(model) : NIL)
		if (pointer->version_id != 0 &&
			mm_pointer_find(pointer->model, pointer->environment) == view)
			return pointer;
	return NULL;
}

void
mm_pointer_check_name(const Model *model, const char *environment)
{
	Oid relid = namesake(model, environment);

	if (OidIsValid(relid) && !OidIsValid(mm_pointer_find(model, environment)))
		ereport(
			ERROR,
			(errcode(ERRCODE_DUPLICATE_TABLE),
			 errmsg("cannot deploy model \"%s\" because relation \"%s\" already exists",
					model->name, mm_relation_name(relid)),
			 errhint(
				 "Rename the model or the relation, or declare it as a source with kind EXTERNAL.")));
}

/* CREATE OR REPLACE VIEW can only add columns at the end. */
static bool
replaces_in_place(Oid view, const List *columns)
{
	List *shown = mm_store_visible_columns(view);

	return mm_same_columns(list_truncate(list_copy(columns), list_length(shown)), shown);
}

static void
refuse_dependents(const char *model, Oid view, bool dropping)
{
	List *dependents = mm_catalog_view_dependents(view);

	if (dependents == NIL)
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		 dropping ? errmsg("cannot remove model \"%s\" because of %s", model,
						   mm_names_join(dependents, ", "))
				  : errmsg("cannot change the columns of model \"%s\" because of %s",
						   model, mm_names_join(dependents, ", ")),
		 errdetail("What depends on view %s would be dropped with it.",
				   mm_relation_name(view)),
		 dropping
			 ? errhint("Drop the dependent objects first.")
			 : errhint(
				   "Keep the view's columns and add new ones at the end, or drop the dependent objects first.")));
}

void
mm_pointer_check_move(const Model *model, Oid view, const List *columns)
{
	if (!replaces_in_place(view, columns))
		refuse_dependents(model->name, view, false);
}

void
mm_pointer_check_drop(const Model *model, Oid view)
{
	refuse_dependents(model->name, view, true);
}

/*
 * The tables that a reader of the version may find empty: its own, or those under a
 * VIEW.  One that began empty stays so to an MVCC snapshot from before its first
 * refresh.
 */
static void
find_unloaded(const Version *version, List **seen, List **unloaded)
{
	check_stack_depth();
	if (list_member_int(*seen, version->id))
		return;
	*seen = lappend_int(*seen, version->id);
	if (version->kind != KIND_VIEW)
	{
		if (version->data_timestamp == 0 || version->began_empty)
			*unloaded = lappend(*unloaded, (void *) version);
		return;
	}
	for (int i = 0; i < list_length(version->parents); i++)
		find_unloaded(mm_catalog_version(list_nth_int(version->parents, i)), seen,
					  unloaded);
}

/* A condition without columns is tested once, ahead of the scan. */
static char *
pointer_query(const Version *version, const PointerLabel *mark)
{
	char *guard = mm_access_guard(mark->model, mark->environment);
	List *conditions = guard ? list_make1(guard) : NIL;
	List *seen = NIL;
	List *unloaded = NIL;

	find_unloaded(version, &seen, &unloaded);
	foreach_item(Version, table, unloaded)
		conditions =
			lappend(conditions, psprintf("managed_internal.require_loaded(%d, %s)",
										 table->id, quote_literal_cstr(table->model)));
	return psprintf("%s %s %s", mm_store_select_all(version), conditions ? "WHERE" : "",
					mm_names_join(conditions, " AND "));
}

/* Replacing a view resets its options, such as security_barrier, unless they are
 * repeated. */
static char *
view_options(Oid view)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(view));
	List *options = NIL;
	Datum value;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", view);
	value = SysCacheGetAttr(RELOID, tuple, Anum_pg_class_reloptions, &isnull);
	foreach_item(DefElem, option, isnull ? NIL : untransformRelOptions(value))
		options = lappend(options, psprintf("%s = %s", quote_identifier(option->defname),
											quote_literal_cstr(strVal(option->arg))));
	ReleaseSysCache(tuple);
	return options ? psprintf("WITH (%s)", mm_names_join(options, ", ")) : "";
}

void
mm_pointer_mark(Oid view, const char *model, const char *environment)
{
	mm_command_as_extension_owner(
		"CREATE TRIGGER " POINTER_TRIGGER " INSTEAD OF INSERT OR UPDATE OR DELETE ON %s"
		" FOR EACH ROW EXECUTE FUNCTION managed_internal." POINTER_FUNCTION "(%s, %s)",
		mm_relation_name(view), quote_literal_cstr(model),
		quote_literal_cstr(environment));
}

/* The view starts with no grants, not even those that our own defaults would give. */
static Oid
create_view(Oid namespace, const char *name, const char *options,
			const PointerLabel *mark, const Version *version, Oid owner)
{
	char *qualified = quote_qualified_identifier(get_namespace_name(namespace), name);
	Oid view;

	mm_command_as_extension_owner("CREATE VIEW %s %s AS %s", qualified, options,
								  pointer_query(version, mark));
	view = get_relname_relid(name, namespace);
	mm_pointer_mark(view, mark->model, mark->environment);
	mm_store_revoke_all(view);
	mm_command_as_extension_owner("ALTER VIEW %s OWNER TO %s", qualified,
								  mm_grantee_name(owner));
	return view;
}

static AttrNumber
column_number(Oid view, const char *column)
{
	return column ? get_attnum(view, column) : 0;
}

static bool
has_column(Oid view, const char *column)
{
	return column == NULL || get_attnum(view, column) != InvalidAttrNumber;
}

/* NULL removes the comment. */
static void
set_comment(Oid view, const char *column, const char *comment)
{
	if (!has_column(view, column))
		return;
	CreateComments(view, RelationRelationId, column_number(view, column), comment);
	CommandCounterIncrement();
}

static Trimming *
read_trimming(Oid view, const char *column)
{
	Trimming *trimming = palloc(sizeof(Trimming));

	trimming->column = column;
	trimming->acl = mm_relation_acl(view, column);
	trimming->comment = GetComment(view, RelationRelationId, column_number(view, column));
	return trimming;
}

static Oid
recreate_view(Oid view, const PointerLabel *mark, const Version *version)
{
	Oid namespace = get_rel_namespace(view);
	char *name = get_rel_name(view);
	char *options = view_options(view);
	Oid owner = mm_relation_owner(view);
	List *trimmings = list_make1(read_trimming(view, NULL));

	foreach_item(Column, column, mm_store_visible_columns(view))
		trimmings = lappend(trimmings, read_trimming(view, column->name));

	refuse_dependents(mark->model, view, false);
	mm_command_as_extension_owner("DROP VIEW %s", mm_relation_name(view));
	view = create_view(namespace, name, options, mark, version, owner);

	foreach_item(Trimming, trimming, trimmings)
	{
		if (has_column(view, trimming->column))
			mm_grant_acl(view, trimming->column, trimming->acl);
		set_comment(view, trimming->column, trimming->comment);
	}
	return view;
}

static Oid
move_view(Oid view, const PointerLabel *mark, const Version *version)
{
	if (!replaces_in_place(view, mm_store_visible_columns(mm_store_open(version))))
		return recreate_view(view, mark, version);
	mm_command_as_extension_owner("CREATE OR REPLACE VIEW %s %s AS %s",
								  mm_relation_name(view), view_options(view),
								  pointer_query(version, mark));
	return view;
}

void
mm_pointer_retarget(Oid view, const Version *version)
{
	PointerLabel mark;

	if (read_mark(view, &mark))
		(void) move_view(view, &mark, version);
}

/* A comment that a user has set stays, unless the model has one of its own. */
static void
write_comments(Oid view, const Model *model, const Model *previous)
{
	if (previous != NULL)
	{
		if (previous->description != NULL)
			set_comment(view, NULL, NULL);
		foreach_item(DefElem, column, previous->column_descriptions)
			set_comment(view, column->defname, NULL);
	}
	if (model->description != NULL)
		set_comment(view, NULL, model->description);
	foreach_item(DefElem, column, model->column_descriptions)
		set_comment(view, column->defname, strVal(column->arg));
}

List *
mm_declared_readers(const Model *model)
{
	List *roles = NIL;

	foreach_item(char, name, model->grantees)
	{
		Oid role = get_role_oid(name, true);

		if (!OidIsValid(role) && pg_strcasecmp(name, "public") != 0)
			ereport(ERROR,
					(errcode(ERRCODE_UNDEFINED_OBJECT),
					 errmsg("model \"%s\" grants to role \"%s\", which does not exist",
							model->name, name)));
		roles = list_append_unique_oid(roles, OidIsValid(role) ? role : ACL_ID_PUBLIC);
	}
	return roles;
}

static void
write_grants(Oid view, const Model *model)
{
	List *declared = mm_declared_readers(model);
	ListCell *cell;

	foreach(cell, list_difference_oid(mm_relation_readers(view), declared))
		mm_revoke_select(view, lfirst_oid(cell));
	foreach(cell, list_difference_oid(declared, mm_relation_readers(view)))
		mm_grant_select(view, lfirst_oid(cell));
}

void
mm_pointer_describe(const Model *model, const Model *previous, const char *environment)
{
	Oid view = mm_pointer_find(model, environment);

	LockRelationOid(view, ShareUpdateExclusiveLock);
	write_comments(view, model, previous);
	if (model->manages_grants)
	{
		write_grants(view, model);
		mm_schema_admit_readers(model, environment);
	}
}

void
mm_pointer_write(const Model *model, const Model *previous, const char *environment,
				 const Version *version)
{
	PointerLabel mark = {.model = model->name, .environment = environment};
	Oid namespace = mm_schema_ensure(model, environment);
	Oid view = mm_pointer_find(model, environment);
	Oid owner = get_role_oid(model->role, false);

	if (!OidIsValid(view))
	{
		mm_pointer_check_name(model, environment);
		view = create_view(namespace, model->table, "", &mark, version, owner);

		/*
		 * Outside prod every role may use the schema, which the role's default
		 * privileges were not set for.  So only a view in prod gets them.
		 */
		if (strcmp(environment, PROD) == 0)
			mm_grant_acl(view, NULL,
						 get_user_default_acl(OBJECT_TABLE, owner, namespace));
	}
	else
		view = move_view(view, &mark, version);

	if (mm_relation_owner(view) != owner)
		mm_command_as_extension_owner("ALTER VIEW %s OWNER TO %s", mm_relation_name(view),
									  mm_grantee_name(owner));
	mm_pointer_describe(model, previous, environment);
}

void
mm_pointer_restore_all(const Version *version)
{
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(version->model))
	{
		if (pointer->version_id == version->id &&
			!OidIsValid(namesake(pointer->model, pointer->environment)))
			mm_pointer_write(pointer->model, NULL, pointer->environment, version);
	}
}

void
mm_pointer_hand_over(const Version *version, const Model *model)
{
	Oid relid = mm_store_relation(version->relation);

	if (!OidIsValid(relid) ||
		mm_relation_owner(relid) == get_role_oid(model->role, false))
		return;
	mm_schema_hand_over(model, mm_relation_owner(relid));
	foreach_item(LocalPointer, pointer, mm_catalog_model_pointers(version->model))
		if (pointer->version_id == version->id)
			mm_store_hand_to_role(mm_pointer_find(model, pointer->environment), model);
	mm_store_hand_to_role(relid, model);
}
