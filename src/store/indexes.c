/*
 * indexes.c
 *		The indexes that a model declares, that of its clustering included.
 *
 * Such an index is known by the start of its name, which holds a digest of its
 * key.  Those that users have made by hand are never dropped, and are copied to the
 * table that succeeds theirs.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_utilcmd.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "common/attempt.h"
#include "common/command.h"
#include "common/compat.h"
#include "common/digest.h"
#include "common/internal.h"
#include "common/lists.h"
#include "common/names.h"
#include "model/index.h"
#include "store/grants.h"
#include "store/store.h"

#define DECLARED_PREFIX "declared_"
#define KEY_DIGITS 12

typedef struct DeclaredIndex
{
	const char *model;
	const char *key; /* an entry of the property, or the key of the clustering */
	char *prefix;	 /* of its name */
} DeclaredIndex;

static List *
declared_indexes(const Model *model)
{
	List *keys = list_copy(model->indexes);
	List *indexes = NIL;

	if (model->clustered_by != NIL)
		keys =
			lappend(keys, psprintf("(%s)", mm_names_join(model->clustered_by, "), (")));
	foreach_item(char, key, keys)
	{
		DeclaredIndex *index = palloc(sizeof(DeclaredIndex));

		index->model = model->name;
		index->key = key;
		index->prefix = psprintf(DECLARED_PREFIX "%s", mm_digest(key, KEY_DIGITS));
		indexes = lappend(indexes, index);
	}
	return indexes;
}

typedef struct IndexCopy
{
	char *name;
	char *sql;
	const Model *model;
	Oid relid; /* to copy it to */
} IndexCopy;

/* The OIDs of the table's indexes whose names start so. */
static List *
indexes_named(Oid relid, const char *prefix)
{
	Relation table = table_open(relid, AccessShareLock);
	List *found = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		if (strncmp(get_rel_name(lfirst_oid(cell)), prefix, strlen(prefix)) == 0)
			found = lappend_oid(found, lfirst_oid(cell));
	}
	table_close(table, NoLock);
	return found;
}

/* A position would be one in a statement that the user never wrote. */
static void
index_error_context(void *arg)
{
	const DeclaredIndex *index = arg;

	errposition(0);
	errcontext("index (%s) of model \"%s\"", index->key, index->model);
}

static IndexStmt *
parse_index(const char *sql)
{
	return castNode(IndexStmt,
					linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_DEFAULT))->stmt);
}

static bool
runs_user_code(const IndexStmt *statement)
{
	foreach_item(IndexElem, element, statement->indexParams)
		if (mm_calls_user_code(element->expr))
			return true;
	return mm_calls_user_code(statement->whereClause);
}

/*
 * DefineIndex, since the model's role has no CREATE privilege on the schema.  It
 * evaluates expressions as the table's owner, so on the table of another role, such as
 * a parent's, they may call nothing that a user wrote.
 */
static void
define_index(Oid relid, IndexStmt *statement, const char *text)
{
	mm_require_model_identity();
	LockRelationOid(relid, ShareLock);
	statement->relation = makeRangeVar(DATA_SCHEMA, get_rel_name(relid), -1);
	statement = transformIndexStmt(relid, statement, text);
	if (mm_relation_owner(relid) != GetUserId() && runs_user_code(statement))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "cannot index an expression on table %s, which belongs to another role",
				 mm_relation_name(relid))));
	mm_define_index(relid, statement);
	CommandCounterIncrement();
}

/* The prefix tells these from the indexes that the model declares. */
void
mm_store_create_lookup(Oid relid, const char *definition)
{
	char *sql = psprintf("CREATE INDEX ON t %s", definition);
	int level = NewGUCNestLevel();
	IndexStmt *statement = parse_index(sql);

	mm_identity_set("search_path", "pg_catalog, pg_temp");
	statement->idxname = ChooseRelationName(HIDDEN_PREFIX "lookup", psprintf("%u", relid),
											"idx", get_rel_namespace(relid), false);
	define_index(relid, statement, sql);
	AtEOXact_GUC(false, level);
}

