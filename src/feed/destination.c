/*
 * destination.c
 *		Applying a feed to an ordinary table.
 *
 * The rows are converted to the destination's types and netted, which leaves those that
 * have gone and those that have come.  When the feed starts over, the destination's own
 * rows count as gone, so it is never emptied and only what differs is written.
 *
 * All writing is SQL, run as the feed's role, so that constraints, triggers, policies and
 * partitions work as they do for that role's own statements.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "common/command.h"
#include "common/lists.h"
#include "feed/copy_sql.h"
#include "feed/destination.h"
#include "feed/read.h"
#include "refresh/rows/execute.h"
#include "refresh/rows/netting.h"
#include "store/store.h"

typedef struct Destination
{
	Oid relid;
	List *columns;	   /* the model's, with the types that they have here */
	List *conversions; /* an expression for each, over the model's row */

	Netting *netting;
	RowSet *gone;
	RowSet *came;
} Destination;

static void
add_column(Destination *destination, List *stored, const Column *wanted, int number)
{
	AttrNumber place = get_attnum(destination->relid, wanted->name);
	Column *column = place > 0 ? list_nth(stored, place - 1) : NULL;
	Node *value = (Node *) makeVar(1, (AttrNumber) number, wanted->type, wanted->typmod,
								   wanted->collation, 0);

	if (column == NULL)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("destination %s lacks the model's column \"%s\"",
							   mm_relation_name(destination->relid), wanted->name),
						errhint("Add it, with the type %s.",
								format_type_with_typemod(wanted->type, wanted->typmod))));
	value = coerce_to_target_type(NULL, value, wanted->type, column->type, column->typmod,
								  COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
	if (value == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("column \"%s\" of destination %s is of type %s, but the model's "
						"is of type %s",
						column->name, mm_relation_name(destination->relid),
						format_type_be(column->type), format_type_be(wanted->type))));
	assign_expr_collations(NULL, value);
	destination->columns = lappend(destination->columns, column);
	destination->conversions = lappend(destination->conversions, value);
}

/* A crash would empty an unlogged table, and nothing would tell us. */
static void
require_ordinary_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	if (kind == '\0')
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", relid)));
	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		get_rel_persistence(relid) != RELPERSISTENCE_PERMANENT ||
		mm_store_relation(get_rel_name(relid)) == relid)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("%s cannot be the destination of a feed",
							   mm_relation_name(relid)),
						errdetail("A destination is a table that is neither temporary "
								  "nor unlogged, and does not belong to a model.")));
}

static Destination *
open_destination(Oid relid, List *columns)
{
	AclMode needed = ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE;
	Destination *destination = palloc0(sizeof(Destination));
	List *stored;

	require_ordinary_table(relid);
	if (pg_class_aclmask(relid, GetUserId(), needed, ACLMASK_ALL) != needed)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for table %s", get_rel_name(relid)),
						errdetail("A feed's role needs SELECT, INSERT, UPDATE and DELETE "
								  "on its destination.")));
	table_close(table_open(relid, RowExclusiveLock), NoLock);
	destination->relid = relid;
	stored = mm_store_columns(relid);
	foreach_item(Column, column, columns)
		add_column(destination, stored, column, item_index(column) + 1);
	return destination;
}

void
mm_destination_check(Oid relid, List *columns)
{
	Feed *other = mm_catalog_feed_into(relid);

	(void) open_destination(relid, columns);
	if (other != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("%s is the destination of feed \"%s\" already",
							   mm_relation_name(relid), other->name)));
}

static void
net_entries(const Destination *destination, RowSet *entries)
{
	int visible = list_length(destination->columns);
	EState *executor = CreateExecutorState();
	ExprContext *context = GetPerTupleExprContext(executor);
	List *conversions = ExecPrepareExprList(destination->conversions, executor);
	TupleTableSlot *entry = MakeSingleTupleTableSlot(entries->desc, &TTSOpsMinimalTuple);
	Datum *values = palloc(sizeof(Datum) * visible);
	bool *nulls = palloc(visible);

	context->ecxt_scantuple = entry;
	while (tuplestore_gettupleslot(entries->rows, true, false, entry))
	{
		MemoryContext previous = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(entry);
		for (int i = 0; i < visible; i++)
			values[i] = ExecEvalExpr(list_nth(conversions, i), context, &nulls[i]);
		mm_netting_add(destination->netting, NULL, values, nulls,
					   DatumGetInt32(entry->tts_values[visible + 1]), NULL);
		MemoryContextSwitchTo(previous);
		ResetExprContext(context);
	}
	ExecDropSingleTupleTableSlot(entry);
	FreeExecutorState(executor);
}

static void
net_stored_row(Datum *values, bool *nulls, void *netting)
{
	mm_netting_add(netting, NULL, values, nulls, -1, NULL);
}

static void
sort_row(const NetRow *row, void *arg)
{
	const Destination *destination = arg;

	for (int64 copies = row->weight > 0 ? row->weight : -row->weight; copies > 0;
		 copies--)
		mm_rows_add(row->weight > 0 ? destination->came : destination->gone, row->values,
					row->nulls);
}

static void
find_difference(Destination *destination, const FeedRead *read)
{
	destination->gone = mm_rows_create(destination->columns);
	destination->came = mm_rows_create(destination->columns);
	destination->netting =
		mm_netting_begin(destination->came->desc, list_length(destination->columns));
	net_entries(destination, read->entries);
	if (read->starts_over)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		mm_execute_sql(mm_copy_select(destination->relid, destination->columns), NULL,
					   &(Consumer){NULL, 0, net_stored_row, destination->netting});
		PopActiveSnapshot();
	}
	mm_netting_finish(destination->netting, sort_row, destination);
}

/* A deferred trigger would fire at commit, when the worker is itself again. */
static void
write_difference(const Destination *destination)
{
	CopyStatements statements =
		mm_copy_statements(destination->relid, destination->columns);
	QueryEnvironment *environment = create_queryEnv();

	mm_rows_publish(destination->gone, GONE_ROWS, environment);
	mm_rows_publish(destination->came, CAME_ROWS, environment);
	mm_command("SET CONSTRAINTS ALL IMMEDIATE");
	SPI_connect();
	(void) SPI_register_relation(get_ENR(environment, GONE_ROWS));
	(void) SPI_register_relation(get_ENR(environment, CAME_ROWS));
	if (mm_rows_count(destination->gone) > 0 &&
		SPI_execute(statements.remove, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", statements.remove);
	if (mm_rows_count(destination->came) > 0 && SPI_execute(statements.add, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", statements.add);
	SPI_finish();
}

void
mm_destination_deliver(const Feed *feed)
{
	DefElem *path =
		makeDefElem("search_path", (Node *) makeString(feed->search_path), -1);
	Identity previous = mm_become_role(get_role_oid(feed->role, false), list_make1(path));
	FeedRead *read = mm_feed_take(feed);

	/* Without a key, rows are told apart by their text. */
	mm_identity_set("extra_float_digits", "1");

	/* A change is mostly small, and the pages that it touches are mostly cached. */
	mm_identity_set("random_page_cost", "1");
	mm_identity_set("jit", "off");
	if (read != NULL)
	{
		Destination *destination = open_destination(feed->destination, read->columns);

		find_difference(destination, read);
		write_difference(destination);
		mm_rows_free(destination->gone);
		mm_rows_free(destination->came);
		mm_rows_free(read->entries);
	}
	mm_identity_restore(previous);
}