static void
build_index(const Model *model, DeclaredIndex *index, Oid relid)
{
	ErrorContextCallback context = {error_context_stack, index_error_context, index};
	IndexStmt *statement = mm_index_parse(index->key);
	Identity previous = mm_become_model(model);

	mm_store_hand_to_role(relid, model);
	error_context_stack = &context;
	statement->idxname = ChooseRelationName(index->prefix, psprintf("%u", relid), "idx",
											get_rel_namespace(relid), false);
	if (statement->idxcomment == NULL)
		statement->idxcomment = psprintf("Declared as (%s).", index->key);
	define_index(relid, statement, index->key);
	error_context_stack = context.previous;
	mm_identity_restore(previous);
}

void
mm_store_build_indexes(const Model *model, Oid relid)
{
	foreach_item(DeclaredIndex, index, declared_indexes(model))
	{
		if (indexes_named(relid, index->prefix) == NIL)
			build_index(model, index, relid);
	}
}

List *
mm_store_stale_indexes(const Model *model, Oid relid)
{
	List *stale = indexes_named(relid, DECLARED_PREFIX);

	foreach_item(DeclaredIndex, index, declared_indexes(model))
		stale = list_difference_oid(stale, indexes_named(relid, index->prefix));
	return stale;
}

static void
drop_indexes(List *indexes)
{
	ListCell *cell;

	foreach(cell, indexes)
		mm_command_as_extension_owner("DROP INDEX %s",
									  mm_relation_name(lfirst_oid(cell)));
}

void
mm_store_sync_indexes(const Model *model, Oid relid)
{
	mm_store_build_indexes(model, relid);
	drop_indexes(mm_store_stale_indexes(model, relid));
}

static void
copy_index(void *arg)
{
	const IndexCopy *copy = arg;
	Identity previous = mm_become_model(copy->model);
	IndexStmt *statement = parse_index(copy->sql);

	statement->idxname = NULL;
	define_index(copy->relid, statement, copy->sql);
	mm_identity_restore(previous);
}

/* IndexCopies, written in the model's settings since they will be read in them. */
static List *
handmade_indexes(const Model *model, Oid relid)
{
	List *ours = list_concat(indexes_named(relid, DECLARED_PREFIX),
							 indexes_named(relid, HIDDEN_PREFIX));
	Identity previous = mm_become_model(model);
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, list_difference_oid(indexes_named(relid, ""), ours))
	{
		Oid index = lfirst_oid(cell);
		IndexCopy *copy;

		if (!get_index_isvalid(index))
			continue;
		copy = palloc(sizeof(IndexCopy));
		*copy = (IndexCopy){get_rel_name(index), pg_get_indexdef_string(index), model};
		copies = lappend(copies, copy);
	}
	mm_identity_restore(previous);
	return copies;
}

void
mm_store_put_indexes(List *copies, Oid relid)
{
	foreach_item(IndexCopy, copy, copies)
	{
		ErrorData *error;

		copy->relid = relid;
		error = mm_attempt(copy_index, copy);
		if (error != NULL)
			ereport(WARNING,
					(errmsg("the new table of model \"%s\" cannot have index \"%s\"",
							copy->model->name, copy->name),
					 errdetail_internal("%s", error->message)));
	}
}

void
mm_store_copy_indexes(const Model *model, Oid from, Oid to)
{
	/* An index can hold code, which is not to be run as another role. */
	if (mm_relation_owner(from) == mm_relation_owner(to))
		mm_store_put_indexes(handmade_indexes(model, from), to);
}

List *
mm_store_lift_indexes(const Model *model, Oid relid)
{
	List *copies = handmade_indexes(model, relid);

	drop_indexes(indexes_named(relid, ""));
	return copies;
}

/* The column that an element is, bare or in parentheses, or NULL. */
static const char *
element_column(const IndexElem *element)
{
	if (element->expr != NULL && IsA(element->expr, ColumnRef))
	{
		Node *last = llast(((ColumnRef *) element->expr)->fields);

		return IsA(last, String) ? strVal(last) : NULL;
	}
	return element->name;
}

void
mm_store_check_indexes(const Model *model, const List *columns)
{
	List *names = mm_column_names(columns);

	foreach_item(DeclaredIndex, index, declared_indexes(model))
	{
		ErrorContextCallback context = {error_context_stack, index_error_context, index};

		error_context_stack = &context;
		foreach_item(IndexElem, element, mm_index_parse(index->key)->indexParams)
		{
			const char *name = element_column(element);

			if (name != NULL && !mm_names_contain(names, name))
				ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
								errmsg("model \"%s\" has no column \"%s\" to index",
									   model->name, name)));
		}
		error_context_stack = context.previous;
	}
}
